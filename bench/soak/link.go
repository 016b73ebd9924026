package main

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// link is the network between one program and some servers.
type link struct {
	// addresses stand for the servers, in order.
	addresses []string
	listeners []net.Listener
	conns     sync.Map
	// silence is held while the link carries nothing.
	silence sync.RWMutex
	down    atomic.Bool
}

// tap takes over a new connection, and returns what to relay between. near is the program's side.
type tap func(near, far net.Conn) (io.ReadWriter, io.ReadWriter, error)

func newLink(t tap, servers ...string) (*link, error) {
	l := &link{}
	for _, server := range servers {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		l.listeners, l.addresses = append(l.listeners, listener), append(l.addresses, listener.Addr().String())
		go func() {
			for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
				go l.relay(near, server, t)
			}
		}()
	}
	return l, nil
}

func (l *link) relay(near net.Conn, server string, t tap) {
	defer near.Close()
	l.conns.Store(near, nil)
	defer l.conns.Delete(near)
	if l.down.Load() {
		return
	}
	far, err := net.Dial("tcp", server)
	if err != nil {
		return
	}
	defer far.Close()
	var program, remote io.ReadWriter = near, far
	if t != nil {
		if program, remote, err = t(near, far); err != nil {
			return
		}
	}
	go func() {
		_, _ = io.Copy(gated{l, program}, remote)
		_, _ = gated{l, io.Discard}.Write(nil) // not even the news that it has closed crosses a silent link
		near.Close()
	}()
	_, _ = io.Copy(gated{l, remote}, program)
}

type gated struct {
	link *link
	to   io.Writer
}

func (g gated) Write(data []byte) (int, error) {
	g.link.silence.RLock()
	g.link.silence.RUnlock() //nolint:staticcheck // it only waits for the silence to end
	return g.to.Write(data)
}

// cut makes the link silent. What was sent meanwhile arrives late, once it is mended.
func (l *link) cut() (mend func()) {
	l.silence.Lock()
	return l.silence.Unlock
}

// refuse drops every connection, and each new one, as a server that has died does.
func (l *link) refuse() (mend func()) {
	l.down.Store(true)
	for key := range l.conns.Range {
		if conn, ok := key.(net.Conn); ok {
			conn.Close()
		}
	}
	return func() { l.down.Store(false) }
}

func (l *link) close() {
	l.refuse()
	for _, listener := range l.listeners {
		listener.Close()
	}
}
