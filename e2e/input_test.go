package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/require"

	"skillbus/internal/model/modeltest"
	"skillbus/internal/schema"
	"skillbus/pkg/events"
)

var echoAgent = files{"chat": ""}

// plain publishes bytes as a client with no library would, and checks the reply against the published schema.
func (w *world) plain(mailbox, data string) (reply events.Reply) {
	w.Helper()
	out, err := w.Bus.Conn.SubscribeSync("chat.out." + mailbox)
	require.NoError(w, err)
	ack, err := w.Bus.Conn.Request("chat.in."+mailbox, []byte(data), patience)
	require.NoError(w, err)
	require.Contains(w, string(ack.Data), `"stream":"INPUT"`)
	message, err := out.NextMsg(patience)
	require.NoError(w, err)
	value, err := schema.Decode(message.Data)
	require.NoError(w, err)
	require.NoError(w, schema.MustCompile(events.ReplySchema).Check(value))
	require.NoError(w, json.Unmarshal(message.Data, &reply))
	require.NoError(w, out.Unsubscribe())
	return reply
}

func TestBadInputGetsAnErrorAndTheNextTurnWorks(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	for _, c := range []struct {
		data  string
		code  events.Code
		cause string
	}{
		{`{"text": "hello`, events.CodeBadJSON, "not valid JSON"},
		{``, events.CodeBadJSON, "not valid JSON"},
		{"{\"text\": \"\xff\"}", events.CodeBadJSON, "UTF-8"},
		{`"hello"`, events.CodeInvalidTurn, "object"},
		{`{}`, events.CodeInvalidTurn, "text"},
		{`{"text": "  "}`, events.CodeInvalidTurn, "text"},
		{`{"text": 7}`, events.CodeInvalidTurn, "text"},
		{`{"text": "hi", "sesion": "a"}`, events.CodeInvalidTurn, "sesion"},
		{`{"Text": "hi"}`, events.CodeInvalidTurn, "Text"},
		{`{"text": "hi", "metadata": {"timezone": "Mars/Base"}}`, events.CodeInvalidTurn, "timezone"},
		{`{"text": "` + strings.Repeat("长", 30_000) + `"}`, events.CodeTooLarge, "65536"},
		{`{"text": "` + strings.Repeat("x", 4<<20) + `"}`, events.CodeTooLarge, "65536"},
		{`{"confirm": {"id": "c-1", "approve": true}}`, events.CodeNoConfirmation, "no such confirmation"},
	} {
		requireError(t, w.plain("bot.ann", c.data), c.code, c.cause)
		requireOK(t, w.plain("bot.ann", "\uFEFF"+`{"text": "next"}`+"\r\n"), "echo: next")
	}
	requireError(t, w.plain("nobody.ann", `{"text": "hi"}`), events.CodeUnknownAgent, `"nobody"`)
	requireError(t, w.plain("bot.a@b", `{"text": "hi"}`), events.CodeInvalidUser, "a%40b")
	require.Equal(t, "t-9", w.plain("bot.ann", `{"id": "t-9", "txet": "hi"}`).ID)
}

func TestDeadModel(t *testing.T) {
	t.Parallel()
	var dead atomic.Bool
	w := newWorld(t, setup{agent: files{"chat": "limits: {retries: 1}"}, model: func(r *modeltest.Request) modeltest.Answer {
		if dead.Load() {
			return modeltest.Answer{Raw: func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }}
		}
		return obedient(r)
	}})
	dead.Store(true)
	reply := w.say("你好")
	requireError(t, reply, events.CodeModelFailed, `the model "main" failed`)
	require.Contains(t, reply.Text, "请稍后再试")
	dead.Store(false)
	requireOK(t, w.say("again"), "echo: again")
}

func TestNoModelSaysSo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent})
	requireError(t, w.say("hello"), events.CodeNoModel, "OPENAI_BASE_URL")
}

func TestResentIDGetsItsFirstReply(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient, traces: true})
	first := w.ask("ann", events.Turn{ID: "1", Text: "first"})
	w.ask("ann", events.Turn{ID: "2", Text: "second"})
	require.Equal(t, first, w.ask("ann", events.Turn{ID: "1", Text: "first"}))
	require.Len(t, w.asked("execute"), 2)

	requireOK(t, w.ask("bob", events.Turn{ID: "1", Text: "bob's"}), "bob's")
	requireOK(t, w.ask("ann", events.Turn{ID: "1", Session: "phone", Text: "elsewhere"}), "elsewhere")
	require.Equal(t, "4", w.sql("SELECT count() FROM turns"))
}

func TestMessageIDsDoNotSuppressOtherUsers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	for _, user := range []string{"李雷", "mia@example.com"} {
		out, err := w.Bus.Conn.SubscribeSync(events.OutSubject("bot", user))
		require.NoError(t, err)
		require.NoError(t, w.Bus.Conn.PublishMsg(&nats.Msg{Subject: events.InSubject("bot", user), Data: []byte(`{"id": "1", "text": "hi"}`)}))
		_, err = out.NextMsg(patience)
		require.NoError(t, err)
		require.Equal(t, user, w.commits(user)[0].User)
	}
}

func TestSessionsHaveTheirOwnHistory(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	// More sessions than one commit lists.
	for i := range 40 {
		w.ask("ann", events.Turn{Session: fmt.Sprint("s", i), Text: fmt.Sprintf("secret <%d>", i)})
	}
	w.restart()
	for _, i := range []int{0, 17, 39} {
		w.ask("ann", events.Turn{Session: fmt.Sprint("s", i), Text: "back"})
		shown := w.lastAsked().Text()
		require.Contains(t, shown, fmt.Sprintf("secret <%d>", i))
		require.Equal(t, 2, strings.Count(shown, "secret"), "the turn and its echo, and no other session's")
	}
}

func TestStreamedDeltasAddUpToTheReply(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: script(modeltest.Say("<think>hm</think>这是一个分成好几段发送的 answer, in pieces."))})
	var pieces []string
	reply, err := w.client.Stream(w.deadline(), "bot", "ann", events.Turn{Text: "go"}, func(delta events.Delta) { pieces = append(pieces, delta.Text) })
	require.NoError(t, err)
	require.Equal(t, "这是一个分成好几段发送的 answer, in pieces.", reply.Text)
	require.Greater(t, len(pieces), 2)
	require.Equal(t, reply.Text, strings.Join(pieces, ""))
}

func TestAnInputPastItsDeadlineIsNotRun(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient, env: []string{"SKILLBUS_INPUT_DEADLINE=1ns"}})
	requireError(t, w.say("hello"), events.CodeExpired, "was not run")
	require.Empty(t, w.asked("execute"))
}
