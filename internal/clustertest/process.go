package clustertest

import (
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Process is a program whose output goes to a file.
type Process struct {
	// Exited is closed when the program has ended.
	Exited chan struct{}
	Log    string

	command *exec.Cmd
}

// Run starts a command, and adds what it prints to a log.
func Run(command *exec.Cmd, log string) (*Process, error) {
	file, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	command.Stdout, command.Stderr, command.SysProcAttr = file, file, dieWithParent()
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &Process{Exited: make(chan struct{}), Log: log, command: command}
	go func() {
		_ = command.Wait() // Succeeded tells
		close(p.Exited)
	}()
	return p, nil
}

// Signal does nothing to a program that has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.command.Process.Signal(signal) }

// Kill returns once the program has ended.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.Exited
}

// Running reports whether the program has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.Exited:
		return false
	default:
		return true
	}
}

// Succeeded waits for the program's end, and reports whether its status was 0.
func (p *Process) Succeeded() bool {
	<-p.Exited
	return p.command.ProcessState.Success()
}

// Ending waits for the program's end, and gives its exit status or the signal that killed it.
func (p *Process) Ending() string {
	<-p.Exited
	return p.command.ProcessState.String()
}

// CPU waits for the program's end, and returns the processor time that it used.
func (p *Process) CPU() time.Duration {
	<-p.Exited
	return p.command.ProcessState.UserTime() + p.command.ProcessState.SystemTime()
}

// LastWords returns the end of the log.
func (p *Process) LastWords() string {
	log, _ := os.ReadFile(p.Log) // an empty one says as much
	return string(log[max(0, len(log)-1500):])
}
