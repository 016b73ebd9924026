// Package broker embeds nats-server, set up as deploy/nats/single.conf is.
package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Broker is a running nats-server.
type Broker struct {
	server *server.Server
	key    string
}

// Start serves JetStream from a folder, to the user admin. Port 0 takes any free port.
func Start(dir, listen, key string) (*Broker, error) {
	host, portText, err := net.SplitHostPort(listen)
	port, portErr := strconv.Atoi(portText)
	if err != nil || portErr != nil {
		return nil, fmt.Errorf("%q is not an address such as 127.0.0.1:4222", listen)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	s, err := server.NewServer(&server.Options{
		Host: host, Port: port, NoSigs: true, MaxPayload: 8 << 20,
		JetStream: true, StoreDir: dir, SyncAlways: true, DisableJetStreamBanner: true,
		Users: []*server.User{{Username: "admin", Password: key}},
	})
	if err != nil {
		return nil, err
	}
	log := logger{fatal: make(chan error, 1)}
	s.SetLogger(log, false, false)
	s.Start()
	select {
	case err = <-log.fatal:
	default:
		if !s.ReadyForConnections(time.Minute) {
			err = errors.New("it did not become ready")
		}
	}
	if err != nil {
		s.Shutdown()
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	return &Broker{s, key}, nil
}

// Addr is where the broker listens.
func (b *Broker) Addr() string { return b.server.Addr().String() }

// URL connects to the broker as admin.
func (b *Broker) URL() string {
	return (&url.URL{Scheme: "nats", User: url.UserPassword("admin", b.key), Host: b.Addr()}).String()
}

// Stop returns once the broker has closed its files.
func (b *Broker) Stop() {
	b.server.Shutdown()
	b.server.WaitForShutdown()
}

// logger passes on the broker's errors, and drops its chatter.
type logger struct{ fatal chan error }

func (l logger) Fatalf(format string, args ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

func (logger) Errorf(format string, args ...any) {
	slog.Error("broker: " + fmt.Sprintf(format, args...))
}
func (logger) Warnf(format string, args ...any) {
	slog.Debug("broker: " + fmt.Sprintf(format, args...))
}
func (logger) Noticef(string, ...any) {}
func (logger) Debugf(string, ...any)  {}
func (logger) Tracef(string, ...any)  {}
