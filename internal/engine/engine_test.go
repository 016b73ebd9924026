//go:build linux || darwin

package engine

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const parentVariable = "ENGINE_TEST_PARENT"

func TestMain(m *testing.M) {
	RunIfChild()
	if dir := os.Getenv(parentVariable); dir != "" {
		actAsParent(dir)
	}
	os.Exit(m.Run())
}

// actAsParent prints its engine's DSN, and then whether the engine still answers after an interrupt.
func actAsParent(dir string) {
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt)
	path, _ := Library(context.Background(), nil)
	e, err := Start(context.Background(), path, dir)
	if err != nil {
		panic(err)
	}
	fmt.Println(e.DSN())
	<-interrupt
	fmt.Println(execute(context.Background(), e.DSN(), "SELECT sleep(0.2)"))
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(0)
}

func library(t *testing.T) string {
	t.Helper()
	path, err := Library(t.Context(), os.Stderr)
	require.NoError(t, err)
	return path
}

func started(t *testing.T, dir string) *Engine {
	t.Helper()
	e, err := Start(t.Context(), library(t), dir)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Stop()) })
	return e
}

func TestEngineIsLockedDown(t *testing.T) {
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "my 数据")
	e := started(t, dir)
	require.NoError(t, execute(ctx, e.DSN(), "CREATE TABLE t ENGINE = MergeTree ORDER BY n AS SELECT 7 AS n"))
	assert.Error(t, execute(ctx, e.NativeDSN(), "SELECT n FROM t"))

	anonymous := strings.Replace(e.DSN(), user+":"+e.config.password, "default:", 1)
	assert.ErrorContains(t, execute(ctx, anonymous, "SELECT n FROM t"), "Not enough privileges")
	assert.ErrorContains(t, execute(ctx, e.DSN(), "SELECT * FROM file('config.xml', LineAsString)"), "Not enough privileges")
	assert.ErrorContains(t, execute(ctx, strings.Replace(e.DSN(), e.config.password, "wrong", 1), "SELECT 1"), "Authentication failed")
	require.NoError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && info.Mode()&fs.ModeSymlink == 0 {
			assert.Zero(t, info.Mode().Perm()&0o077, path)
		}
		return nil
	}))

	_, err := Start(ctx, library(t), dir)
	assert.ErrorContains(t, err, "another engine is using")
}

func TestEngineOutlastsInterruptButNotItsParent(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	library(t)
	parent := exec.CommandContext(ctx, os.Args[0])
	parent.Env, parent.Stderr, parent.SysProcAttr = append(os.Environ(), parentVariable+"="+dir), os.Stderr, ownGroup()
	_, err := parent.StdinPipe()
	require.NoError(t, err)
	stdout, err := parent.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, parent.Start())
	lines := bufio.NewScanner(stdout)
	require.True(t, lines.Scan())
	dsn := lines.Text()
	require.NoError(t, execute(ctx, dsn, "CREATE TABLE t ENGINE = MergeTree ORDER BY n AS SELECT 7 AS n"))

	// A terminal sends Ctrl-C to the whole process group.
	require.NoError(t, syscall.Kill(-parent.Process.Pid, syscall.SIGINT))
	require.True(t, lines.Scan())
	require.Equal(t, "<nil>", lines.Text())

	options, err := clickhouse.ParseDSN(dsn)
	require.NoError(t, err)
	conn, err := net.Dial("tcp", options.Addr[0])
	require.NoError(t, err)
	defer func() { _ = conn.Close() }()
	require.NoError(t, parent.Process.Kill())
	_ = parent.Wait()
	_, _ = io.Copy(io.Discard, conn)

	// This start would fail if the old engine still held the data.
	e := started(t, dir)
	assert.NoError(t, execute(ctx, e.DSN(), "SELECT throwIf(sum(n) != 7) FROM t"))
	require.NoError(t, e.Stop())
	assert.Error(t, execute(ctx, e.DSN(), "SELECT 1"))
}

func TestEngineComesBackOnTheSameDSN(t *testing.T) {
	ctx := t.Context()
	e, err := StartWithNative(ctx, library(t), t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, e.Stop()) })
	require.NoError(t, execute(ctx, e.DSN(), "CREATE TABLE t ENGINE = MergeTree ORDER BY n AS SELECT 7 AS n"))
	idle, err := net.Dial("tcp", fmt.Sprint(host, ":", e.config.tcpPort))
	require.NoError(t, err)
	defer func() { _ = idle.Close() }()

	// On the native protocol this makes the library abort.
	require.Error(t, execute(ctx, strings.Replace(e.NativeDSN(), e.config.password, "wrong", 1), "SELECT 1"))
	_, _ = io.Copy(io.Discard, idle)
	require.Eventually(t, func() bool {
		return execute(ctx, e.DSN(), "SELECT throwIf(sum(n) != 7) FROM t") == nil
	}, time.Minute, pingInterval)
}

func TestEngineOutlastsClientsThatLeave(t *testing.T) {
	e := started(t, t.TempDir())
	// A restart would empty it.
	require.NoError(t, execute(t.Context(), e.DSN(), "CREATE TABLE t ENGINE = Memory AS SELECT 7 AS n"))
	options, err := clickhouse.ParseDSN(e.DSN())
	require.NoError(t, err)
	for i := range 100 {
		conn, err := clickhouse.Open(options)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*200*time.Microsecond)
		if rows, err := conn.Query(ctx, "SELECT number FROM numbers(1000000)"); err == nil {
			_ = rows.Close()
		}
		cancel()
		_ = conn.Close()
	}
	stray, err := net.Dial("tcp", options.Addr[0])
	require.NoError(t, err)
	defer func() { _ = stray.Close() }()
	_, err = stray.Write([]byte("\x00\x01 no request\r\n\r\n"))
	require.NoError(t, err)
	_, _ = io.Copy(io.Discard, stray)
	require.NoError(t, execute(t.Context(), e.DSN(), "SELECT throwIf(sum(n) != 7) FROM t"))
}

func TestStartShowsWhyTheChildFailed(t *testing.T) {
	broken := filepath.Join(t.TempDir(), libraryName)
	require.NoError(t, os.WriteFile(broken, []byte("not a library"), 0o600))
	_, err := Start(t.Context(), broken, t.TempDir())
	assert.ErrorContains(t, err, broken)
}
