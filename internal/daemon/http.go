package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"skillbus/internal/bus"
)

// Site is a process's HTTP server: /healthz, /readyz, /metrics, and whatever is added to Mux.
type Site struct {
	Mux     *http.ServeMux
	Metrics *prometheus.Registry
	// URL is empty for a site that does not listen.
	URL string
	// Stopping is closed when Stop begins, to end responses that have no end of their own.
	Stopping <-chan struct{}

	bus    atomic.Pointer[bus.Bus]
	server *http.Server
}

// Listen starts a site that is not yet ready. With no address, it only gathers metrics.
func Listen(ctx context.Context, address string) (*Site, error) {
	s := &Site{Mux: http.NewServeMux(), Metrics: prometheus.NewRegistry()}
	s.server = &http.Server{Handler: s.Mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
	stopping := make(chan struct{})
	s.Stopping = stopping
	s.server.RegisterOnShutdown(sync.OnceFunc(func() { close(stopping) }))
	if address == "" {
		return s, nil
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --http", err)
	}
	s.URL = "http://" + listener.Addr().String()
	s.Metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.Mux.Handle("GET /metrics", promhttp.HandlerFor(s.Metrics, promhttp.HandlerOpts{}))
	s.Mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	s.Mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if b := s.bus.Load(); b == nil || !b.Conn.IsConnected() {
			http.Error(w, "starting, stopping, or cut off from the broker", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	go func() {
		if err := s.server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the HTTP server has stopped", "error", err)
		}
	}()
	return s, nil
}

// Ready makes /readyz answer 200 for as long as the bus is connected.
func (s *Site) Ready(b *bus.Bus) { s.bus.Store(b) }

// Stop lets requests under way finish, for as long as the drain time.
func (s *Site) Stop(drain time.Duration) {
	s.bus.Store(nil)
	ctx, cancel := context.WithTimeout(context.Background(), drain)
	defer cancel()
	if s.server.Shutdown(ctx) != nil {
		_ = s.server.Close() // the clients that are cut off can ask again
	}
}
