package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"skillbus/internal/config"
	"skillbus/internal/engine"
	"skillbus/internal/warehouse"
	"skillbus/internal/worker"
)

func checkClickHouse(choice string) error {
	if choice == Embedded || choice == Off {
		return nil
	}
	store, err := warehouse.Open(warehouse.Options{DSN: choice})
	if err != nil {
		return fmt.Errorf("--clickhouse takes embedded, off or a DSN: %w", err)
	}
	return store.Close()
}

// startTraces brings up ClickHouse, and then the tracer, in the background.
func (s *Server) startTraces() {
	ctx, cancel := context.WithCancel(context.Background())
	var stops []func() error
	s.cleanups = append(s.cleanups, func() (err error) {
		cancel()
		<-s.settled
		for _, stop := range slices.Backward(stops) {
			err = errors.Join(err, stop())
		}
		return err
	})
	go func() {
		defer close(s.settled)
		c := s.Config
		c.ClickHouseDSN, s.engineError = s.clickHouse(ctx, &stops)
		if s.engineError == nil {
			s.engineError = s.trace(ctx, &c, &stops)
		}
		if s.engineError != nil && ctx.Err() == nil && s.options.ClickHouse != Off && !s.options.Private {
			slog.Warn("chat works, and traces wait in their stream: " + s.engineError.Error())
		}
		if err := s.announce(func(info *config.Server) {
			info.ClickHouseDSN, info.EngineStarting = c.ClickHouseDSN, false
			info.Tracing = s.engineError == nil && slices.Contains(s.options.Workers, "tracer")
		}); err != nil {
			slog.Error("other commands will not find ClickHouse", "error", err)
		}
	}()
}

func (s *Server) clickHouse(ctx context.Context, stops *[]func() error) (dsn string, err error) {
	// The mark keeps a query from draining, into the embedded engine, traces that are meant for another ClickHouse.
	mark := filepath.Join(s.Config.DataDir, "external-clickhouse")
	switch _, unmarked := os.Stat(mark); {
	case s.options.ClickHouse == Off:
		return "", errors.New("this server runs with --clickhouse off")
	case s.options.ClickHouse != Embedded:
		return s.options.ClickHouse, os.WriteFile(mark, nil, 0o600)
	case s.options.Private && unmarked == nil:
		return "", errors.New("this folder's traces go to a ClickHouse of your own; set SKILLBUS_CLICKHOUSE_DSN")
	}
	if err := os.RemoveAll(mark); err != nil {
		return "", err
	}
	library, err := engine.Library(ctx, s.options.Progress)
	if err != nil {
		return "", err
	}
	running, err := engine.Start(ctx, library, filepath.Join(s.Config.DataDir, "clickhouse"))
	if err != nil {
		return "", err
	}
	*stops = append(*stops, running.Stop)
	// The tables are there from the start, wherever the tracers run.
	store, err := warehouse.Open(warehouse.Options{DSN: running.DSN(), Retention: s.Bus.Retention()})
	if err != nil {
		return "", err
	}
	return running.DSN(), errors.Join(store.Migrate(ctx), store.Close())
}

func (s *Server) trace(ctx context.Context, c *config.Config, stops *[]func() error) error {
	if ctx.Err() != nil || !slices.Contains(s.options.Workers, "tracer") {
		return ctx.Err()
	}
	pool, err := worker.Start(s.Bus, s.Releases, c, []string{"tracer"}, s.Site.Metrics)
	if err == nil {
		*stops = append(*stops, pool.Stop)
	}
	return err
}

// traces is WaitForClickHouse for the console, which cannot wait.
func (s *Server) traces() (string, error) {
	select {
	case <-s.settled:
		return s.Info().ClickHouseDSN, s.engineError
	default:
		return "", errors.New("ClickHouse is starting, and the first start fetches it")
	}
}

// WaitForClickHouse returns its DSN once it is up, or the reason why it will not be.
func (s *Server) WaitForClickHouse(ctx context.Context) (string, error) {
	select {
	case <-s.settled:
		return s.Info().ClickHouseDSN, s.engineError
	case <-ctx.Done():
		return "", ctx.Err()
	}
}
