package main

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"skillbus/internal/bus"
	"skillbus/internal/clustertest"
	"skillbus/internal/engine"
	"skillbus/internal/release"
	"skillbus/internal/warehouse"
)

// rig is everything that a run has started.
type rig struct {
	plan
	out io.Writer

	cluster *clustertest.Cluster
	// admin is the checker's own connection, which no fault cuts.
	admin *bus.Bus
	// traces is the checker's way to ClickHouse, and toTraces the tracers'.
	traces   *warehouse.Warehouse
	toTraces *link
	backend  *backend
	fleet    *fleet
	load     *load
	stops    []func()
}

func (r *rig) start(ctx context.Context) (err error) {
	if r.cluster, err = clustertest.Start(ctx, filepath.Join(r.dir, "deploy")); err != nil {
		return err
	}
	r.stops = append(r.stops, r.cluster.Stop)
	if r.admin, err = bus.Connect(ctx, r.cluster.URL("admin"), "soak", 0, nats.RootCAs(r.cluster.CA())); err != nil {
		return err
	}
	r.stops = append(r.stops, r.admin.Close)
	agents, err := r.agents()
	if err != nil {
		return err
	}
	for _, agent := range agents {
		if _, _, err := release.NewStore(r.admin).Publish(ctx, agent); err != nil {
			return err
		}
	}
	dsn, err := r.startClickHouse(ctx)
	if err != nil {
		return err
	}
	r.fleet = &fleet{plan: r.plan, cluster: r.cluster}
	r.backend = newBackend(r.plan, r.fleet.crash)
	r.fleet.environ = []string{
		"SKILLBUS_CLICKHOUSE_DSN=" + dsn, "OPENAI_BASE_URL=" + r.backend.URL, "TOOLS=" + r.backend.URL, "SKILLBUS_MODEL=soak",
		fmt.Sprint("SKILLBUS_ACK_WAIT=", r.ackWait),
	}
	r.stops = append(r.stops, r.backend.stop, r.fleet.stop)
	for _, kind := range standing {
		if _, err := r.fleet.add(ctx, kind); err != nil {
			return err
		}
	}
	if r.load, err = newLoad(r); err == nil {
		r.stops = append(r.stops, r.load.conn.Close)
	}
	return err
}

// startClickHouse returns the DSN for tracers.
func (r *rig) startClickHouse(ctx context.Context) (string, error) {
	library, err := engine.Library(ctx, r.out)
	if err != nil {
		return "", err
	}
	running, err := engine.Start(ctx, library, filepath.Join(r.dir, "clickhouse"))
	if err != nil {
		return "", err
	}
	r.stops = append(r.stops, func() { _ = running.Stop() }) // the check has read it by then
	if r.traces, err = warehouse.Open(warehouse.Options{DSN: running.DSN()}); err != nil {
		return "", err
	}
	r.stops = append(r.stops, func() { _ = r.traces.Close() })
	dsn, err := url.Parse(running.DSN())
	if err != nil {
		return "", err
	}
	if r.toTraces, err = newLink(nil, dsn.Host); err != nil {
		return "", err
	}
	r.stops = append(r.stops, r.toTraces.close)
	dsn.Host = r.toTraces.addresses[0]
	return dsn.String(), r.traces.Migrate(ctx)
}

func (r *rig) stop() {
	for _, stop := range slices.Backward(r.stops) {
		stop()
	}
	r.stops = nil
}

// sleep lets a time pass, or less if ctx ends.
func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// until waits for a condition, and reports whether it came before the patience or ctx ran out.
func until(ctx context.Context, patience time.Duration, condition func() bool) bool {
	for start := time.Now(); !condition(); sleep(ctx, 50*time.Millisecond) {
		if ctx.Err() != nil || time.Since(start) > patience {
			return false
		}
	}
	return true
}
