package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// sabotage rewrites what workers send on some subjects, into text of the same length. The product has no part in it.
type sabotage struct{ subject, old, new string }

var noLock = strings.Replace(jetstream.ExpectedLastSubjSeqHeader, "Nats", "Void", 1)

var sabotages = map[string]sabotage{
	// Commits are no longer a compare-and-set, so a worker that was paused commits its turn again.
	"commit-lock": {"turn.done.", jetstream.ExpectedLastSubjSeqHeader, noLock},
	"reply-lock":  {"reply.", jetstream.ExpectedLastSubjSeqHeader, noLock},
	// A heartbeat becomes an ack, so a worker takes its turns with it when it dies.
	"early-ack": {"$JS.ACK.", "+WPI", "+ACK"},
}

func sabotageNames() []string { return slices.Sorted(maps.Keys(sabotages)) }

// sabotageTap opens the workers' TLS with the run's own node key. With no name, there is no tap.
func sabotageTap(name, ca string) (tap, error) {
	s, known := sabotages[name]
	if name == "" {
		return nil, nil
	} else if !known {
		return nil, fmt.Errorf("--sabotage takes one of %s", strings.Join(sabotageNames(), ", "))
	}
	node, err := tls.LoadX509KeyPair(filepath.Join(filepath.Dir(ca), "node.pem"), filepath.Join(filepath.Dir(ca), "node.key"))
	if err != nil {
		return nil, err
	}
	signer, err := os.ReadFile(ca)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(signer)
	return func(near, far net.Conn) (io.ReadWriter, io.ReadWriter, error) {
		// NATS greets in the clear, and then waits for the handshake.
		greeting, err := bufio.NewReader(far).ReadBytes('\n')
		if err == nil {
			_, err = near.Write(greeting)
		}
		worker := tls.Server(near, &tls.Config{Certificates: []tls.Certificate{node}})
		rewritten, pipe := io.Pipe()
		go func() { pipe.CloseWithError(s.rewrite(pipe, bufio.NewReader(worker))) }()
		return struct {
			io.Reader
			io.Writer
		}{rewritten, worker}, tls.Client(far, &tls.Config{RootCAs: roots, ServerName: "localhost"}), err
	}, err
}

func (s sabotage) rewrite(to io.Writer, from *bufio.Reader) error {
	for aimed := false; ; {
		line, err := from.ReadBytes('\n')
		if err != nil {
			return err
		}
		if verb, rest, _ := bytes.Cut(line, []byte(" ")); string(verb) == "PUB" || string(verb) == "HPUB" {
			aimed = bytes.HasPrefix(rest, []byte(s.subject))
		} else if aimed && bytes.HasPrefix(line, []byte(s.old)) {
			copy(line, s.new)
		}
		if _, err := to.Write(line); err != nil {
			return err
		}
	}
}
