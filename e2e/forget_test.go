package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/forget"
	"skillbus/internal/mailbox"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/server"
	"skillbus/internal/warehouse"
	"skillbus/internal/warehouse/warehousetest"
	"skillbus/internal/worker"
	"skillbus/pkg/events"
)

// holding names the streams and tables in which any of the texts is found: in a subject, a header, a record or a row.
func (w *world) holding(texts ...string) []string {
	w.Helper()
	ctx, found := w.Context(), map[string]bool{}
	search := func(place, content string) {
		if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(content, text) }) {
			found[place] = true
		}
	}
	for name := range w.Bus.JS.StreamNames(ctx).Name() {
		stream, err := w.Bus.JS.Stream(ctx, name)
		require.NoError(w, err)
		for after := uint64(0); ; {
			message, err := stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(">"))
			if err != nil {
				require.ErrorIs(w, err, jetstream.ErrMsgNotFound)
				break
			}
			after = message.Sequence
			search(name, fmt.Sprint(message.Subject, message.Header, readable(message.Data)))
		}
	}
	if w.Config.ClickHouseDSN != "" {
		require.NoError(w, worker.Flush(w.deadline(), w.Bus))
		store, err := warehouse.Open(warehouse.Options{DSN: w.Config.ClickHouseDSN})
		require.NoError(w, err)
		defer store.Close()
		ask := func(query string) string {
			var rows strings.Builder
			require.NoError(w, store.Query(ctx, query, &rows, false))
			return rows.String()
		}
		for table := range strings.FieldsSeq(ask("SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View'")) {
			search(table, ask("SELECT * FROM "+table+" SETTINGS apply_deleted_mask = 0"))
		}
		search("mutations", ask("SELECT command FROM system.mutations WHERE database = currentDatabase()"))
	}
	return slices.Sorted(maps.Keys(found))
}

func (w *world) forget(user string) (receipt forget.Receipt) {
	w.Helper()
	require.NoError(w, json.Unmarshal([]byte(w.run("forget", "bot", user, "--json")), &receipt))
	return receipt
}

// rest waits until no stage has a turn in hand.
func (w *world) rest() {
	w.Helper()
	for _, queue := range []bus.Queue{worker.InputQueue, worker.AssembleQueue, worker.ExecuteQueue, worker.SummarizeQueue} {
		require.NoError(w, w.Bus.CatchUp(w.deadline(), queue))
	}
}

// barrier holds up whoever passes it until it opens, or the test ends.
type barrier struct {
	reached <-chan struct{}
	pass    func()
	open    func()
}

func newBarrier(t *testing.T) barrier {
	reached, opened := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(reached) })
	return barrier{reached, func() {
		reach()
		select {
		case <-opened:
		case <-t.Context().Done():
		}
	}, sync.OnceFunc(func() { close(opened) })}
}

var keeperAgent = files{"agent.yaml": "webhook: {url: '${TOOLS}/hook', secret: '${TOOLS}'}", "keep": `
limits: {retries: 0, breaker_failures: 1, breaker_pause: 1h}
tools:
  - {name: look, http: {method: GET, url: "${TOOLS}/look"}}
  - {name: file, http: {method: GET, url: "${TOOLS}/file"}}
  - {name: pay, source: bank, http: {method: POST, url: "${TOOLS}/pay"}}
  - {name: escalate, handoff: true, http: {method: GET, url: "${TOOLS}/look"}}
`}

func TestForgetErasesAUserEverywhere(t *testing.T) {
	t.Parallel()
	const user, encoded, private = "zelda 李", "zelda%20%E6%9D%8E", "quokka"
	w := newWorld(t, setup{traces: true, agent: keeperAgent, model: obedient})
	var down atomic.Bool
	w.tools.HandleFunc("/look", func(response http.ResponseWriter, _ *http.Request) {
		if down.Load() {
			response.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(response, private)
	})
	w.tool("file", http.StatusOK, strings.Repeat(private+" ", 60_000))
	w.tool("pay", http.StatusOK, "paid")
	w.tool("hook", http.StatusServiceUnavailable, "")
	for i, text := range []string{"look {}", "pay {}", "file {}", private, private, "escalate {}"} {
		require.NotEqual(t, events.StatusError, w.ask(user, events.Turn{ID: fmt.Sprint(i), Text: text}).Status)
	}
	require.NoError(t, mailbox.New(w.Bus, time.Hour).Rate(t.Context(), w.commits(user)[0], events.Feedback{Rating: events.RatingUp, Comment: private, Given: time.Now()}))
	requireOK(t, w.plain("bot.%7Aelda%20%e6%9d%8e", `{"text": "quokka"}`), private)
	requireError(t, w.plain("other."+encoded, `{"text": "wombat"}`), events.CodeUnknownAgent, "other")
	requireOK(t, w.ask(user+"2", events.Turn{Text: "numbat"}), "numbat")
	w.rest()
	require.Subset(t, w.holding(private, "bot."+encoded+"."), []string{"INPUT", "TURNS", "REPLIES", "NOTES", "DESK", "HOOKS", "OBJ_PAYLOADS", "turn_rows", "call_rows", "model_call_rows", "feedback_rows"})
	others := func() [][]string { return [][]string{w.holding("wombat"), w.holding("numbat")} }
	neighbours := others()

	receipt := w.forget(user)
	require.EqualValues(t, 7, receipt.Records[bus.Input])
	require.EqualValues(t, 7, receipt.Rows["turn_rows"])
	require.Empty(t, w.holding(private))
	require.Equal(t, neighbours, others())
	w.forget(user + "2")
	require.Regexp(t, `INPUT +1 records`, w.run("forget", "other", user))
	require.Empty(t, w.holding("elda"))

	// The tool's cached answer has gone too, as have the hand-off, the history and the ids.
	down.Store(true)
	requireError(t, w.say("look {}"), events.CodeToolFailed, "500")
	requireError(t, w.ask(user, events.Turn{ID: "0", Text: "look {}"}), events.CodeToolFailed, "try later")
	require.Equal(t, 1, w.commits(user)[0].Session.Turns)
	require.NotContains(t, w.lastAsked().Text(), private)
	require.Equal(t, "1", w.sql("SELECT count() FROM turns WHERE user != 'ann'"))
	require.Len(t, w.called("pay"), 1)
}

func TestForgetWhileTheUserIsServed(t *testing.T) {
	t.Parallel()
	// A first turn is the hard case: its commit expects an empty subject, which is what a purge leaves.
	for step, turns := range map[string][]string{
		"execute": {"quokka\npay {}", "pay {}"},
		"pay":     {"quokka\npay {}", "pay {}"},
		"summary": {"quokka", "2", "3", "4", "5"},
	} {
		t.Run(step, func(t *testing.T) {
			t.Parallel()
			stuck := newBarrier(t)
			w := newWorld(t, setup{traces: true, agent: keeperAgent, model: func(r *modeltest.Request) modeltest.Answer {
				if r.Purpose() == step && strings.Contains(r.Text(), "quokka") {
					stuck.pass()
				}
				return obedient(r)
			}})
			w.tools.HandleFunc("/pay", func(http.ResponseWriter, *http.Request) { stuck.pass() })
			w.send("ann", turns...)
			await(t, stuck.reached)
			paid := len(w.called("pay"))

			require.Contains(t, w.run("forget", "bot", "ann"), `forgot the user "ann" of bot`)
			stuck.open()
			require.Never(t, func() bool { return w.stored(bus.Turns)+w.stored(bus.Notes) > 0 }, 500*time.Millisecond, 50*time.Millisecond)
			requireOK(t, w.say("back"), "back")
			w.rest()
			requireOK(t, w.say("again"), "again")
			require.Empty(t, w.holding("quokka"))
			require.Len(t, w.replies("ann"), 2)
			require.Empty(t, w.records(bus.Notes, "notes.>"))
			require.Equal(t, "2", w.sql("SELECT count() FROM turns"))
			require.Len(t, w.called("pay"), paid)
		})
	}
}

func TestForgetOutlastsAPausedWorker(t *testing.T) {
	t.Parallel()
	stuck := newBarrier(t)
	var calls atomic.Int64
	w := newWorld(t, setup{bare: true, agent: keeperAgent, env: []string{"SKILLBUS_ACK_WAIT=1s"}, model: func(r *modeltest.Request) modeltest.Answer {
		if calls.Add(1) == 1 {
			stuck.pass()
		}
		return obedient(r)
	}})
	w.tool("pay", http.StatusOK, "paid")
	w.work("router", "assembler")
	victim := spawn(t, "executor", w.environ)
	replies := w.send("zelda", "pay {}")
	await(t, stuck.reached)
	require.NoError(t, victim.Process.Signal(syscall.SIGSTOP))
	w.work("executor")
	requireOK(t, await(t, replies), "paid")
	w.forget("zelda")

	stuck.open()
	require.NoError(t, victim.Process.Signal(syscall.SIGCONT))
	require.NoError(t, victim.Process.Signal(syscall.SIGTERM))
	await(t, victim.exited)
	require.Len(t, w.called("pay"), 1)
	require.Empty(t, w.holding("zelda"))
}

func TestForgetReachesTheTracersBatch(t *testing.T) {
	t.Parallel()
	stuck, dsn := newBarrier(t), warehousetest.DSN(t)
	w := newWorld(t, setup{bare: true, agent: echoAgent, model: obedient, env: []string{"SKILLBUS_CLICKHOUSE_DSN=" + dsn}})
	address, err := url.Parse(dsn)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address.Host})
	var begun atomic.Bool
	landed := make(chan struct{})
	slow := w.listen(http.HandlerFunc(func(response http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Body = io.NopCloser(bytes.NewReader(body)); strings.Contains(r.URL.Query().Get("query")+string(body), "INSERT INTO turn_rows") {
			if !begun.Swap(true) {
				defer close(landed)
			}
			stuck.pass()
		}
		proxy.ServeHTTP(response, r)
	}))
	address.Host = strings.TrimPrefix(slow, "http://")
	spawn(t, "tracer", slices.Concat(w.environ, []string{"SKILLBUS_CLICKHOUSE_DSN=" + address.String()}))
	w.work("router", "assembler", "executor")
	w.say("quokka, in an insert")
	await(t, stuck.reached)
	w.say("quokka, waiting for the next")

	w.forget("ann")
	w.say("back")
	stuck.open()
	await(t, landed)
	// The erased commit is in no queue any more, so no flush waits for the tracer to take its rows out.
	for deadline := w.deadline(); w.sql("SELECT text FROM turns") != "back" || len(w.holding("quokka")) > 0; {
		require.NoError(t, deadline.Err(), "the late rows stay")
	}
}

func TestForgetOverHTTPWhileTheUserKeepsSending(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: payingAgent, model: obedient})
	w.tool("pay", http.StatusOK, "paid")
	require.Equal(t, http.StatusUnauthorized, w.api("wrong").do("DELETE "+annPath, "").status)

	var sent atomic.Int64
	var sender sync.WaitGroup
	stop, pace := make(chan struct{}), time.NewTicker(25*time.Millisecond)
	defer pace.Stop()
	sender.Go(func() {
		for {
			select {
			case <-stop:
				return
			case <-pace.C:
				_, _ = w.client.Send(t.Context(), "bot", "ann", events.Turn{Text: fmt.Sprintf(`pay {"bill":%d}`, sent.Add(1))}) // the counts below show a loss
			}
		}
	})
	require.Eventually(t, func() bool { return len(w.called("pay")) > 1 }, patience, 10*time.Millisecond)
	erased := w.api(adminKey).do("DELETE "+annPath, "")
	close(stop)
	sender.Wait()
	require.Equal(t, http.StatusOK, erased.status, erased.Raw)
	var receipt forget.Receipt
	require.NoError(t, json.Unmarshal([]byte(erased.Raw), &receipt))

	// Each turn was either erased or served afresh, and none paid twice.
	requireOK(t, w.say("last"), "last")
	served := int(sent.Load()) - int(receipt.Records[bus.Input]) + 1
	require.Len(t, w.replies("ann"), served)
	require.Equal(t, served, w.lastCommit().Session.Turns)
	bills := map[string]bool{}
	for _, call := range w.called("pay") {
		require.False(t, bills[call.Body], call.Body)
		bills[call.Body] = true
	}
}

func TestAGatewayThatHeardNoAckDoesNotSendAnErasedTurnAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient, bare: true})
	sent := make(chan bool, 100)
	gateway := spawn(t, "gateway", w.faultyLink("PUB chat.in.", func([]byte, bool) bool {
		sent <- true
		return false
	}), "--http", server.AnyPort)
	answer := w.apiAt(gateway.site(t)).open(postTurn, `{"text": "hello", "stream": true}`) //nolint:bodyclose // open does
	await(t, sent)
	w.forget("ann")
	body, err := io.ReadAll(answer.Body)
	require.NoError(t, err)
	require.Contains(t, string(body), `"code":"forgotten"`)
}

func TestForgetSaysWhatItCouldNotDo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{traces: true, agent: echoAgent, model: obedient})
	w.say("quokka")
	require.Equal(t, "1", w.sql("SELECT count() FROM turns"))
	for args, cause := range map[[2]string]string{{"*", "ann"}: "cannot name an agent", {"bot", ""}: "empty", {"bot", "ann"}: "not from ClickHouse"} {
		got := command(t, []string{"SKILLBUS_NATS_URL=" + w.Config.NATSURL}, "", "forget", args[0], args[1], "--data", t.TempDir())
		require.Equal(t, 1, got.status)
		require.Contains(t, got.stderr, cause)
	}
	require.Contains(t, w.run("forget", "bot", "*"), "nothing was stored")
	require.EqualValues(t, 1, w.forget("ann").Rows["turn_rows"])
	require.Empty(t, w.holding("quokka"))
}

// Such a commit may come from a worker that wrote late and died, or from a process's cache.
func TestACommitFromBeforeAnErasureGivesTheUserNoPast(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	w.say("quokka")
	old := w.records(bus.Turns, "turn.done.bot.ann")[0]
	w.forget("ann")
	maps.DeleteFunc(old.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Nats-") })
	_, err := w.Bus.Append(t.Context(), &nats.Msg{Subject: old.Subject, Header: old.Header, Data: old.Data}, 0)
	require.NoError(t, err)
	requireOK(t, w.say("back"), "back")
	require.NotContains(t, w.lastAsked().Text(), "quokka")
	require.Len(t, w.replies("ann"), 1)
}
