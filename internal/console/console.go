// Package console is the web console: its pages, which are plain files in assets/, and the routes that feed them.
// docs/console.md describes it.
package console

import (
	"context"
	"net/http"
	"sync"
	"time"

	"skillbus/internal/access"
	"skillbus/internal/daemon"
	"skillbus/internal/gateway"
	"skillbus/internal/warehouse"
)

const (
	agentPath = "/v1/console/agents/{agent}"
	queryTime = 30 * time.Second
)

// Traces returns ClickHouse's DSN, or says to the admin why there is none. It must not block.
type Traces func() (dsn string, err error)

type console struct {
	*gateway.Gateway
	keyring *access.Keyring
	traces  Traces
	// reviews maps a reviewKey to a *reviewing.
	reviews sync.Map

	mu    sync.Mutex
	dsn   string
	store *warehouse.Warehouse
}

// Mount serves the pages at / and their data under /v1/console/.
func Mount(site *daemon.Site, g *gateway.Gateway, traces Traces) {
	c := &console{Gateway: g, keyring: access.NewKeyring(g.Bus, g.Config.AdminKey), traces: traces}
	mountAssets(site.Mux)
	g.Open("POST /v1/console/sign-in", c.signIn)
	g.Open("POST /v1/console/sign-out", c.signOut)
	g.Admin("GET /v1/console/queues", c.queues)
	g.Admin("GET "+agentPath+"/overview", page(c, c.overview))
	g.Admin("GET "+agentPath+"/skills", page(c, c.skills))
	g.Admin("GET "+agentPath+"/skill", page(c, c.skill))
	g.Admin("GET "+agentPath+"/graph", page(c, c.graph))
	g.Admin("GET "+agentPath+"/turns", page(c, c.turns))
	g.Admin("GET "+agentPath+"/turn", c.turn)
	g.Admin("GET "+agentPath+"/review", c.review)
	g.Admin("GET "+agentPath+"/declared", c.getDeclared)
	go func() {
		<-site.Stopping
		c.mu.Lock()
		defer c.mu.Unlock()
		c.disconnect()
	}()
}

// page serves what one page shows of an agent's traces over a time.
func page[T any](c *console, fill func(context.Context, *view) (T, error)) gateway.Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		v, err := newView(r, time.Now())
		if err != nil {
			return err
		}
		if v.store, err = c.warehouse(); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(r.Context(), queryTime)
		defer cancel()
		data, err := fill(ctx, v)
		if err != nil {
			return unreadable(err)
		}
		return gateway.JSON(w, data)
	}
}

// unreadable shows the admin an error that the gateway would only log.
func unreadable(err error) error {
	return gateway.Refuse(http.StatusServiceUnavailable, "unavailable", "%v", err)
}

// warehouse follows the DSN, as a local server's engine has a new one each time that it starts.
func (c *console) warehouse() (*warehouse.Warehouse, error) {
	dsn, err := c.traces()
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil && (c.store == nil || dsn != c.dsn) {
		c.disconnect()
		c.dsn = dsn
		c.store, err = warehouse.Open(warehouse.Options{DSN: dsn})
	}
	if err != nil {
		return nil, gateway.Refuse(http.StatusServiceUnavailable, "no_traces", "%v", err)
	}
	return c.store, nil
}

func (c *console) disconnect() {
	if c.store != nil {
		_ = c.store.Close() // it only reads
		c.store = nil
	}
}
