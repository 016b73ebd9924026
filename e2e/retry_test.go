package e2e

import (
	"encoding/json"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/mailbox"
	"skillbus/internal/model/modeltest"
	"skillbus/pkg/events"
)

// outageWorld has a model that answers only so many steps of each turn.
func outageWorld(t *testing.T) (*world, *atomic.Int64) {
	var steps atomic.Int64
	w := newWorld(t, setup{bare: true, agent: payingAgent, model: func(r *modeltest.Request) modeltest.Answer {
		if int64(r.Step()) >= steps.Load() {
			return modeltest.Fail(http.StatusBadRequest, "out of order")
		}
		return obedient(r)
	}})
	w.tool("pay", http.StatusOK, "paid")
	return w, &steps
}

func (w *world) failed(args ...string) (all []mailbox.Failed) {
	w.Helper()
	require.NoError(w, json.Unmarshal([]byte(w.run(append([]string{"failed", "bot", "--json"}, args...)...)), &all))
	return all
}

func TestFailedTurnsAreListedAndRetriedUnlessAWriteMayHaveRun(t *testing.T) {
	t.Parallel()
	w, steps := outageWorld(t)
	w.work("router", "assembler", "executor")
	for user, text := range map[string]string{"ann": `pay {"bill":1}`, "impatient": `pay {"bill":2}`, "agreeing": "yes"} {
		requireError(t, w.ask(user, events.Turn{ID: "first", Session: "web", Text: text}), events.CodeModelFailed, "out of order")
	}
	w.plain("bot.garbled", "{")
	steps.Store(1)
	requireError(t, w.ask("paid", events.Turn{Text: `pay {"bill":3}`}), events.CodeModelFailed, "out of order")
	steps.Store(9)
	requireOK(t, w.ask("impatient", events.Turn{Text: `pay {"bill":2}`}), "paid")

	require.Len(t, w.failed(), 5)
	require.Len(t, w.failed("--code", "bad_json"), 1)
	require.Empty(t, w.failed("--since", "2200-01-01"))
	for user, obstacle := range map[string]string{"impatient": "later turn", "agreeing": "only the customer", "garbled": "not a valid turn", "paid": "called pay"} {
		require.Contains(t, w.failed("--user", user)[0].Obstacle, obstacle)
	}
	require.Regexp(t, `"ann" +"first" +model_failed .* possible`, w.run("failed", "bot"))
	require.NotZero(t, command(t, w.environ, "", "retry", "bot").status, "retrying everything must be asked for")

	got := command(t, w.environ, "", "retry", "bot", "--all")
	require.Equal(t, 1, got.status)
	require.Contains(t, got.stdout, `"first" of "ann": queued as retry-`)
	require.Eventually(t, func() bool { return len(w.replies("ann")) == 2 }, patience, 10*time.Millisecond)
	reply := w.replies("ann")[1]
	requireOK(t, reply, "paid")
	require.Equal(t, "web", reply.Session)
	require.Contains(t, w.run("retry", "bot", "--user", "ann", "--turn", "first"), "already retried, as "+reply.ID)
	require.Len(t, w.called("pay"), 3)
}

func TestARetryIsJudgedAgainWhenItsTurnComes(t *testing.T) {
	t.Parallel()
	w, steps := outageWorld(t)
	stop := w.work("router", "assembler", "executor")
	w.ask("ann", events.Turn{Text: `pay {"bill":1}`})
	w.ask("bob", events.Turn{Text: `pay {"bill":2}`})
	stop()

	// Ann has asked again herself, which no commit shows yet, and the operator runs the command twice.
	w.send("ann", `pay {"bill":1}`)
	w.run("retry", "bot", "--all")
	w.run("retry", "bot", "--user", "bob")
	steps.Store(9)
	w.work("router", "assembler", "executor")
	require.Eventually(t, func() bool { return len(w.replies("ann"))+len(w.replies("bob")) == 6 }, patience, 10*time.Millisecond)
	requireError(t, w.replies("ann")[2], events.CodeRetryRefused, "later turn")
	requireOK(t, w.replies("bob")[2], "paid")
	require.Len(t, w.called("pay"), 2)
}
