package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/model/modeltest"
	"skillbus/pkg/events"
)

const lookups = `
failure_reply: Please call us on 400-100.
tools:
  - {name: main, http: {method: GET, url: "${TOOLS}/main"}, source: main, parameters: {type: object, properties: {id: {type: integer}}}}
  - {name: spare, http: {method: GET, url: "${TOOLS}/spare"}, source: spare}
`

func TestThreeLevelsOfFailure(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"look": lookups}, model: obedient})
	var failures atomic.Int64
	w.tools.HandleFunc("/main", func(response http.ResponseWriter, _ *http.Request) {
		if failures.Add(-1) >= 0 {
			response.WriteHeader(http.StatusServiceUnavailable)
		}
		fmt.Fprint(response, "from main")
	})
	w.tool("spare", http.StatusOK, "from spare")

	failures.Store(3)
	requireOK(t, w.say("main {}"), "from main")
	require.Equal(t, 4, w.lastCommit().Calls[0].Attempts)

	failures.Store(100)
	requireOK(t, w.say("main {}\nspare {}"), "from spare")

	reply := w.say("main {}")
	requireError(t, reply, events.CodeToolFailed, "503")
	require.Equal(t, "Please call us on 400-100.", reply.Text, "the model's own answer, made without the result, is not sent")

	reply = w.say(`main {"id":1}` + "\n" + `main {"id":2}`)
	require.Equal(t, events.StatusHandoff, reply.Status)
	require.Contains(t, w.lastCommit().Handoff, "2 calls failed in a row")
}

func TestAWriteWithNoKnownOutcomeHandsOffAtOnce(t *testing.T) {
	t.Parallel()
	for name, handler := range map[string]http.HandlerFunc{
		"5xx":      func(response http.ResponseWriter, _ *http.Request) { response.WriteHeader(http.StatusBadGateway) },
		"time-out": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"cut":      func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"redirect": func(response http.ResponseWriter, r *http.Request) {
			http.Redirect(response, r, "/pay", http.StatusTemporaryRedirect)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{agent: payingWithin("4s"), model: script(modeltest.Use("pay", "{}"))})
			w.tools.Handle("/pay", handler)
			reply := w.say("pay it")
			require.Equal(t, events.StatusHandoff, reply.Status)
			require.Contains(t, reply.Text, "don't repeat")
			require.Len(t, w.asked("execute"), 1)
			require.Equal(t, events.StatusHandoff, w.say("pay it again").Status)
			require.Len(t, w.called("pay"), 1)
		})
	}
}

func TestAnIdempotentCallIsRetriedWithOneKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: obedient, agent: files{"save": `tools: [{name: save, effect: idempotent, http: {url: "${TOOLS}/save"}}]`}})
	w.tools.HandleFunc("/save", func(response http.ResponseWriter, _ *http.Request) {
		if len(w.called("save")) == 1 {
			response.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprint(response, "saved")
	})
	requireOK(t, w.say("save {}"), "saved")
	requireOK(t, w.say("save {}"), "saved")
	key := func(i int) string { return w.called("save")[i].Header.Get("Idempotency-Key") }
	require.Equal(t, key(0), key(1))
	require.NotEqual(t, key(1), key(2))
}

func TestAFailureAfterAWriteDoesNotInviteARepeat(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: payingAgent, model: script(modeltest.Use("pay", "{}"), modeltest.Fail(http.StatusBadRequest, "nope"))})
	w.tool("pay", http.StatusOK, "paid")
	reply := w.say("pay it")
	requireError(t, reply, events.CodeModelFailed, "nope")
	require.Contains(t, reply.Text, "no need to repeat")
}

func TestFailurePolicies(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: obedient, agent: files{"look": lookups + `
on_failure:
  - {tool: main, error: not_found, reply: {en: No such order., zh: 没有这个订单。}}
  - {error: refused, handoff: true}
`}})
	w.tool("main", http.StatusNotFound, "")
	w.tool("spare", http.StatusForbidden, "")
	requireOK(t, w.say("查一下我的订单\nmain {}"), "没有这个订单。")
	require.Equal(t, events.StatusHandoff, w.say("spare {}").Status)
}

func TestABreakerIsSharedAndItsCacheIsNot(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{bare: true, model: obedient, agent: files{"look": lookups + "limits: {retries: 0, breaker_failures: 2, breaker_pause: 1h}"}})
	var down atomic.Bool
	w.tools.HandleFunc("/main", func(response http.ResponseWriter, r *http.Request) {
		if down.Load() {
			response.WriteHeader(http.StatusInternalServerError)
		}
		fmt.Fprintf(response, "orders of %s", r.Header.Get("Skillbus-User"))
	})
	w.tool("spare", http.StatusOK, "from spare")
	w.work("router", "assembler")
	stop := w.work("executor")
	requireOK(t, w.say("main {}"), "orders of ann")
	down.Store(true)
	for range 2 {
		requireError(t, w.ask("bob", events.Turn{Text: "main {}"}), events.CodeToolFailed, "500")
	}
	requireOK(t, w.say("main {}"), "orders of ann")
	require.True(t, w.lastCommit().Calls[0].Cached)
	requireError(t, w.ask("bob", events.Turn{Text: "main {}"}), events.CodeToolFailed, "try later")

	stop()
	w.work("executor")
	requireError(t, w.ask("bob", events.Turn{Text: "main {}"}), events.CodeToolFailed, "try later")
	requireOK(t, w.say("spare {}"), "from spare")
	require.Len(t, w.called("main"), 3)

	// After its pause, one call is let through, and closes the breaker.
	w.publish(files{"look": strings.ReplaceAll(lookups, "source: main", "source: quick") + "limits: {retries: 0, breaker_failures: 1, breaker_pause: 1ms}"})
	requireError(t, w.say("main {}"), events.CodeToolFailed, "500")
	down.Store(false)
	require.Eventually(t, func() bool { return w.ask("bob", events.Turn{Text: "main {}"}).Status == events.StatusOK }, patience, time.Millisecond)
}

func TestLimitsOnCalls(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"look": lookups}, model: func(r *modeltest.Request) modeltest.Answer {
		if r.Said() == "loop" {
			return modeltest.Use("main", fmt.Sprintf(`{"id":%d}`, r.Step()))
		}
		return obedient(r)
	}})
	w.tool("main", http.StatusOK, "found")
	requireError(t, w.say("loop"), events.CodeCallLimit, "limits.calls")
	require.Len(t, w.called("main"), 8)

	requireOK(t, w.say(`main {"id":1}`+"\n"+`main {"id":2}`+"\n"+`main {"id":"1"}`), "just made this very call")
	require.Len(t, w.called("main"), 10)
	requireOK(t, w.say(`main {"id":1} & main {"id":2} & main {"id":3} & main {"id":4} & main {"id":1}`), "found")
	require.Len(t, w.called("main"), 15)
}

func TestOutputIsCheckedAndRegeneratedOnce(t *testing.T) {
	t.Parallel()
	var answers []string
	w := newWorld(t, setup{agent: files{"rate": "output: {type: object, properties: {stars: {type: integer}}, required: [stars]}"}, model: func(*modeltest.Request) modeltest.Answer {
		next := answers[0]
		answers = answers[1:]
		return modeltest.Say(next)
	}})
	answers = []string{"five", "```json\n{\"stars\":5}\n```"}
	require.JSONEq(t, `{"stars":5}`, w.say("rate it").Text)
	answers = []string{"five", `{"stars":"five"}`}
	requireError(t, w.say("rate it"), events.CodeInvalidOutput, "stars")
}

func TestSelfChecks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"advise": "checks: [It promises no date.]"}, model: func(r *modeltest.Request) modeltest.Answer {
		switch {
		case r.Purpose() == "check" && strings.Contains(r.Said(), "Answer: Monday"):
			return modeltest.Say(`{"problems":["it promises a date"]}`)
		case r.Purpose() == "check":
			return modeltest.Say(`{"problems":[]}`)
		case strings.Contains(r.Said(), "it promises a date") && !strings.Contains(r.Text(), "insist"):
			return modeltest.Say("Soon.")
		}
		return modeltest.Say("Monday.")
	}})
	requireOK(t, w.say("when?"), "Soon.")
	requireError(t, w.say("I insist"), events.CodeInvalidOutput, "promises a date")
	require.Len(t, w.asked("check"), 4)
}

func TestATurnHasATimeLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"slow": "limits: {turn: 200ms}"}, model: script(modeltest.Answer{Raw: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }})})
	requireError(t, w.say("hello"), events.CodeTimeout, "200ms")
}
