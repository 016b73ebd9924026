//go:build !linux && !darwin

package engine

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
)

// RunIfChild fails in a child, because the engine has no build for this system.
func RunIfChild() {
	if os.Getenv(childVariable) != "" {
		fmt.Fprintln(os.Stderr, "the embedded ClickHouse does not run on", runtime.GOOS)
		os.Exit(1)
	}
}

func ownGroup() *syscall.SysProcAttr { return nil }
