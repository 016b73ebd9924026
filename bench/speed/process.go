package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// process is a program that is being timed, with whatever it starts.
type process struct{ *exec.Cmd }

// start runs a command, and returns once its log has a line with the word "ready".
func start(ctx context.Context, command *exec.Cmd) (*process, error) {
	log, err := command.StderrPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, err
	}
	ready := make(chan error, 1)
	go func() {
		var said strings.Builder
		lines := bufio.NewReader(log)
		for !strings.Contains(said.String(), " ready") {
			line, err := lines.ReadString('\n')
			if said.WriteString(line); err != nil {
				ready <- fmt.Errorf("%s ended before it was ready: %s", command.Path, &said)
				return
			}
		}
		ready <- nil
		_, _ = io.Copy(os.Stderr, lines)
	}()
	select {
	case err = <-ready:
	case <-ctx.Done():
		err = ctx.Err()
	}
	p := &process{command}
	if err != nil {
		p.stop()
	}
	return p, err
}

// cleanEnviron is this program's environment, without any server or key of the person who runs it.
func cleanEnviron(more ...string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return strings.HasPrefix(pair, "OPENAI_") || strings.HasPrefix(pair, "SKILLBUS_") || strings.HasPrefix(pair, "LANG") && strings.Index(pair, "=") > len("LANGUAGE")
	}), more...)
}

func (p *process) stop() {
	_ = p.Process.Signal(syscall.SIGTERM) // it may have ended
	_ = p.Wait()
}

// cost is what some processes have used.
type cost struct {
	cpu, childCPU time.Duration
	// peak is the most memory that they have held, without their children.
	peak uint64
}

// costOf reads /proc. The processor time takes in every descendant, ended or not.
func costOf(processes []*process) (total cost, _ error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return total, err
	}
	children := map[int][]procfs.ProcStat{}
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil { // others come and go
			children[stat.PPID] = append(children[stat.PPID], stat)
		}
	}
	var tree func(procfs.ProcStat) time.Duration
	tree = func(stat procfs.ProcStat) time.Duration {
		const tick = 10 * time.Millisecond
		spent := time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick
		for _, child := range children[stat.PID] {
			spent += tree(child)
		}
		return spent
	}
	for _, p := range processes {
		proc, err := procfs.NewProc(p.Process.Pid)
		if err != nil {
			return total, err
		}
		stat, statErr := proc.Stat()
		status, statusErr := proc.NewStatus()
		if err := errors.Join(statErr, statusErr); err != nil {
			return total, err
		}
		total.cpu, total.peak = total.cpu+tree(stat), total.peak+status.VmHWM
		total.childCPU += tree(stat) - time.Duration(stat.CPUTime()*float64(time.Second))
	}
	return total, nil
}
