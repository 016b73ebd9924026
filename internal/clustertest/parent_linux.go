package clustertest

import "syscall"

// dieWithParent leaves no server behind a test that timed out.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
