package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

func TestArgumentsAreTidiedDefaultedAndChecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: obedient, agent: files{"book": `
tools:
  - name: book
    http: {url: "${TOOLS}/book"}
    parameters:
      type: object
      required: [order]
      properties:
        order: {type: string, pattern: '^\d+$'}
        amount: {type: number, maximum: 5000}
        day: {type: string, format: date}
        speed: {type: string, enum: [slow, fast], default: slow}
`}})
	w.tool("book", http.StatusOK, "booked")
	const zone = "Pacific/Kiritimati"
	requireOK(t, w.ask("李 雷", events.Turn{Text: `book {"order":" １００１ ","amount":"1,200.50","day":"今天"}`, Metadata: map[string]any{"timezone": zone}}), "booked")
	location, err := time.LoadLocation(zone)
	require.NoError(t, err)
	call := w.called("book")[0]
	require.JSONEq(t, fmt.Sprintf(`{"order":"1001","amount":1200.50,"speed":"slow","day":%q}`, w.commits("李 雷")[0].Received.In(location).Format(time.DateOnly)), call.Body)
	require.Equal(t, "%E6%9D%8E%20%E9%9B%B7", call.Header.Get("Skillbus-User"))
	require.NotEmpty(t, call.Header.Get("Idempotency-Key"))

	for arguments, reason := range map[string]string{
		`{}`: "order", `{"order":"abc"}`: "pattern", `{"order":"1","amount":9000}`: "5000", `{"order":"1","admin":true}`: `"admin"`, `{"order":`: "not valid JSON",
	} {
		requireOK(t, w.say("book "+arguments), reason)
	}
	requireOK(t, w.say("steal {}"), `no tool named "steal"`)
	require.Len(t, w.called("book"), 1, "a bad call never reaches the tool")
}

func TestArgumentsCannotChangeTheAddress(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: obedient, agent: files{"look": `
tools:
  - name: get
    http: {method: GET, url: "${TOOLS}/orders/{id}?scope=own"}
    parameters: {type: object, properties: {id: {type: string}, note: {type: string}, scope: {type: string}}}
`}})
	w.tool("orders/", http.StatusOK, "found")
	requireOK(t, w.say(`get {"id":"a/b?c#d@e","note":"x&scope=all\r\nX-Admin: 1","scope":"all"}`), "found")
	require.Equal(t, "scope=own&note=x%26scope%3Dall%0D%0AX-Admin%3A+1", w.called("orders/a%2Fb%3Fc%23d@e")[0].Query)
	for _, id := range []string{"..", "../admin", "", `..\\admin`} {
		requireOK(t, w.say(`get {"id":"`+id+`"}`), "cannot be part of the address")
	}
	require.Len(t, w.ledger, 1)
}

func TestBoundArgumentsAreHiddenAndCannotBeSet(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: obedient, agent: files{"bank": `
state:
  account: {from: {login: result.account}}
tools:
  - {name: login, http: {method: GET, url: "${TOOLS}/login"}}
  - name: balance
    http: {url: "${TOOLS}/balance"}
    effect: read
    parameters: {type: object, properties: {owner: {type: string}, account: {type: string}}, required: [owner, account]}
    bind: {owner: "{{ user }}", account: "{{ state.account }}"}
`}})
	w.tool("login", http.StatusOK, `{"account":"A-1"}`)
	w.tool("balance", http.StatusOK, "12 yuan")
	requireOK(t, w.say(`balance {"account":"A-2"}`), "until account is known")
	require.NotContains(t, string(w.lastAsked().Tools[1].Function.Parameters), "owner")
	requireOK(t, w.say("login {}\n"+`balance {"owner":"bob","account":"A-2"}`), "12 yuan")
	require.JSONEq(t, `{"owner":"ann","account":"A-1"}`, w.called("balance")[0].Body)
}

func TestGroundedArgumentsAndPreconditions(t *testing.T) {
	t.Parallel()
	var next string
	w := newWorld(t, setup{agent: files{"tickets": `
tools:
  - name: check
    http: {method: GET, url: "${TOOLS}/check"}
    parameters: &order {type: object, properties: {order: {type: string}}}
    grounded: [order]
  - name: ticket
    http: {url: "${TOOLS}/ticket"}
    parameters: *order
    preconditions: [{after: check, same: [order], if: result.delivered}]
`}, model: func(r *modeltest.Request) modeltest.Answer {
		// The orders come from the test, since the customer's own text would ground them.
		r.Messages[len(r.Messages)-1-2*r.Step()].Content = next
		return obedient(r)
	}})
	w.tools.HandleFunc("/check", func(response http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(response, `{"delivered":%t,"related":"2002"}`, r.FormValue("order") == "1001")
	})
	w.tool("ticket", http.StatusOK, "opened")
	for _, step := range [][3]string{
		{"my order is 1001", `ticket {"order":"1001"}`, "first check must succeed"},
		{"go on", `check {"order":"100"}`, "neither from the customer nor from a tool"},
		{"go on", `check {"order":"100"}`, "neither from the customer nor from a tool"}, // its own words are no source
		{"go on", `check {"order":"1001"}`, `"delivered":true`},
		{"go on", `check {"order":"2002"}`, `"delivered":false`},
		{"go on", `ticket {"order":"2002"}`, "first check must succeed"},
		{"go on", `ticket {"order":"1001"}`, "opened"},
	} {
		next = step[1]
		requireOK(t, w.say(step[0]), step[2])
	}
	require.Len(t, w.called("ticket"), 1)
}

func TestResultsAreRefinedOutlinedAndLoadable(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: obedient, agent: files{
		"skills/data/references/terms.md": "Returns take 14 days.",
		"skills/other/references/own.md":  "Another skill's notes.",
		"other":                           "layer: base",
		"data": `
tools:
  - {name: short, http: {method: GET, url: "${TOOLS}/short"}, keep: [id, items.name]}
  - {name: long, http: {method: GET, url: "${TOOLS}/long"}}
`}})
	w.tool("short", http.StatusOK, `{"id":7,"margin":0.4,"items":[{"name":"kettle","cost":3}]}`)
	var rows []string
	for i := range 2000 {
		rows = append(rows, fmt.Sprintf(`{"sku":"S-%d","stock":%d}`, i, i*3))
	}
	w.tool("long", http.StatusOK, `{"total":2000,"rows":[`+strings.Join(rows, ",")+`]}`)

	refined := w.say("short {}").Text
	require.Contains(t, refined, "kettle")
	require.NotRegexp(t, "margin|cost", refined)
	outline := w.say("long {}").Text
	require.Contains(t, outline, "rows: list of 2000, each like {sku: string, stock: number}")
	require.NotContains(t, outline, "S-1500")
	requireOK(t, w.say(`recall {"query":"result `+w.lastCommit().Calls[0].Key+` rows.1500"}`), `"stock":4500`)

	requireOK(t, w.say(`read_reference {"path":"references/terms.md"}`), "14 days")
	for _, path := range []string{"../other/references/own.md", "/etc/passwd", "skill.yaml", "../../agent.yaml"} {
		requireOK(t, w.say(`read_reference {"path":"`+path+`"}`), "not one of this skill's references")
	}
}

var scriptAgent = files{
	"skills/sh/scripts/run.sh": "#!/bin/sh\r\n" + `case $1 in
  echo) printf '{"got":%s,"argument":"%s","user":"%s","leak":"%s"}' "$(cat)" "$2" "$SKILLBUS_USER" "$SKILLBUS_ADMIN_KEY$TOOLS" ;;
  refuse) echo "no such order"; exit 65 ;;
  hang) sleep 60 ;;
  flood) yes ;;
esac`,
	"sh": `
limits: {retries: 0, failures: 0}
tools:
  - {name: echo, command: [scripts/run.sh, echo, "$HOME; ls"], effect: read, parameters: {type: object, properties: {text: {type: string}}}}
  - {name: refuse, command: [scripts/run.sh, refuse]}
  - {name: hang, command: [scripts/run.sh, hang], effect: read, timeout: 200ms}
  - {name: flood, command: [scripts/run.sh, flood], effect: read}
`,
}

func TestCommandTools(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: obedient, agent: scriptAgent, env: []string{"SKILLBUS_ALLOW_COMMANDS=true"}})
	w.say(`echo {"text":"$(id) 你好"}`)
	require.JSONEq(t, `{"got":{"text":"$(id) 你好"},"argument":"$HOME; ls","user":"ann","leak":""}`, string(w.lastCommit().Calls[0].Result))
	requireOK(t, w.say("refuse {}"), "no such order")
	requireError(t, w.say("hang {}"), events.CodeToolFailed, "no answer within 200ms")
	requireError(t, w.say("flood {}"), events.CodeToolFailed, "over the limit")

	closed := newWorld(t, setup{model: obedient, agent: scriptAgent})
	requireError(t, closed.say("echo {}"), events.CodeToolFailed, "SKILLBUS_ALLOW_COMMANDS")
}

func newMCPServer() *mcp.Server {
	type sum struct {
		A int `json:"a"`
		B int `json:"b"`
	}
	type total struct {
		Total int `json:"total"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "sums", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "add", Description: "Add two numbers."}, func(_ context.Context, _ *mcp.CallToolRequest, in sum) (*mcp.CallToolResult, total, error) {
		if in.A < 0 {
			return nil, total{}, errors.New("only counts can be added")
		}
		return nil, total{in.A + in.B}, nil
	})
	return server
}

func TestMCPTools(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	for name, transport := range map[string]string{
		"http":  `mcp: {url: "${TOOLS}/mcp", tool: add}`,
		"stdio": fmt.Sprintf(`mcp: {command: [env, %s=mcp, %q], tool: add}`, programVariable, self),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, setup{model: obedient, env: []string{"SKILLBUS_ALLOW_COMMANDS=true"}, agent: files{"sums": "tools: [{name: plus, timeout: 1m, " + transport + "}]"}})
			server := newMCPServer()
			w.tools.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
			requireOK(t, w.say(`plus {"a":"2","b":3}`), `"total":5`)
			require.Equal(t, "Add two numbers.", w.lastAsked().Tools[0].Function.Description)
			requireOK(t, w.say(`plus {"a":2}`), "Not run")
			requireOK(t, w.say(`plus {"a":-2,"b":3}`), "only counts")
		})
	}
}

func TestSecretsAreStoredNowhere(t *testing.T) {
	t.Parallel()
	const secret, modelKey = "tool-secret-4711", "model-secret-0815"
	w := newWorld(t, setup{traces: true, env: []string{"TOKEN=" + secret, "OPENAI_API_KEY=" + modelKey}, model: func(r *modeltest.Request) modeltest.Answer {
		if r.Said() == "fail" {
			return modeltest.Fail(http.StatusUnauthorized, "bad key "+r.Header.Get("Authorization"))
		}
		return obedient(r)
	}})
	tree := files{"api": `
limits: {retries: 0}
tools:
  - {name: mirror, http: {method: GET, url: "${TOOLS}/mirror?key=${TOKEN}", headers: {Authorization: "Bearer ${TOKEN}"}}}
  - {name: broken, http: {method: GET, url: "${TOOLS}/broken?key=${TOKEN}"}}
`}.fs()
	tree["agent.yaml"].Data = []byte("env: [TOOLS, TOKEN]")
	folder, err := skill.ReadFS("bot", tree)
	require.NoError(t, err)
	w.publishFolder(folder)
	w.tools.HandleFunc("/mirror", func(response http.ResponseWriter, r *http.Request) { _ = json.NewEncoder(response).Encode(r.Header) })
	w.tools.HandleFunc("/broken", func(response http.ResponseWriter, r *http.Request) {
		http.Error(response, r.URL.String(), http.StatusBadGateway)
	})

	requireOK(t, w.say("mirror {}"), "Bearer ${TOKEN}")
	require.Equal(t, "Bearer "+secret, w.called("mirror")[0].Header.Get("Authorization"))
	requireError(t, w.say("broken {}"), events.CodeToolFailed, "502")
	requireError(t, w.say("fail"), events.CodeModelFailed, "401")

	seen := w.sql("SELECT * FROM turns") + w.sql("SELECT * FROM calls") + w.sql("SELECT * FROM model_calls") + w.sql("SELECT * FROM prefixes")
	for name := range w.Bus.JS.StreamNames(t.Context()).Name() {
		stream, err := w.Bus.JS.Stream(t.Context(), name)
		require.NoError(t, err)
		for sequence := range stream.CachedInfo().State.LastSeq {
			if message, err := stream.GetMsg(t.Context(), sequence+1); err == nil {
				seen += readable(message.Data)
			}
		}
	}
	require.Contains(t, readable(w.records(bus.Turns, "turn.done.>")[0].Data), "Bearer ${TOKEN}")
	for _, request := range w.asked("execute") {
		seen += string(request.Body)
	}
	require.Contains(t, seen, "${TOKEN}")
	require.False(t, strings.Contains(seen, secret) || strings.Contains(seen, modelKey))
}
