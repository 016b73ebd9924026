package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const (
	// childVariable marks the child, and names its library.
	childVariable = "SKILLBUS_ENGINE_CHILD"
	logName       = "engine.log"
	shownOutput   = 600
	startTimeout  = 2 * time.Minute
	stopTimeout   = 10 * time.Second
	pingInterval  = 25 * time.Millisecond
)

var errExited = errors.New("its process ended")

// process is one life of the child.
type process struct {
	*os.Process
	exited chan struct{}
}

// launch starts a child, and returns once it answers.
func launch(ctx context.Context, c config) (*process, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(filepath.Join(c.dir, logName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(self, c.args()...)
	cmd.Args[0] = os.Args[0]
	cmd.Env = append(os.Environ(), childVariable+"="+c.library)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = c.dir, log, log, ownGroup()
	// cmd keeps the pipe open until Wait returns. The child ends when it closes.
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{Process: cmd.Process, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	if err := p.await(ctx, c); err != nil {
		p.terminate()
		return nil, withOutput(err, c.dir)
	}
	return p, nil
}

// executable prefers the running image, so that a restart works after the program's file was replaced or removed.
func executable() (string, error) {
	const image = "/proc/self/exe"
	if isFile(image) {
		return image, nil
	}
	return os.Executable()
}

// await pings, because some failures only print a message, and then creates the database. HTTP is the last to listen.
func (p *process) await(ctx context.Context, c config) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		dsn := c.dsn("http", c.httpPort, "")
		err := execute(ctx, dsn, "SELECT 1")
		if err == nil {
			return execute(ctx, dsn, "CREATE DATABASE IF NOT EXISTS "+database)
		}
		select {
		case <-p.exited:
			return errExited
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(pingInterval):
		}
	}
}

func (p *process) terminate() {
	_ = p.Signal(syscall.SIGTERM)
	kill := time.AfterFunc(stopTimeout, func() { _ = p.Kill() })
	defer kill.Stop()
	<-p.exited
}

func execute(ctx context.Context, dsn, statement string) error {
	options, err := clickhouse.ParseDSN(dsn)
	if err != nil {
		return err
	}
	conn, err := clickhouse.Open(options)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return conn.Exec(ctx, statement)
}

// withOutput adds the start of what the child printed, which is where the reason is. Stack traces follow it.
func withOutput(err error, dir string) error {
	output, _ := os.ReadFile(filepath.Join(dir, logName))
	reason, _, _ := strings.Cut(string(output[:min(len(output), shownOutput)]), ", Stack trace")
	if reason = strings.Join(strings.Fields(reason), " "); reason != "" {
		return fmt.Errorf("%w: %s", err, reason)
	}
	return err
}
