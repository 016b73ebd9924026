package config

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// Server is how to reach a running local server. It is kept in the data folder, readable only by its owner.
type Server struct {
	NATSURL       string `json:"nats_url"`
	ClickHouseDSN string `json:"clickhouse_dsn,omitempty"`
	HTTPURL       string `json:"http_url,omitempty"`
	// EngineStarting says that ClickHouseDSN is yet to come.
	EngineStarting bool `json:"engine_starting,omitempty"`
	// Tracing says that the server runs a tracer of its own.
	Tracing bool `json:"tracing,omitempty"`
}

// ServerFile is where a local server says how to reach it.
func ServerFile(dataDir string) string { return filepath.Join(dataDir, "server.json") }

// KeyFile is where a local server keeps the admin key that it made.
func KeyFile(dataDir string) string { return filepath.Join(dataDir, "admin.key") }

// StoredKey returns the key in KeyFile, or "" if there is none.
func StoredKey(dataDir string) (string, error) {
	key, err := os.ReadFile(KeyFile(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return strings.TrimSpace(string(key)), err
}

// NeedAdminKey takes the data folder's key if the environment has none, and fails if neither has.
func (c *Config) NeedAdminKey() error {
	stored, err := StoredKey(c.DataDir)
	if c.AdminKey = cmp.Or(c.AdminKey, stored); c.AdminKey == "" {
		return errors.Join(errors.New("set SKILLBUS_ADMIN_KEY, to the value that every gateway has"), err)
	}
	return nil
}

// Lock returns the lock that a local server holds on its data folder.
func Lock(dataDir string) *flock.Flock { return flock.New(filepath.Join(dataDir, "lock")) }

// Local returns the server that is running on the data folder, if one is.
func (c *Config) Local() (server Server, running bool) {
	data, err := os.ReadFile(ServerFile(c.DataDir))
	if err != nil || json.Unmarshal(data, &server) != nil {
		return server, false
	}
	// A server that was killed leaves its file, but not its lock.
	lock := Lock(c.DataDir)
	defer lock.Close()
	if free, err := lock.TryRLock(); free || err != nil {
		return Server{}, false
	}
	return server, true
}

// BrokerURL returns the environment's broker, or else the local server's.
func (c *Config) BrokerURL() (string, error) {
	if c.NATSURL != "" {
		return c.NATSURL, nil
	}
	if server, running := c.Local(); running {
		return server.NATSURL, nil
	}
	return "", fmt.Errorf("no server is running on %s; start one with \"skillbus serve\", give its folder with --data, or set SKILLBUS_NATS_URL", c.DataDir)
}

// WarehouseDSN returns the environment's ClickHouse, or else the local server's.
func (c *Config) WarehouseDSN() (string, error) {
	if c.ClickHouseDSN != "" {
		return c.ClickHouseDSN, nil
	}
	if server, running := c.Local(); running && server.ClickHouseDSN != "" {
		return server.ClickHouseDSN, nil
	}
	return "", fmt.Errorf("no ClickHouse is running on %s; set SKILLBUS_CLICKHOUSE_DSN, or give a local server's folder with --data", c.DataDir)
}
