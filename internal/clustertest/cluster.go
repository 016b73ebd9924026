// Package clustertest runs deploy/nats as it ships, on three nats-server processes of the version in go.mod.
package clustertest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"

	"skillbus/deploy"
)

// Cluster is three running nodes.
type Cluster struct {
	Nodes []*Node
	// Dir is a copy of deploy/, with secrets of its own.
	Dir     string
	secrets []string
}

// Node is one nats-server. It keeps its addresses and its data over a restart.
type Node struct {
	*Process
	Name, Address string

	cluster        *Cluster
	route, monitor string
}

// Program returns the path of nats-server.
var Program = sync.OnceValues(func() (string, error) {
	path, err := exec.Command("go", "tool", "-n", "nats-server").Output()
	if err != nil {
		return "", fmt.Errorf("build nats-server with \"go tool\", which works only inside the checkout: %w", err)
	}
	return strings.TrimSpace(string(path)), nil
})

// Start runs a cluster in an empty folder, and returns once it has a leader. It has no streams yet.
func Start(ctx context.Context, dir string) (*Cluster, error) {
	c := &Cluster{Dir: dir}
	if err := os.CopyFS(dir, deploy.Broker); err != nil {
		return nil, err
	}
	if output, err := exec.CommandContext(ctx, "sh", filepath.Join(dir, "secrets.sh")).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("secrets.sh: %w: %s", err, output)
	}
	secrets, err := os.ReadFile(filepath.Join(dir, ".env"))
	if err != nil {
		return nil, err
	}
	c.secrets = strings.Fields(string(secrets))
	addresses := FreeAddresses(9)
	for i := range 3 {
		c.Nodes = append(c.Nodes, &Node{cluster: c, Name: fmt.Sprint("nats-", i+1), Address: addresses[i], route: addresses[3+i], monitor: addresses[6+i]})
	}
	for _, node := range c.Nodes {
		err = errors.Join(err, node.Start())
	}
	if err == nil {
		err = c.AwaitHealthy(ctx)
	}
	if err != nil {
		c.Stop()
		return nil, err
	}
	return c, nil
}

// FreeAddresses stays below the ports that the kernel hands out, so that nobody is given one while its node is down.
func FreeAddresses(count int) (addresses []string) {
	for len(addresses) < count {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10000+rand.IntN(20000))); err == nil {
			defer listener.Close()
			addresses = append(addresses, listener.Addr().String())
		}
	}
	return addresses
}

// Start starts a node that is not running.
func (n *Node) Start() error {
	path, err := Program()
	if err != nil {
		return err
	}
	var routes []string
	for _, node := range n.cluster.Nodes {
		routes = append(routes, fmt.Sprintf("%q", "nats://"+node.route))
	}
	command := exec.Command(path, "-c", "cluster.conf")
	command.Dir = filepath.Join(n.cluster.Dir, "nats")
	command.Env = slices.Concat(n.cluster.secrets, []string{
		"SKILLBUS_NODE=" + n.Name, fmt.Sprintf("SKILLBUS_STORE_DIR=%q", n.StoreDir()), "SKILLBUS_ROUTES=[" + strings.Join(routes, ",") + "]",
		fmt.Sprintf("SKILLBUS_LISTEN=%q", n.Address), fmt.Sprintf("SKILLBUS_CLUSTER_LISTEN=%q", n.route), fmt.Sprintf("SKILLBUS_MONITOR=%q", n.monitor),
	})
	n.Process, err = Run(command, n.StoreDir()+".log")
	return err
}

// StoreDir is where the node keeps its streams.
func (n *Node) StoreDir() string { return filepath.Join(n.cluster.Dir, n.Name) }

// Monitor decodes a page of the node's monitoring port.
func (n *Node) Monitor(ctx context.Context, page string, target any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.monitor+page, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: 10 * time.Second}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(target)
}

// AwaitHealthy returns once every node has caught up with every stream.
func (c *Cluster) AwaitHealthy(ctx context.Context) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		for _, node := range c.Nodes {
			var health struct{ Status, Error string }
			if err := node.Monitor(ctx, "/healthz", &health); !node.Running() {
				return struct{}{}, backoff.Permanent(fmt.Errorf("%s has ended: %s", node.Name, node.LastWords()))
			} else if err != nil || health.Status != "ok" {
				return struct{}{}, errors.Join(fmt.Errorf("%s is not healthy: %s", node.Name, health.Error), err)
			}
		}
		return struct{}{}, nil
	}, backoff.WithBackOff(backoff.NewConstantBackOff(100*time.Millisecond)), backoff.WithMaxElapsedTime(3*time.Minute))
	return err
}

// Configure replaces one of the files in deploy/nats, and has the nodes read it.
func (c *Cluster) Configure(name string, content []byte) error {
	err := os.WriteFile(filepath.Join(c.Dir, "nats", name), content, 0o600)
	for _, node := range c.Nodes {
		node.Signal(syscall.SIGHUP)
	}
	return err
}

// CA is the file of the certificate that signed the nodes'.
func (c *Cluster) CA() string { return filepath.Join(c.Dir, "nats", "tls", "ca.pem") }

// Addresses returns where the nodes take clients.
func (c *Cluster) Addresses() (addresses []string) {
	for _, node := range c.Nodes {
		addresses = append(addresses, node.Address)
	}
	return addresses
}

// URL reaches the cluster as a user, by the nodes' addresses unless others are given.
func (c *Cluster) URL(user string, addresses ...string) string {
	var password string
	for _, secret := range c.secrets {
		if value, found := strings.CutPrefix(secret, "NATS_"+strings.ToUpper(strings.ReplaceAll(user, "-", "_"))+"_PASSWORD="); found {
			password = value
		}
	}
	if addresses == nil {
		addresses = c.Addresses()
	}
	var urls []string
	for _, address := range addresses {
		urls = append(urls, fmt.Sprintf("tls://%s:%s@%s", user, password, address))
	}
	return strings.Join(urls, ",")
}

// Environ is the settings with which a program reaches the cluster as a user.
func (c *Cluster) Environ(user string, addresses ...string) []string {
	return []string{"SKILLBUS_NATS_URL=" + c.URL(user, addresses...), "SKILLBUS_NATS_CA=" + c.CA()}
}

// Connect connects as a user.
func (c *Cluster) Connect(user string, options ...nats.Option) (*nats.Conn, error) {
	return nats.Connect(c.URL(user), append(options, nats.RootCAs(c.CA()))...)
}

// Stop kills the nodes.
func (c *Cluster) Stop() {
	for _, node := range c.Nodes {
		if node.Process != nil {
			node.Kill()
		}
	}
}
