// Package warehousetest gives tests a real ClickHouse: one engine for each test binary, and a database for each test.
package warehousetest

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/require"

	"skillbus/internal/engine"
)

var (
	inMain       bool
	dir          string
	running      *engine.Engine
	native, http string
	startOnce    = sync.OnceValue(func() (err error) {
		native, http, err = Server()
		return err
	})
	databases atomic.Int64
)

// Main is the TestMain of a package that calls DSN. It does not return.
func Main(m *testing.M) {
	engine.RunIfChild()
	inMain = true
	code := m.Run()
	if running != nil {
		if err := running.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// Server starts the ClickHouse, and returns its DSN for each protocol. Set it before the first test to use another.
var Server = embedded

func embedded() (native, http string, err error) {
	if !inMain {
		return "", "", errors.New("the package's TestMain must call warehousetest.Main")
	}
	library, err := engine.Library(context.Background(), os.Stderr)
	if err != nil {
		return "", "", err
	}
	if dir, err = os.MkdirTemp("", "warehousetest"); err != nil {
		return "", "", err
	}
	if running, err = engine.StartWithNative(context.Background(), library, dir); err != nil {
		return "", "", err
	}
	return running.NativeDSN(), running.DSN(), nil
}

// DSN names, over HTTP, an empty database that lasts as long as the test. The test fails if the engine cannot be had.
func DSN(t testing.TB) string {
	t.Helper()
	require.NoError(t, startOnce())
	return fresh(t, http)
}

// NativeDSN is DSN for the native protocol. A test that uses it must let each query finish, or the engine may abort.
func NativeDSN(t testing.TB) string {
	t.Helper()
	require.NoError(t, startOnce())
	return fresh(t, native)
}

func fresh(t testing.TB, dsn string) string {
	t.Helper()
	options, err := clickhouse.ParseDSN(dsn)
	require.NoError(t, err)
	conn, err := clickhouse.Open(options)
	require.NoError(t, err)
	name := fmt.Sprint("test_", databases.Add(1))
	t.Cleanup(func() {
		require.NoError(t, errors.Join(conn.Exec(context.Background(), "DROP DATABASE IF EXISTS "+name), conn.Close()))
	})
	require.NoError(t, conn.Exec(context.Background(), "CREATE DATABASE "+name))
	address, err := url.Parse(dsn)
	require.NoError(t, err)
	address.Path = "/" + name
	return address.String()
}
