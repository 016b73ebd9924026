package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/worker"
	"skillbus/pkg/events"
)

// tripwire stands between a worker and the broker. It passes on a number of the worker's writes, and nothing after.
type tripwire struct {
	address string
	writes  atomic.Int64
	tripped chan struct{}
}

func newTripwire(t *testing.T, broker string, allowed int64) *tripwire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	wire := &tripwire{address: listener.Addr().String(), tripped: make(chan struct{})}
	go func() {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		defer near.Close()
		far, err := net.Dial("tcp", broker)
		if err != nil {
			return
		}
		// The broker's side stays open, so that it reads the last write whole.
		t.Cleanup(func() { far.Close() })
		go func() { _, _ = io.Copy(near, far) }()
		for in := bufio.NewReader(near); wire.writes.Load() < allowed; {
			frame, isWrite, err := readFrame(in)
			if err != nil {
				return
			}
			if isWrite && wire.writes.Add(1) == allowed {
				near.Close() // the worker must not hear that its last write was stored
			}
			_, _ = far.Write(frame)
		}
		close(wire.tripped)
	}()
	return wire
}

// readFrame reads one operation of the NATS client protocol.
func readFrame(in *bufio.Reader) (frame []byte, isWrite bool, err error) {
	frame, err = in.ReadBytes('\n')
	words := strings.Fields(string(frame))
	if err != nil || words[0] != "PUB" && words[0] != "HPUB" {
		return frame, false, err
	}
	size, _ := strconv.Atoi(words[len(words)-1])
	payload := make([]byte, size+len("\r\n"))
	_, err = io.ReadFull(in, payload)
	stream, _, _ := strings.Cut(words[1], ".")
	return append(frame, payload...), stream == "turn" || stream == "reply" || bytes.HasPrefix(payload, []byte("+ACK")), err
}

// work runs workers in this process, until stop or the end of the test.
func (w *world) work(names ...string) (stop func()) {
	w.Helper()
	pool, err := worker.Start(w.Bus, w.Releases, &w.Config, names, prometheus.NewRegistry())
	require.NoError(w, err)
	stop = sync.OnceFunc(func() { require.NoError(w, pool.Stop()) })
	w.Cleanup(stop)
	return stop
}

// send queues turns, and returns a channel of the replies that a plain subscriber gets.
func (w *world) send(user string, texts ...string) <-chan events.Reply {
	w.Helper()
	replies := make(chan events.Reply, 2*len(texts))
	_, err := w.Bus.Conn.Subscribe(events.OutSubject("bot", user), func(message *nats.Msg) {
		var reply events.Reply
		if json.Unmarshal(message.Data, &reply) == nil && strings.HasPrefix(reply.ID, "queued-") {
			replies <- reply
		}
	})
	require.NoError(w, err)
	for i, text := range texts {
		_, err := w.client.Send(w.Context(), "bot", user, events.Turn{ID: fmt.Sprint("queued-", i), Text: text})
		require.NoError(w, err)
	}
	return replies
}

var payingAgent = payingWithin("1m")

// payingWithin is for the tests that wait until the time is up.
func payingWithin(timeout string) files {
	return files{"pay": `
tools:
  - name: pay
    parameters: {type: object, properties: {bill: {type: integer}}}
    http: {url: "${TOOLS}/pay"}
    timeout: ` + timeout}
}

var crashTurns = []string{`pay {"bill":1}`, "hello", `pay {"bill":2}`}

// crashWorld has three turns waiting, and a victim that works on them through a tripwire.
func crashWorld(t *testing.T, allowed int64, onPay func(victim *process)) (*world, *tripwire, *process, <-chan events.Reply) {
	return crashWorldOf(t, crashTurns, allowed, onPay)
}

func crashWorldOf(t *testing.T, turns []string, allowed int64, onPay func(victim *process)) (*world, *tripwire, *process, <-chan events.Reply) {
	w := newWorld(t, setup{agent: payingWithin("4s"), model: obedient, bare: true, env: []string{"SKILLBUS_ACK_WAIT=1s"}})
	wire, replies := newTripwire(t, w.Bus.Conn.ConnectedAddr(), allowed), w.send("ann", turns...)
	started := make(chan *process, 1)
	victim := sync.OnceValue(func() *process { return <-started })
	w.tools.HandleFunc("/pay", func(response http.ResponseWriter, _ *http.Request) {
		onPay(victim())
		fmt.Fprint(response, "paid")
	})
	started <- spawn(t, "skillbus", append(w.environ, "SKILLBUS_NATS_URL=nats://admin:test-admin-key@"+wire.address),
		"serve", "--data", t.TempDir(), "--http", "127.0.0.1:0", "--clickhouse", "off", "--workers", "router,assembler,executor")
	return w, wire, victim(), replies
}

// requireOneOutcomeEach checks the promises once the three turns are answered, and returns their statuses.
func requireOneOutcomeEach(w *world, replies <-chan events.Reply) (statuses []events.Status) {
	w.Helper()
	for i, text := range crashTurns {
		reply := await(w, replies)
		require.Equal(w, fmt.Sprint("queued-", i), reply.ID, "replies come once, and in order")
		paid := 0
		for _, call := range w.called("pay") {
			if strings.HasSuffix(text, call.Body) {
				paid++
			}
		}
		switch statuses = append(statuses, reply.Status); {
		case text == "hello":
			requireOK(w, reply, "echo: hello")
		case reply.Status == events.StatusHandoff:
			require.LessOrEqual(w, paid, 1)
			require.Contains(w, w.commits("ann")[i].Handoff, "unknown")
			// A person now has the session, and the turns behind this one are theirs.
			return requireHeld(w, replies, i+1, statuses)
		default:
			requireOK(w, reply, "paid")
			require.Equal(w, 1, paid)
		}
	}
	return requireHeld(w, replies, len(crashTurns), statuses)
}

func requireHeld(w *world, replies <-chan events.Reply, from int, statuses []events.Status) []events.Status {
	w.Helper()
	for i := from; i < len(crashTurns); i++ {
		require.Equal(w, fmt.Sprint("queued-", i), await(w, replies).ID)
	}
	requireOK(w, w.ask("ann", events.Turn{Session: "other", Text: "after"}), "echo: after")
	for _, queue := range []bus.Queue{worker.InputQueue, worker.RouteQueue, worker.AssembleQueue, worker.ExecuteQueue} {
		require.NoError(w, w.Bus.CatchUp(w.deadline(), queue), "nothing is left unacked")
	}
	commits := w.commits("ann")
	require.Len(w, commits, len(crashTurns)+1)
	require.Len(w, w.replies("ann"), len(crashTurns)+1)
	for i := range crashTurns {
		require.Equal(w, i+1, commits[i].Session.Turns, "each turn sees the state that the one before left")
	}
	require.Empty(w, replies)
	require.LessOrEqual(w, len(w.called("pay")), 2)
	return statuses
}

func TestKillAWorkerAfterEachWrite(t *testing.T) {
	t.Parallel()
	w, wire, _, replies := crashWorld(t, 1<<30, func(*process) {})
	for range crashTurns {
		await(t, replies)
	}
	require.NoError(t, w.Bus.CatchUp(w.deadline(), worker.ExecuteQueue))
	require.NoError(t, w.Bus.CatchUp(w.deadline(), worker.InputQueue))
	// Each turn has a commit, a reply and its input's ack. Each payment has two checkpoints, and each turn that waited
	// has three handovers with their acks. A slow machine adds repeats.
	const writes = 3*3 + 2*2 + 2*6
	require.GreaterOrEqual(t, wire.writes.Load(), int64(writes))
	for allowed := int64(1); allowed <= writes; allowed++ {
		t.Run(fmt.Sprint(allowed), func(t *testing.T) {
			t.Parallel()
			w, wire, victim, replies := crashWorld(t, allowed, func(*process) {})
			await(t, wire.tripped)
			require.NoError(t, victim.Process.Kill())
			w.work("router", "assembler", "executor")
			requireOneOutcomeEach(w, replies)
		})
	}
}

// A turn that nothing waits behind stays in its process, with no handover.
func TestKillAWorkerAfterEachWriteOfALoneTurn(t *testing.T) {
	t.Parallel()
	for i, write := range []string{"intent", "result", "commit", "reply", "ack"} {
		t.Run(write, func(t *testing.T) {
			t.Parallel()
			w, wire, victim, replies := crashWorldOf(t, crashTurns[:1], int64(i+1), func(*process) {})
			await(t, wire.tripped)
			require.NoError(t, victim.Process.Kill())
			w.work("router", "assembler", "executor")
			// An intent that was slow to be stored is stored again, so any of these writes may be one.
			if reply := await(t, replies); write == "intent" || reply.Status == events.StatusHandoff {
				require.Equal(t, events.StatusHandoff, reply.Status)
				require.Empty(t, w.called("pay"))
			} else {
				requireOK(t, reply, "paid")
				require.Len(t, w.called("pay"), 1)
			}
			require.NoError(t, w.Bus.CatchUp(w.deadline(), worker.InputQueue))
			require.Len(t, w.commits("ann"), 1)
			require.Len(t, w.replies("ann"), 1)
		})
	}
}

// Each process remembers the last commit that it made, which the other's turns then outdate.
func TestWholeProcessesTakeTurnsWithOneUser(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient, env: []string{"SKILLBUS_CONCURRENCY=2"}})
	w.work("router", "assembler", "executor")
	for turn := range 40 {
		requireOK(t, w.say(fmt.Sprint("turn ", turn)), "echo")
		if turn > 0 {
			require.Contains(t, w.lastAsked().Text(), fmt.Sprint("echo: turn ", turn-1))
		}
	}
	require.Equal(t, 40, w.lastCommit().Session.Turns)
	require.Len(t, w.asked("execute"), 40, "no turn ran on an outdated state")
}

func TestKillAWorkerDuringAWriteTool(t *testing.T) {
	t.Parallel()
	w, _, victim, replies := crashWorld(t, 1<<30, func(victim *process) {
		_ = victim.Process.Kill() // it is dead already at a second call
		<-victim.exited
	})
	await(t, victim.exited)
	w.work("router", "assembler", "executor")
	require.Equal(t, events.StatusHandoff, requireOneOutcomeEach(w, replies)[0])
	require.Equal(t, events.CallUnknown, w.commits("ann")[0].Calls[0].Status)
}

// A paused worker wakes up to find its turn decided. It must not commit.
func TestPauseAWorkerDuringAWriteTool(t *testing.T) {
	t.Parallel()
	paused, decided := make(chan struct{}), make(chan struct{})
	pause := sync.OnceFunc(func() { close(paused) })
	w, _, victim, replies := crashWorld(t, 1<<30, func(victim *process) {
		_ = victim.Process.Signal(syscall.SIGSTOP)
		pause()
		<-decided
	})
	await(t, paused)
	w.work("router", "assembler", "executor")
	require.Eventually(t, func() bool { return len(replies) > 0 }, patience, 10*time.Millisecond)
	close(decided)
	require.Equal(t, events.StatusHandoff, requireOneOutcomeEach(w, replies)[0])
	require.NoError(t, victim.Process.Signal(syscall.SIGCONT))
	require.NoError(t, victim.Process.Signal(syscall.SIGTERM))
	await(t, victim.exited)
	require.Len(t, w.commits("ann"), len(crashTurns)+1)
	require.Len(t, w.replies("ann"), len(crashTurns)+1)
}

func TestABrokerRestartLosesNoTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: payingAgent, model: obedient, bare: true, env: []string{"SKILLBUS_ACK_WAIT=1s"}})
	w.tool("pay", http.StatusOK, "paid")
	await(t, spawn(t, "router", w.environ).ready)
	await(t, spawn(t, "assembler", w.environ).ready)
	w.send("ann", crashTurns...)
	// The turn's handover is in memory, and goes with the broker.
	require.Eventually(t, func() bool { return len(w.records(bus.Stages, "turn.execute.>")) == 1 }, patience, 10*time.Millisecond)
	w.restart()
	require.Empty(t, w.commits("ann"))
	spawn(t, "executor", w.environ)
	requireOK(t, w.say("after"), "echo: after")
	require.Len(t, w.replies("ann"), len(crashTurns)+1)
	require.Len(t, w.called("pay"), 2)
}
