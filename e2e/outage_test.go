package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/mailbox"
	"skillbus/internal/server"
	"skillbus/pkg/events"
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
	far, err := net.Dial("tcp", w.Bus.Conn.ConnectedAddr())
	require.NoError(w, err)
	w.Cleanup(func() { require.NoError(w, errors.Join(listener.Close(), far.Close())) })
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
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
	w := newWorld(t, setup{agent: payingAgent, model: obedient, bare: true})
	w.tool("pay", http.StatusOK, "paid")
	w.work("router", "assembler")
	spawn(t, "executor", w.faultyLink("HPUB turn.done.", func(_ []byte, first bool) bool { return !first }))
	requireOK(t, w.say(`pay {"bill":1}`), "paid")
	require.Len(t, w.called("pay"), 1)
}

func TestTheListOfCasesIsWholeWhateverBefallsItsReader(t *testing.T) {
	t.Parallel()
	const pull = "PUB $JS.API.CONSUMER.MSG.NEXT.DESK."
	for name, fault := range map[string]func(w *world, consumer string) bool{
		"its request is lost": func(*world, string) bool { return false },
		// So it also seems to a node of a cluster that has not yet heard of it.
		"it is gone": func(w *world, consumer string) bool {
			return assert.NoError(w, w.Bus.JS.DeleteConsumer(w.Context(), bus.Desk, consumer))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{agent: payingAgent, model: obedient})
			w.tool("pay", http.StatusBadGateway, "")
			require.Equal(t, events.StatusHandoff, w.say("pay {}").Status)
			struck := make(chan bool, 1)
			gateway := spawn(t, "gateway", w.faultyLink(pull, func(frame []byte, first bool) bool {
				if !first {
					return true
				}
				struck <- true
				return fault(w, strings.Fields(string(frame[len(pull):]))[0])
			}), "--http", server.AnyPort)
			require.Contains(t, w.apiAt(gateway.site(t)).text("GET /v1/cases", ""), `"user":"ann"`)
			require.Len(t, struck, 1)
		})
	}
}

func TestAScanMissesNoRecordThatIsReplacedMeanwhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{bare: true})
	const count = 2000 // more than a reader asks for at once
	put := func(i int) {
		_, err := w.Bus.JS.Publish(t.Context(), fmt.Sprint("desk.test.bot.ann.", i), nil)
		require.NoError(t, err)
	}
	for i := range count {
		put(i)
	}
	seen := map[string]bool{}
	for record, err := range w.Bus.Scan(t.Context(), bus.Desk, "desk.test.>") {
		require.NoError(t, err)
		if seen[record.Subject] = true; record.Sequence == 1 {
			put(0)
			put(count - 2)
		}
	}
	require.Equal(t, count, len(seen))
}
