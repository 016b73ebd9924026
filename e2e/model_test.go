package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"skillbus/internal/model/modeltest"
	"skillbus/pkg/events"
)

// sse streams deltas, and ends with the reason "stop" whatever they held.
func sse(deltas ...string) modeltest.Answer {
	return modeltest.Answer{Raw: func(response http.ResponseWriter, _ *http.Request) {
		response.Header().Set("Content-Type", "text/event-stream")
		for _, delta := range deltas {
			fmt.Fprintf(response, "data: {\"choices\":[{\"delta\":%s}]}\r\n\r\n: keep-alive\n\n", delta)
		}
		fmt.Fprint(response, "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\ndata: [DONE]\n\n")
	}}
}

// stream says text, and returns the reply and all that the customer was shown on the way.
func (w *world) stream(text string) (reply events.Reply, everShown string) {
	w.Helper()
	shown := ""
	reply, err := w.client.Stream(w.deadline(), "bot", "ann", events.Turn{Text: text}, func(delta events.Delta) {
		if delta.Reset {
			shown = ""
		}
		shown, everShown = shown+delta.Text, everShown+delta.Text
	})
	require.NoError(w, err)
	require.Equal(w, reply.Text, shown)
	return reply, everShown
}

func TestProvidersOddStreams(t *testing.T) {
	t.Parallel()
	call := func(id, arguments string) string {
		return fmt.Sprintf(`{"tool_calls":[{"index":0,"id":%q,"function":{"name":"main","arguments":%q}}]}`, id, arguments)
	}
	for name, c := range map[string]struct {
		first   modeltest.Answer
		queries []string
	}{
		"text before the call":   {sse(`{"content":"Let me look."}`, call("a", `{"id"`), `{"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]}`), []string{"id=1"}},
		"every call has index 0": {sse(call("a", `{"id":1}`), call("b", `{"id":2}`)), []string{"id=1", "id=2"}},
		"calls without ids":      {sse(call("", `{"id":1}`), call("", `{"id":2}`)), []string{"id=1", "id=2"}},
		"cut-off arguments":      {sse(call("a", `{"id":`)), nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{agent: files{"look": lookups}, model: script(c.first, modeltest.Say("Done."))})
			w.tool("main", http.StatusOK, "found")
			reply, _ := w.stream("look")
			require.Equal(t, "Done.", reply.Text)
			var queries []string
			for _, call := range w.called("main") {
				queries = append(queries, call.Query)
			}
			require.Equal(t, c.queries, queries)
		})
	}
}

func TestToolMarkupNeverReachesTheCustomer(t *testing.T) {
	t.Parallel()
	markup := sse(`{"content":"Sure. <to"}`, `{"content":"ol_call>{\"name\":\"main\"}</tool_call>"}`)
	w := newWorld(t, setup{agent: files{"look": lookups}, model: func(r *modeltest.Request) modeltest.Answer {
		if strings.Contains(r.Said(), "markup") && !strings.Contains(r.Text(), "stubborn") {
			return modeltest.Say("In plain words.")
		}
		return markup
	}})
	reply, shown := w.stream("look")
	requireOK(t, reply, "In plain words.")
	require.NotContains(t, shown, "<")
	reply, shown = w.stream("stubborn")
	requireError(t, reply, events.CodeModelFailed, "tool call as text")
	require.NotContains(t, shown, "<")
}

func TestOpaqueFieldsComeBackAfterARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"refunds": refundTool}, model: script(sse(
		`{"reasoning_content":"They want "}`, `{"reasoning_content":"a refund."}`,
		`{"tool_calls":[{"index":0,"id":"a","function":{"name":"refund","arguments":"{}"},"extra_content":{"google":{"thought_signature":"c2ln"}}}]}`,
	), modeltest.Say("Done."))})
	w.tool("refund", http.StatusOK, "refunded")
	require.Equal(t, events.StatusNeedsConfirmation, w.say("refund me").Status)
	w.restart()
	requireOK(t, w.say("yes"), "Done.")
	sent := gjson.GetBytes(w.lastAsked().Body, `messages.#(tool_calls)`)
	require.Equal(t, "They want a refund.", sent.Get("reasoning_content").Str)
	require.Equal(t, "c2ln", sent.Get("tool_calls.0.extra_content.google.thought_signature").Str)
}

func TestRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	var refused time.Time
	w := newWorld(t, setup{agent: echoAgent, model: func(*modeltest.Request) modeltest.Answer {
		if !refused.IsZero() {
			return modeltest.Say(fmt.Sprint("waited: ", time.Since(refused) >= time.Second))
		}
		refused = time.Now()
		return modeltest.Answer{Raw: func(response http.ResponseWriter, _ *http.Request) {
			response.Header().Set("Retry-After", "1")
			response.WriteHeader(http.StatusTooManyRequests)
		}}
	}})
	requireOK(t, w.say("hello"), "waited: true")
}

func TestTheFallbackModelTakesOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"agent.yaml": "models: {fallback: spare}\nlimits: {retries: 1}", "chat": ""}, model: func(r *modeltest.Request) modeltest.Answer {
		if r.Model == "spare" {
			return modeltest.Say("From the spare.")
		}
		// A stream that breaks off is no answer.
		return modeltest.Answer{Raw: func(response http.ResponseWriter, _ *http.Request) {
			response.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(response, "data: {\"choices\":[{\"delta\":{\"content\":\"Half an\"}}]}\n\n")
		}}
	}})
	reply, _ := w.stream("hello")
	require.Equal(t, "From the spare.", reply.Text)
	require.Equal(t, "spare", w.lastCommit().ModelCalls[0].Model)
}

func TestAnOverflowShrinksThePrompt(t *testing.T) {
	t.Parallel()
	window := 1 << 20
	w := newWorld(t, setup{agent: echoAgent, model: func(r *modeltest.Request) modeltest.Answer {
		if len(r.Body) > window {
			return modeltest.Fail(http.StatusBadRequest, "This model's maximum context length is 4096 tokens")
		}
		return modeltest.Say("Noted.")
	}})
	for range 4 {
		w.say(strings.Repeat("a long story ", 60))
	}
	window = len(w.lastAsked().Body) / 2
	requireOK(t, w.say("in short?"), "Noted.")
	require.Equal(t, "in short?", w.lastAsked().Said())
	requireError(t, w.say(strings.Repeat("more ", 5000)), events.CodeModelFailed, "context")
}
