package e2e

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/stretchr/testify/require"

	"skillbus/internal/clustertest"
)

// A world's broker is embedded, and its ClickHouse a local process. This variable gives the same tests other servers:
// "processes" runs deploy/nats/single.conf on a nats-server for each world, and "containers" takes both from Docker.
const serversVariable = "SKILLBUS_E2E_SERVERS"

const singleConf = "../deploy/nats/single.conf"

// outsideBroker starts single.conf on a loopback address until the test ends, and returns the way to restart it.
type outsideBroker func(t *testing.T, address, key string) (restart func())

// The build tag "containers" adds to these.
var outsideBrokers = map[string]outsideBroker{"processes": brokerProcess}

// useOutsideBroker gives a world the broker that was asked for, unless it has one of its own.
func (w *world) useOutsideBroker() {
	w.Helper()
	choice := os.Getenv(serversVariable)
	if choice == "" || w.embedded || w.brokerURL() != "" {
		return
	}
	start, known := outsideBrokers[choice]
	require.True(w, known, `%s takes "processes", or "containers" along with go test -tags containers`, serversVariable)
	address := clustertest.FreeAddresses(1)[0]
	w.restartBroker = start(w.T, address, "test-admin-key")
	w.environ = append(w.environ, "SKILLBUS_NATS_URL=nats://admin:test-admin-key@"+address)
}

func (w *world) brokerURL() string { return env.ToMap(w.environ)["SKILLBUS_NATS_URL"] }

func brokerProcess(t *testing.T, address, key string) func() {
	t.Helper()
	program, err := clustertest.Program()
	host, port, portErr := net.SplitHostPort(address)
	require.NoError(t, cmp.Or(err, portErr))
	dir := t.TempDir()
	var running *clustertest.Process
	start := func() {
		command := exec.Command(program, "-c", singleConf, "-a", host, "-p", port)
		command.Env = []string{"SKILLBUS_ADMIN_KEY=" + key, fmt.Sprintf("SKILLBUS_STORE_DIR=%q", dir)}
		running, err = clustertest.Run(command, filepath.Join(t.TempDir(), "log"))
		require.NoError(t, err)
		require.Eventually(t, func() bool { return strings.Contains(running.LastWords(), "Server is ready") }, patience, 10*time.Millisecond)
	}
	start()
	t.Cleanup(func() { running.Kill() })
	return func() {
		running.Kill()
		start()
	}
}
