// Package engine runs a real ClickHouse without Docker or cgo: the program starts itself again, and that child loads
// libchdb and serves HTTP on loopback.
package engine

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	startAttempts = 3
	firstPause    = 100 * time.Millisecond
	longestPause  = 30 * time.Second
)

// Engine is a running ClickHouse.
type Engine struct {
	config config
	stop   func() error
}

// Start runs the library on the data in dir, and returns once it answers. ctx limits the start alone: the engine runs
// until Stop, or until this process ends, and comes back on the same DSN if it crashes. The program must call RunIfChild.
func Start(ctx context.Context, library, dir string) (*Engine, error) {
	e, err := start(ctx, library, dir, false)
	if err != nil {
		return nil, fmt.Errorf("starting the embedded ClickHouse: %w", err)
	}
	return e, nil
}

// StartWithNative also serves the native protocol, for tests of it. There, a client that leaves or cancels in the middle
// of a query can make the library abort.
func StartWithNative(ctx context.Context, library, dir string) (*Engine, error) {
	return start(ctx, library, dir, true)
}

func start(ctx context.Context, library, dir string, native bool) (_ *Engine, err error) {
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
	c, child, err := firstLaunch(ctx, library, dir, native)
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan error, 1)
	go func() { ended <- supervise(running, c, child) }()
	return &Engine{config: c, stop: sync.OnceValue(func() error {
		cancel()
		return errors.Join(<-ended, lock.Close())
	})}, nil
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

// firstLaunch tries more than once: another program may take a port first, or a killed parent's child may still be leaving.
func firstLaunch(ctx context.Context, library, dir string, native bool) (c config, child *process, err error) {
	for attempt := 1; ; attempt++ {
		if c, err = newConfig(library, dir, native); err != nil {
			return c, nil, err
		}
		child, err = launch(ctx, c)
		if !errors.Is(err, errExited) || attempt == startAttempts || !sleep(ctx, time.Duration(attempt)*firstPause) {
			return c, child, err
		}
	}
}

// supervise keeps a child running until ctx ends. Unlike a full server, the library aborts on any error that escapes a
// connection's handler.
func supervise(ctx context.Context, c config, child *process) error {
	for {
		select {
		case <-ctx.Done():
			child.terminate()
			return nil
		case <-child.exited:
		}
		err := withOutput(errExited, c.dir)
		for pause := firstPause; err != nil; pause = min(2*pause, longestPause) {
			slog.WarnContext(ctx, "starting the embedded ClickHouse again", "error", err)
			if !sleep(ctx, pause) {
				return fmt.Errorf("the embedded ClickHouse was down: %w", err)
			}
			if child, err = launch(ctx, c); errors.Is(err, context.Canceled) {
				return nil
			}
		}
	}
}

// sleep reports whether the whole time passed.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// DSN reaches the engine over HTTP. It holds the password, and changes with every Start.
func (e *Engine) DSN() string {
	// Without this, a query would run on after Ctrl-C.
	return e.config.dsn("http", e.config.httpPort, database) + "?cancel_http_readonly_queries_on_client_close=1"
}

// NativeDSN is DSN for the native protocol, after StartWithNative.
func (e *Engine) NativeDSN() string { return e.config.dsn("clickhouse", e.config.tcpPort, database) }

// Stop ends the engine and waits for it. It fails if the engine was down. Later calls return the same result.
func (e *Engine) Stop() error { return e.stop() }
