//go:build containers

package e2e

import (
	"context"
	"crypto/rand"
	"net/netip"
	"os"
	"strconv"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/stretchr/testify/require"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"

	"skillbus/internal/warehouse/warehousetest"
)

// The images of deploy/compose.yaml.
const (
	natsImage       = "nats:2.15.3-alpine"
	clickHouseImage = "clickhouse/clickhouse-server:26.8"
)

func init() {
	outsideBrokers["containers"] = brokerContainer
	if os.Getenv(serversVariable) == "containers" {
		warehousetest.Server = clickHouseContainer
	}
}

func brokerContainer(t *testing.T, address, key string) func() {
	t.Helper()
	local := netip.MustParseAddrPort(address)
	broker, err := testcontainers.Run(t.Context(), natsImage,
		testcontainers.WithFiles(testcontainers.ContainerFile{HostFilePath: singleConf, ContainerFilePath: "/etc/single.conf", FileMode: 0o644}),
		testcontainers.WithCmd("nats-server", "-c", "/etc/single.conf", "-a", "0.0.0.0"),
		testcontainers.WithEnv(map[string]string{"SKILLBUS_ADMIN_KEY": key, "SKILLBUS_STORE_DIR": `"/data"`}),
		testcontainers.WithExposedPorts("4222/tcp"),
		// A port of Docker's choosing would change with a restart.
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.PortBindings = network.PortMap{network.MustParsePort("4222/tcp"): {{HostIP: local.Addr(), HostPort: strconv.Itoa(int(local.Port()))}}}
		}),
		testcontainers.WithWaitStrategy(wait.ForListeningPort("4222/tcp")))
	testcontainers.CleanupContainer(t, broker)
	require.NoError(t, err)
	return func() {
		require.NoError(t, broker.Stop(t.Context(), nil))
		require.NoError(t, broker.Start(t.Context()))
	}
}

// clickHouseContainer serves the whole test binary. The reaper of testcontainers removes it afterwards.
func clickHouseContainer() (native, http string, err error) {
	ctx, password := context.Background(), rand.Text()
	server, err := testcontainers.Run(ctx, clickHouseImage,
		testcontainers.WithEnv(map[string]string{"CLICKHOUSE_DB": "skillbus", "CLICKHOUSE_USER": "skillbus", "CLICKHOUSE_PASSWORD": password}),
		testcontainers.WithExposedPorts("9000/tcp", "8123/tcp"),
		testcontainers.WithWaitStrategy(wait.ForHTTP("/ping").WithPort("8123/tcp")))
	if err != nil {
		return "", "", err
	}
	if native, err = server.PortEndpoint(ctx, "9000/tcp", ""); err == nil {
		http, err = server.PortEndpoint(ctx, "8123/tcp", "")
	}
	return "clickhouse://skillbus:" + password + "@" + native + "/skillbus", "http://skillbus:" + password + "@" + http + "/skillbus?cancel_http_readonly_queries_on_client_close=1", err
}
