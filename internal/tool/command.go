package tool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"skillbus/internal/skill"
)

// exitRefused is the exit status by which a command says that it declined the call and changed nothing (EX_DATAERR).
const exitRefused = 65

func (b *Box) callCommand(ctx context.Context, r *Request) (string, *Failure) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	command, failure := b.command(ctx, r.Skill.Agent, r.Tool, r.Tool.Command)
	if failure != nil {
		return "", failure
	}
	stdout, stderr := &capped{stop: stop}, &capped{stop: stop}
	command.Env = append(command.Env, "SKILLBUS_USER="+headerText(r.User), "SKILLBUS_IDEMPOTENCY_KEY="+r.Key, "TRACEPARENT="+r.Traceparent)
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(r.Arguments), stdout, stderr
	if err := command.Start(); err != nil {
		return "", &Failure{Class: Unavailable, Message: fmt.Sprintf("cannot start %s: %v", r.Tool.Command[0], errors.Unwrap(err)), Unsent: true}
	}
	err := command.Wait()
	_ = command.Cancel() // ends any children that it left; there are usually none
	complaint := b.complaint(r.Skill.Agent, stderr.text.String())
	switch {
	case stdout.over || stderr.over:
		return "", tooLarge()
	case command.ProcessState.Success():
		return stdout.text.String(), nil
	case command.ProcessState.ExitCode() == exitRefused:
		return "", &Failure{Class: Refused, Message: strings.TrimSpace(stdout.text.String() + " " + complaint), Declined: true}
	}
	return "", &Failure{Class: Unavailable, Message: strings.TrimSpace(fmt.Sprintf("%v %s", err, complaint))}
}

// complaint is the end of a program's standard error, since a traceback ends with the cause.
func (b *Box) complaint(agent *skill.Agent, stderr string) string {
	stderr = strings.TrimSpace(b.scrub(agent, stderr)) // first, as the cut could leave half of a secret
	return stderr[max(0, len(stderr)-800):]
}

// command prepares a program to run in its skill's folder, with no shell and a clean environment.
func (b *Box) command(ctx context.Context, agent *skill.Agent, t *skill.Tool, argv []string) (*exec.Cmd, *Failure) {
	if !b.options.AllowCommands || len(argv) == 0 {
		return nil, misconfigured("tool %s runs a program, and this worker does not allow that; set SKILLBUS_ALLOW_COMMANDS=true", t.Name)
	}
	root, err := b.workspaces.unpack(agent)
	if err != nil {
		return nil, misconfigured("cannot unpack the agent's scripts: %v", err)
	}
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir = filepath.Join(root, t.Dir)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + command.Dir, "LANG=C.UTF-8"}
	for _, name := range t.Env {
		command.Env = append(command.Env, name+"="+b.options.Getenv(name))
	}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second
	return command, nil
}

// capped collects output, and stops a program that floods it.
type capped struct {
	text strings.Builder
	over bool
	stop func()
}

func (c *capped) Write(data []byte) (int, error) {
	if c.over = c.over || c.text.Len()+len(data) > MaxResultBytes; c.over {
		c.stop()
		return len(data), nil
	}
	return c.text.Write(data)
}

// workspaces holds published files on disk, where programs can run them.
type workspaces struct {
	mu   sync.Mutex
	dirs []string
}

func (w *workspaces) unpack(agent *skill.Agent) (string, error) {
	return skill.Derive(agent, w, func() (string, error) {
		dir, err := os.MkdirTemp("", "skillbus-scripts-")
		if err != nil {
			return "", err
		}
		w.mu.Lock()
		w.dirs = append(w.dirs, dir)
		w.mu.Unlock()
		root, err := os.OpenRoot(dir)
		if err != nil {
			return "", err
		}
		defer root.Close()
		for name, file := range agent.Folder.Files {
			data, mode := file.Data, os.FileMode(0o600)
			// A script saved on Windows has no mode, and line ends that break its first line.
			if text, err := file.Text(); err == nil && strings.HasPrefix(text, "#!") {
				data, mode = []byte(text), 0o700
			} else if file.Executable {
				mode = 0o700
			}
			if err := errors.Join(root.MkdirAll(filepath.Dir(name), 0o700), root.WriteFile(name, data, mode)); err != nil {
				return "", err
			}
		}
		return dir, nil
	})
}

func (w *workspaces) close() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, dir := range w.dirs {
		err = errors.Join(err, os.RemoveAll(dir))
	}
	return err
}
