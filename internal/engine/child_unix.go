//go:build linux || darwin

package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"

	"github.com/ebitengine/purego"
)

// RunIfChild serves ClickHouse and never returns if this process was started by Start. Call it first in main, and in
// the TestMain of any package whose tests start an engine.
func RunIfChild() {
	library := os.Getenv(childVariable)
	if library == "" {
		return
	}
	go func() {
		// The parent holds the other end and never writes, so this returns when it has gone, however it went.
		_, _ = io.Copy(io.Discard, os.Stdin)
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
	}()
	syscall.Umask(0o077)
	// A core dump would be slow, large and full of customers' text.
	_ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{})
	fmt.Fprintln(os.Stderr, serve(library, os.Args[1:]))
	os.Exit(1)
}

// serve blocks until ClickHouse fails.
func serve(library string, args []string) error {
	handle, err := purego.Dlopen(library, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return err
	}
	var (
		run           func(argc int32, argv **byte) uintptr
		failure       func(result uintptr) string
		handleSignals func(enabled int32)
	)
	if err := cmp.Or(
		bind(&run, handle, "chdb_query_cmdline"),
		bind(&failure, handle, "chdb_result_error"),
		bind(&handleSignals, handle, "chdb_set_signal_handlers_enabled"),
	); err != nil {
		return fmt.Errorf("%s is not libchdb %s: %w", library, version, err)
	}
	// The library's own handlers hold a crashed process for seconds, which would delay its restart.
	handleSignals(0)

	argv, err := syscall.SlicePtrFromStrings(append([]string{"clickhouse"}, args...))
	if err != nil {
		return err
	}
	result := run(int32(len(argv)-1), &argv[0])
	runtime.KeepAlive(argv)
	if result == 0 {
		return errors.New("ClickHouse ended")
	}
	return fmt.Errorf("ClickHouse ended: %s", failure(result))
}

func bind[F any](function *F, handle uintptr, name string) error {
	symbol, err := purego.Dlsym(handle, name)
	if err == nil {
		purego.RegisterFunc(function, symbol)
	}
	return err
}

// ownGroup keeps the terminal's Ctrl-C from the child, which must outlast the parent's last flush.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
