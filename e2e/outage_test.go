package e2e

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/mailbox"
)

func (w *world) changeStream(name string, change func(*jetstream.StreamConfig)) {
	w.Helper()
	stream, err := w.Bus.JS.Stream(w.Context(), name)
	require.NoError(w, err)
	config := stream.CachedInfo().Config
	change(&config)
	_, err = w.Bus.JS.UpdateStream(w.Context(), config)
	require.NoError(w, err)
}

// The others' model calls outlast the poison's, so each of them dies with it whenever they run together.
func TestABrokerThatRefusesWritesCostsATurnNoAttempts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient, bare: true})
	w.work("router")
	w.work("assembler", "executor")
	tries := make(chan *nats.Msg, 100)
	_, err := w.Bus.Conn.ChanSubscribe("turn.assemble.>", tries)
	require.NoError(t, err)
	w.changeStream(bus.Stages, func(c *jetstream.StreamConfig) { c.MaxBytes = 1 })
	replies := w.send("ann", "hello")
	for range 4 {
		await(t, tries)
	}
	w.changeStream(bus.Stages, func(c *jetstream.StreamConfig) { c.MaxBytes = -1 })
	requireOK(t, await(t, replies), "echo: hello")
	attempts, err := mailbox.New(w.Bus, time.Hour).Attempts(t.Context(), w.lastCommit())
	require.NoError(t, err)
	require.Zero(t, attempts)
}

// A cluster that changes leaders can store a reply without announcing it.
func TestTheGatewayFindsAReplyThatWasNeverAnnounced(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	w.changeStream(bus.Replies, func(c *jetstream.StreamConfig) { c.RePublish = nil })
	require.Equal(t, "echo: hello", w.api(adminKey).ok(postTurn, `{"text": "hello"}`).Get("text").Str)
	require.Len(t, w.replies("ann"), 1)
}

// faultyLink returns the settings of a program whose frames with a prefix are passed on only if pass says so.
func (w *world) faultyLink(prefix string, pass func(frame []byte, first bool) bool) []string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w, err)
	w.Cleanup(func() { require.NoError(w, listener.Close()) })
	broker := w.Bus.Conn.ConnectedAddr()
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		far, err := net.Dial("tcp", broker)
		if err != nil {
			return // the program says that it cannot connect
		}
		defer far.Close()
		go func() { _, _ = io.Copy(near, far) }()
		for in, first := bufio.NewReader(near), true; ; {
			frame, _, err := readFrame(in)
			if err != nil {
				return
			}
			matches := bytes.HasPrefix(frame, []byte(prefix))
			if !matches || pass(frame, first) {
				_, _ = far.Write(frame)
			}
			first = first && !matches
		}
	}()
	return append(w.environ, "SKILLBUS_NATS_URL=nats://admin:test-admin-key@"+listener.Addr().String())
}

// The wait for the lost write's answer outlasts the tool's time-out, which must then start again.
func TestAWriteThatTheBrokerNeverAnswersIsMadeAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: payingWithin("4s"), model: obedient, bare: true})
	w.tool("pay", http.StatusOK, "paid")
	w.work("router", "assembler")
	spawn(t, "executor", w.faultyLink("HPUB turn.done.", func(_ []byte, first bool) bool { return !first }))
	requireOK(t, w.say(`pay {"bill":1}`), "paid")
	require.Len(t, w.called("pay"), 1)
}
