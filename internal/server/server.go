// Package server runs everything in one process, on one data folder: the broker, ClickHouse and the workers.
package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"skillbus/internal/broker"
	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/front"
	"skillbus/internal/release"
	"skillbus/internal/worker"
)

// The values of Options.ClickHouse that are not a DSN.
const (
	Embedded = "embedded"
	Off      = "off"
)

// AnyPort listens on a free loopback port.
const AnyPort = "127.0.0.1:0"

// Options says what a server runs.
type Options struct {
	// HTTP and NATS are addresses to listen on. With no HTTP, there is no HTTP server.
	HTTP, NATS string
	Workers    []string
	// ClickHouse is Embedded, Off or a DSN.
	ClickHouse string
	// Progress shows the engine being fetched.
	Progress io.Writer
	// Private keeps other commands from finding a server that will be gone in a moment.
	Private bool
}

// Server is a running server.
type Server struct {
	Bus      *bus.Bus
	Releases *release.Store
	Site     *daemon.Site
	// Config is the process's settings, with the key and the broker that the server uses.
	Config config.Config

	options Options
	// settled is closed once ClickHouse is up, or is known not to come.
	settled     chan struct{}
	engineError error

	mu       sync.Mutex
	info     config.Server
	cleanups []func() error
}

// Start returns once chat works. ClickHouse comes up in the background, as no turn needs it.
func Start(ctx context.Context, c *config.Config, options Options) (*Server, error) {
	s := &Server{Config: *c, options: options, settled: make(chan struct{})}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

func (s *Server) start(ctx context.Context) (err error) {
	c := &s.Config
	if err := errors.Join(worker.CheckNames(s.options.Workers), checkClickHouse(s.options.ClickHouse)); err != nil {
		return err
	}
	if err := s.claimFolder(ctx); err != nil {
		return err
	}
	if c.NATSURL == "" {
		embedded, err := broker.Start(filepath.Join(c.DataDir, "nats"), s.options.NATS, c.AdminKey)
		if err != nil {
			return fmt.Errorf("%w; choose another address with --nats-listen", err)
		}
		s.onStop(embedded.Stop)
		c.NATSURL, c.NATSCA = embedded.URL(), ""
	}
	if s.Bus, err = daemon.Connect(ctx, c, "skillbus"); err != nil {
		return err
	}
	s.onStop(s.Bus.Close)
	s.Releases = release.NewStore(s.Bus)
	if s.Site, err = daemon.Listen(ctx, s.options.HTTP); err != nil {
		return err
	}
	// Requests under way need the workers, so the site stops before them.
	defer s.onStop(func() { s.Site.Stop(c.Drain) })
	if err := front.Mount(s.Site, s.Bus, s.Releases, c, s.traces); err != nil {
		return err
	}
	if err := s.announce(func(info *config.Server) {
		*info = config.Server{NATSURL: c.NATSURL, HTTPURL: s.Site.URL, EngineStarting: s.options.ClickHouse != Off}
	}); err != nil {
		return err
	}
	s.startTraces()
	names := slices.DeleteFunc(slices.Clone(s.options.Workers), func(name string) bool { return name == "tracer" })
	if len(names) == 0 {
		return nil
	}
	pool, err := worker.Start(s.Bus, s.Releases, c, names, s.Site.Metrics)
	if err == nil {
		s.cleanups = append(s.cleanups, pool.Stop)
	}
	return err
}

func (s *Server) onStop(stop func()) {
	s.cleanups = append(s.cleanups, func() error {
		stop()
		return nil
	})
}

// Info says how to reach the server.
func (s *Server) Info() config.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.info
}

// Stop drains the workers, and stops each part before those that it uses.
func (s *Server) Stop() (err error) {
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, cleanup())
	}
	s.cleanups = nil
	return err
}
