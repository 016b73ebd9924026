package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/internal/model/modeltest"
	"skillbus/pkg/events"
)

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestInputPastALimitIsRefusedAndTheUserGoesOn(t *testing.T) {
	t.Parallel()
	message := func(fields string) modeltest.Answer {
		return modeltest.Answer{Raw: func(response http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(response, `{"choices":[{"message":{%s}}]}`, fields)
		}}
	}
	answers := map[string]modeltest.Answer{
		"long":  modeltest.Say(strings.Repeat("x", 300<<10)),
		"deep":  message(`"content":"a","extra":` + nested(2_000_000)),
		"calls": message(`"tool_calls":[` + strings.Repeat(`{"id":"1","function":{"name":"f","arguments":"{}"}},`, 200) + `{}]`),
	}
	w := newWorld(t, setup{agent: files{"api": `
tools:
  - {name: deep, http: {method: GET, url: "${TOOLS}/deep"}}
  - {name: fine, http: {method: GET, url: "${TOOLS}/fine"}, parameters: {type: object, properties: {n: {type: integer}, list: {type: array}}}}
  - {name: long, http: {method: GET, url: "${TOOLS}/long"}}
`}, model: func(r *modeltest.Request) modeltest.Answer {
		if answer, ok := answers[r.Said()]; ok {
			return answer
		}
		return obedient(r)
	}})
	w.tool("deep", http.StatusOK, nested(9998))
	w.tool("fine", http.StatusOK, nested(100))
	w.tool("long", http.StatusOK, strings.Repeat("x", 1<<20+1))

	// Go decodes 10,000 levels, so these could be read at first, and not once a record was wrapped around them.
	requireError(t, w.plain("bot.ann", `{"text":"hi","metadata":{"a":`+nested(9998)+`}}`), events.CodeTooLarge, "100 levels")
	requireOK(t, w.plain("bot.ann", `{"text":"hi","metadata":{"a":`+nested(98)+`}}`), "hi")
	requireOK(t, w.say(`fine {"list":`+nested(9998)+`}`), "100 levels")
	requireError(t, w.say("deep {}"), events.CodeToolFailed, "100 levels")
	requireError(t, w.say("long {}"), events.CodeToolFailed, "1024 KiB")
	requireOK(t, w.say(`fine {"n":1e9999999}`), "400 digits")
	requireError(t, w.say("long"), events.CodeModelFailed, "256 KiB")
	requireError(t, w.say("deep"), events.CodeModelFailed, "100 levels")
	requireError(t, w.say("calls"), events.CodeModelFailed, "128 tool calls")
	requireError(t, w.plain("bot."+strings.Repeat("u", 257), `{"text":"hi"}`), events.CodeInvalidUser, "256")
	require.Empty(t, w.called("fine"))
	require.Equal(t, events.StatusOK, w.say("fine {}").Status)
}
