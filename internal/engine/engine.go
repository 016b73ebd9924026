// Package engine runs a real ClickHouse without Docker or cgo: the program starts itself again, and that child loads
// libchdb and serves the ordinary protocols on loopback.
package engine

import (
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

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/gofrs/flock"
)

const (
	// childVariable marks the child, and names its library.
	childVariable = "SKILLBUS_ENGINE_CHILD"
	logName       = "engine.log"
	startTimeout  = 2 * time.Minute
	stopTimeout   = 10 * time.Second
	pingInterval  = 25 * time.Millisecond
	startAttempts = 3
)

var errExited = errors.New("its process ended")

// Engine is a running ClickHouse.
type Engine struct {
	config config
	cmd    *exec.Cmd
	exited chan struct{}
	stop   func() error
}

// Start runs the library on the data in dir, and returns once it answers. ctx limits the start alone: the engine runs
// until Stop, or until this process ends. The program must call RunIfChild.
func Start(ctx context.Context, library, dir string) (*Engine, error) {
	e, err := start(ctx, library, dir)
	if err != nil {
		return nil, fmt.Errorf("starting the embedded ClickHouse: %w", err)
	}
	return e, nil
}

func start(ctx context.Context, library, dir string) (e *Engine, err error) {
	if os.Getenv(childVariable) != "" {
		return nil, errors.New("the program did not call engine.RunIfChild")
	}
	if library, err = filepath.Abs(library); err != nil {
		return nil, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	lock, err := claim(dir)
	if err != nil {
		return nil, err
	}
	// Another program may take a port before the child does, and a killed parent's child may still be leaving.
	for range startAttempts {
		if e, err = launch(ctx, library, dir); !errors.Is(err, errExited) {
			break
		}
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	e.stop = sync.OnceValue(func() error { return errors.Join(e.terminate(), lock.Close()) })
	return e, nil
}

// claim makes dir private, and this engine's alone.
func claim(dir string) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err == nil && !locked {
		err = fmt.Errorf("another engine is using %s", dir)
	}
	return lock, err
}

func launch(ctx context.Context, library, dir string) (*Engine, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	c, err := newConfig(dir)
	if err != nil {
		return nil, err
	}
	log, err := os.OpenFile(filepath.Join(dir, logName), os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()

	cmd := exec.Command(self, c.args()...)
	cmd.Env = append(os.Environ(), childVariable+"="+library)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, log, log, ownGroup()
	// cmd keeps the pipe open until Wait returns. The child ends when it closes.
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	e := &Engine{config: c, cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(e.exited)
	}()
	if err := e.await(ctx); err != nil {
		_ = cmd.Process.Kill()
		<-e.exited
		return nil, e.withOutput(err)
	}
	return e, nil
}

// await pings, because some failures only print a message, and then creates the database.
func (e *Engine) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		err := execute(ctx, e.config.dsn("http", e.config.httpPort, ""), "SELECT 1")
		if err == nil {
			return execute(ctx, e.config.dsn("clickhouse", e.config.tcpPort, ""), "CREATE DATABASE IF NOT EXISTS "+database)
		}
		select {
		case <-e.exited:
			return errExited
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ctx.Err(), err)
		case <-time.After(pingInterval):
		}
	}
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

func (e *Engine) withOutput(err error) error {
	output, _ := os.ReadFile(filepath.Join(e.config.dir, logName))
	if tail := strings.TrimSpace(string(output[max(0, len(output)-2000):])); tail != "" {
		return fmt.Errorf("%w: %s", err, tail)
	}
	return err
}

// DSN reaches the engine by the native protocol. It holds the password, and changes with every start.
func (e *Engine) DSN() string { return e.config.dsn("clickhouse", e.config.tcpPort, database) }

// HTTPDSN is DSN for the HTTP protocol.
func (e *Engine) HTTPDSN() string { return e.config.dsn("http", e.config.httpPort, database) }

// Stop ends the engine and waits for it. It fails if the engine had already died. Later calls return the same result.
func (e *Engine) Stop() error { return e.stop() }

func (e *Engine) terminate() error {
	select {
	case <-e.exited:
		return e.withOutput(fmt.Errorf("the embedded ClickHouse had ended early (%s)", e.cmd.ProcessState))
	default:
	}
	_ = e.cmd.Process.Signal(syscall.SIGTERM)
	kill := time.AfterFunc(stopTimeout, func() { _ = e.cmd.Process.Kill() })
	defer kill.Stop()
	<-e.exited
	return nil
}
