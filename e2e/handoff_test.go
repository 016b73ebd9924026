package e2e

import (
	"io"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

const annDesk = annPath + "/sessions/default/desk"

var refunds = files{
	"agent.yaml": `webhook: {url: "${TOOLS}/hook", secret: "${TOOLS}"}`,
	"refunds": `
state: {order_id: {pattern: '\b\d{4}\b'}}
tools: [{name: refund, description: Refund., parameters: {type: object, properties: {order_id: {type: string}}}, http: {method: POST, url: "${TOOLS}/refund"}}]`,
}

func TestAPersonSettlesAnUnknownRefundAndHandsBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: refunds, model: obedient})
	w.tool("refund", http.StatusBadGateway, "")
	verifier, err := standardwebhooks.NewWebhookRaw([]byte(w.Config.Environment["TOOLS"]))
	require.NoError(t, err)
	notices, posts := make(chan gjson.Result, 16), atomic.Int32{}
	w.tools.HandleFunc("/hook", func(response http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if assert.NoError(t, verifier.Verify(body, r.Header)); posts.Add(1) <= 2 {
			response.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		notices <- gjson.ParseBytes(body)
	})

	require.Equal(t, events.StatusHandoff, w.say(`refund {"order_id": "1001"}`).Status)
	opened := await(t, notices)
	require.Equal(t, []string{"handoff.opened", "ann", "1"}, []string{opened.Get("type").Str, opened.Get("data.user").Str, opened.Get("data.unknown").Raw})

	w.restart()
	admin := w.api(adminKey)
	customer := admin.stream("GET "+annPath+"/replies?session=default", "")
	customer.next("open")
	asked := len(w.asked("execute"))
	require.Equal(t, events.StatusHandoff, w.say("还在吗？").Status)
	require.Len(t, w.asked("execute"), asked, "the bot stays out of it")
	customer.next("reply")
	requireOK(t, w.ask("ann", events.Turn{Session: "other", Text: "hi"}), "echo")

	inbox := admin.ok("GET /v1/cases", "").Get("cases")
	require.JSONEq(t, `["还在吗？"]`, inbox.Get("#.text").Raw)
	require.Contains(t, inbox.Get("0.reason").Str, "refund")
	require.Empty(t, admin.ok("GET /v1/cases?agent=other", "").Get("cases").Array())
	desk := admin.ok("GET "+annDesk, "")
	require.Len(t, desk.Get("turns").Array(), 2)
	require.Contains(t, desk.Get("state").Raw, "1001")
	key := desk.Get("unknown.0.key").Raw

	admin.refused("POST "+annDesk, `{"hand_back": true, "text": "never sent"}`, http.StatusConflict, "settle the call")
	admin.refused("POST "+annDesk, `{"settle": [{"key": `+key+`}]}`, http.StatusConflict, `"done"`)
	admin.refused("POST "+annDesk, `{"settle": [{"key": "x", "done": true}]}`, http.StatusConflict, `"x"`)
	admin.refused("POST "+annDesk, `{"settle": [{"key": `+key+`, "done": true}, {"key": "x", "done": true}]}`, http.StatusConflict, `"x"`)
	require.Empty(t, w.lastCommit().Calls, "the traces must not count a refund that a refused action called done")
	admin.refused("POST "+annDesk, `{}`, http.StatusBadRequest, "at least one")
	admin.ok("POST "+annDesk, `{"operator": "desk-1", "text": "I am checking with the bank."}`)
	message, _ := customer.next("reply")
	require.Equal(t, []string{"I am checking with the bank.", "desk-1"}, []string{message.Get("text").Str, message.Get("operator").Str})
	for range 2 {
		admin.ok("POST "+annDesk, `{"id": "close", "settle": [{"key": `+key+`, "done": true}], "hand_back": true}`)
	}
	require.Empty(t, admin.ok("GET /v1/cases", "").Get("cases").Array())
	for await(t, notices).Get("type").Str != "handoff.closed" { //nolint:revive // the loop only waits
	}

	requireOK(t, w.say("thanks"), "echo: thanks")
	message, _ = customer.next("reply")
	require.Equal(t, "echo: thanks", message.Get("text").Str, "actions with no text are not sent to the customer")
	require.Contains(t, w.lastAsked().Text(), "I am checking with the bank.")
	require.Contains(t, w.lastAsked().Text(), "was carried out")
	require.Len(t, admin.ok("GET "+annPath+"/sessions/default", "").Get("turns").Array(), 4)
	require.Len(t, w.called("refund"), 1)
}

func TestOnlyAnOperatorCanTakeOver(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	admin := w.api(adminKey)
	admin.refused("GET "+annDesk, "", http.StatusNotFound, "no session")
	requireOK(t, w.say("hi"), "echo")
	admin.refused("POST "+annDesk, `{"text": "hello"}`, http.StatusConflict, "take it over first")
	admin.ok("POST "+annDesk, `{"take_over": true}`)
	require.Equal(t, events.StatusHandoff, w.say("hi").Status)

	// A client that marks its turn as an operator's is refused, and the case stays open.
	forged, err := w.Bus.Pack(t.Context(), events.InSubject("bot", "ann"), events.DeskAction{HandBack: true})
	require.NoError(t, err)
	forged.Header.Set("Skillbus-Desk", "guess")
	_, err = w.Bus.JS.PublishMsg(t.Context(), forged)
	require.NoError(t, err)
	require.Equal(t, events.StatusHandoff, w.say("hi").Status)
	requireError(t, w.replies("ann")[2], events.CodeInvalidTurn, "no operator's action")
	require.Eventually(t, func() bool { return len(w.records(bus.Hooks, "hook.>")) == 0 }, patience, 20*time.Millisecond, "with no webhook, notices do not pile up")
}
