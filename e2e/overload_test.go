package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/model/modeltest"
	"skillbus/pkg/events"
)

// crowd sends one turn for each of many users, and returns the way to wait for their replies.
func (w *world) crowd(users int, text string) (wait func() []events.Reply) {
	replies := make([]<-chan events.Reply, users)
	for i := range replies {
		replies[i] = w.send(fmt.Sprint("user", i), text)
	}
	return func() (all []events.Reply) {
		for _, reply := range replies {
			all = append(all, await(w, reply))
		}
		return all
	}
}

func (w *world) stored(stream string) int {
	w.Helper()
	info, err := w.Bus.JS.Stream(w.Context(), stream)
	require.NoError(w, err)
	return int(info.CachedInfo().State.Msgs)
}

func TestAFlooderIsRefusedPastTheBacklogAndHoldsUpNobody(t *testing.T) {
	t.Parallel()
	const limit, flood = 20, 100
	stuck := newBarrier(t)
	w := newWorld(t, setup{agent: echoAgent, env: []string{fmt.Sprint("SKILLBUS_MAX_BACKLOG=", limit)}, model: func(r *modeltest.Request) modeltest.Answer {
		if r.Said() == "flood 0" {
			stuck.pass()
		}
		return obedient(r)
	}})
	id := func(i int) string { return fmt.Sprint("flood ", i) }
	for i := range flood {
		_, err := w.client.Send(t.Context(), "bot", "mallory", events.Turn{ID: id(i), Text: id(i)})
		require.NoError(t, err)
	}
	await(t, stuck.reached)
	for _, reply := range w.crowd(5, "hello")() {
		requireOK(t, reply, "hello")
	}
	stuck.open()

	require.Eventually(t, func() bool { return w.stored(bus.Replies) == flood+5 }, patience, 10*time.Millisecond)
	for i, reply := range w.replies("mallory") {
		if require.Equal(t, id(i), reply.ID); i <= limit {
			requireOK(t, reply, id(i))
		} else {
			requireError(t, reply, events.CodeBacklog, "the limit is 20")
		}
	}
	require.Len(t, w.asked("execute"), 5+1+limit)
	// A refused turn is no part of the conversation, and can be sent again under its id.
	requireOK(t, w.ask("mallory", events.Turn{ID: id(50), Text: "once more"}), "once more")
	require.NotContains(t, w.lastAsked().Text(), id(flood-1))
}

func TestABurstOfHundredsIsServedInFull(t *testing.T) {
	t.Parallel()
	const burst = 300
	w := newWorld(t, setup{bare: true, agent: files{"chat": "direct: {reply: '{{ text }}'}"}})
	for i := range burst {
		_, err := w.client.Send(t.Context(), "bot", "ann", events.Turn{Text: fmt.Sprint(i)})
		require.NoError(t, err)
	}
	w.work("router", "assembler", "executor")
	require.Eventually(t, func() bool { return w.stored(bus.Replies) == burst }, patience, 10*time.Millisecond)
	for i, reply := range w.replies("ann") {
		require.Equal(t, fmt.Sprint(i), reply.Text)
	}
}

func TestAUserWhoIsAlwaysAheadButNeverFarIsNotRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient, env: []string{"SKILLBUS_MAX_BACKLOG=3"}})
	replies := w.send("ann", "1", "2", "3")
	for i := range 20 {
		requireOK(t, await(t, replies), "echo")
		_, err := w.client.Send(t.Context(), "bot", "ann", events.Turn{ID: fmt.Sprint("queued-more-", i), Text: "more"})
		require.NoError(t, err)
	}
}

func TestTurnsWaitOnDiskWhenTheModelIsTheLimit(t *testing.T) {
	t.Parallel()
	const active, users = 8, 60
	stuck := newBarrier(t)
	w := newWorld(t, setup{bare: true, agent: echoAgent, env: []string{"SKILLBUS_CONCURRENCY=2", fmt.Sprint("SKILLBUS_MAX_ACTIVE_USERS=", active)}, model: func(r *modeltest.Request) modeltest.Answer {
		stuck.pass()
		return obedient(r)
	}})
	w.work("router", "assembler")
	w.work("executor")
	wait := w.crowd(users, "hello")
	require.Eventually(t, func() bool { return len(w.asked("execute")) == 2 && w.stored(bus.Stages) == active }, patience, 10*time.Millisecond)
	// A turn is in STAGES twice while it is handed over.
	require.Never(t, func() bool { return w.stored(bus.Stages) > active+4 }, 200*time.Millisecond, 20*time.Millisecond)
	require.Equal(t, users, w.stored(bus.Input))
	stuck.open()
	for _, reply := range wait() {
		requireOK(t, reply, "hello")
	}
}

func TestModelConcurrencyIsCappedAcrossProcesses(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var now, most int
	callers, full := map[string]bool{}, newBarrier(t)
	w := newWorld(t, setup{bare: true, env: []string{"SKILLBUS_CONCURRENCY=4"}, agent: files{"agent.yaml": "caps: {model_concurrency: 3}", "chat": ""}, model: func(r *modeltest.Request) modeltest.Answer {
		mu.Lock()
		now++
		most, callers[r.Header.Get("Authorization")] = max(most, now), true
		mu.Unlock()
		full.pass()
		mu.Lock()
		defer mu.Unlock()
		now--
		return obedient(r)
	}})
	w.work("router", "assembler")
	for _, key := range []string{"OPENAI_API_KEY=first", "OPENAI_API_KEY=second"} {
		await(t, spawn(t, "executor", slices.Concat(w.environ, []string{key})).ready)
	}
	wait := w.crowd(30, "hello")
	require.Eventually(t, func() bool { return len(w.asked("execute")) >= 3 }, patience, 10*time.Millisecond)
	require.Never(t, func() bool { return len(w.asked("execute")) > 3 }, 300*time.Millisecond, 20*time.Millisecond)
	full.open()
	for _, reply := range wait() {
		requireOK(t, reply, "hello")
	}
	require.Equal(t, 3, most)
	require.Len(t, callers, 2)
}

func TestADeadWorkersPlaceAtTheModelComesBack(t *testing.T) {
	t.Parallel()
	stuck := newBarrier(t)
	var calls atomic.Int64
	w := newWorld(t, setup{bare: true, env: []string{"SKILLBUS_ACK_WAIT=1s"}, agent: files{"agent.yaml": "caps: {model_concurrency: 1}", "chat": ""}, model: func(r *modeltest.Request) modeltest.Answer {
		if calls.Add(1) == 1 {
			stuck.pass()
		}
		return obedient(r)
	}})
	stop := w.work("router", "assembler")
	victim := spawn(t, "executor", w.environ)
	replies := w.send("ann", "hello")
	await(t, stuck.reached)
	require.NoError(t, victim.Process.Signal(syscall.SIGKILL))
	stopToo := w.work("executor")
	requireOK(t, await(t, replies), "hello")

	// The places are in the broker's memory, and are made again after it restarts.
	stop()
	stopToo()
	w.bare = false
	w.restart()
	requireOK(t, w.say("again"), "again")
}

func TestSpendingIsCappedAcrossWorkers(t *testing.T) {
	t.Parallel()
	// Each answer has two tokens, and so costs 1.
	noon := fmt.Sprintf("timezone: Etc/GMT%+d\n", time.Now().UTC().Hour()-12) // no day ends during the test
	capped := func(settings string) files {
		return files{"agent.yaml": noon + "prices: {main: {output: 500000}}\n" + settings, "chat": ""}
	}
	w := newWorld(t, setup{bare: true, agent: capped("caps: {daily_spend: 5, model_concurrency: 1}"), model: script(modeltest.Say("fine."))})
	w.work("router", "assembler", "executor")
	w.work("executor")
	replies := w.crowd(12, "hello")()
	refused := slices.DeleteFunc(replies, func(reply events.Reply) bool { return reply.Status == events.StatusOK })
	require.Len(t, refused, 7)
	requireError(t, refused[0], events.CodeSpendingCap, "has spent 5 today")
	require.Len(t, w.asked("execute"), 5)

	w.publish(capped("caps: {daily_spend: 6}\nmodels: {fallback: spare}"))
	requireError(t, w.say("hello"), events.CodeSpendingCap, `"spare" has no price`)
	w.publish(capped("caps: {daily_spend: 6}"))
	requireOK(t, w.say("hello"), "fine")
	requireError(t, w.say("hello"), events.CodeSpendingCap, "has spent 6 today")

	for settings, cause := range map[string]string{"daily_spend: 5": "price", "daily_spend: 0": "more than 0", "model_concurrency: 0": "1 or more", "model_concurrency: 20000": "at most"} {
		got := command(t, nil, "", "lint", writeFolder(t, files{"agent.yaml": "caps: {" + settings + "}", "chat": ""}))
		require.Contains(t, got.stdout+got.stderr, cause)
		require.Equal(t, 1, got.status)
	}
}

func TestManyFailuresAtOnceOpenABreakerInAFewWrites(t *testing.T) {
	t.Parallel()
	const users = 100
	together := newBarrier(t)
	w := newWorld(t, setup{model: obedient, agent: files{"look": lookups + "limits: {retries: 0, breaker_pause: 1h}"}})
	w.tools.HandleFunc("/main", func(response http.ResponseWriter, _ *http.Request) {
		together.pass()
		response.WriteHeader(http.StatusInternalServerError)
	})
	wait := w.crowd(users, "main {}")
	require.Eventually(t, func() bool { return len(w.called("main")) == users }, patience, 10*time.Millisecond)
	together.open()
	wait()
	require.Eventually(t, func() bool { return strings.Contains(w.say("main {}").Error.Message, "paused") }, patience, time.Millisecond)
	breakers, err := w.Bus.JS.Stream(t.Context(), "KV_"+bus.Breakers)
	require.NoError(t, err)
	require.LessOrEqual(t, breakers.CachedInfo().State.LastSeq, uint64(5))
}
