package engine

import (
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
)

const (
	host     = "127.0.0.1"
	user     = "skillbus"
	database = "skillbus"
	// The library serves only while a query runs, so the last one never ends.
	serveQuery = "SYSTEM START LISTEN HTTP; SELECT sleepEachRow(1) FROM system.numbers SETTINGS max_block_size=1 FORMAT Null"
)

var (
	//go:embed config.xml
	serverConfig string
	//go:embed users.xml
	usersConfig string
)

// config is what changes from one Start to the next.
type config struct {
	library, dir      string
	password          string
	tcpPort, httpPort int
	native            bool
}

// newConfig chooses ports and a password, and writes the files that name them. Only the password's hash is stored.
func newConfig(library, dir string, native bool) (config, error) {
	c := config{library: library, dir: dir, password: rand.Text(), native: native}
	for _, port := range []*int{&c.tcpPort, &c.httpPort} {
		listener, err := net.Listen("tcp", host+":0")
		if err != nil {
			return c, err
		}
		// Both stay open until the return, so that they differ.
		defer func() { _ = listener.Close() }()
		*port = listener.Addr().(*net.TCPAddr).Port
	}
	hash := sha256.Sum256([]byte(c.password))
	users := strings.Replace(usersConfig, "PASSWORD_HASH", hex.EncodeToString(hash[:]), 1)
	return c, errors.Join(
		os.WriteFile(filepath.Join(dir, "config.xml"), []byte(serverConfig), 0o600),
		os.WriteFile(filepath.Join(dir, "users.xml"), []byte(users), 0o600),
	)
}

func (c config) args() []string {
	query := serveQuery
	if c.native {
		query = "SYSTEM START LISTEN TCP; " + query
	}
	return []string{
		"--config-file=" + filepath.Join(c.dir, "config.xml"),
		"--path=" + filepath.Join(c.dir, "db"),
		"--listen_host=" + host,
		fmt.Sprint("--tcp_port=", c.tcpPort),
		fmt.Sprint("--http_port=", c.httpPort),
		"--query=" + query,
	}
}

func (c config) dsn(scheme string, port int, database string) string {
	return fmt.Sprintf("%s://%s:%s@%s:%d/%s", scheme, user, c.password, host, port, database)
}
