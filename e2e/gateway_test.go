package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/model/modeltest"
	"skillbus/pkg/events"
)

const postTurn = "POST " + annPath + "/turns"

// halting is a model that streams the first half of its answer, and waits for leave to go on.
func halting(leave <-chan struct{}) modeltest.Model {
	return script(modeltest.Answer{Raw: func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"你好，\n"}}]}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-leave:
		case <-r.Context().Done():
		}
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"world"},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}})
}

func TestATurnOverHTTPIsTheSameTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"chat": `tools: [{name: look, description: Look., http: {method: GET, url: "${TOOLS}/look"}}]`}, model: obedient})
	w.tool("look", http.StatusOK, `"seen"`)
	admin, user := w.api(adminKey), "张/三@example.com"
	path := "/v1/agents/bot/users/" + url.PathEscape(user)
	const trace = "0af7651916cd43dd8448eb211c80319c"

	first := admin.with("Traceparent", "00-"+trace+"-b7ad6b7169203331-01").ok("POST "+path+"/turns", "\uFEFF"+`{"id": "a", "session": "web 1", "text": "look {}"}`)
	require.Contains(t, first.Get("text").Str, "seen")
	require.Contains(t, w.called("look")[0].Header.Get("Traceparent"), trace)
	require.Equal(t, user, w.commits(user)[0].User)

	require.Equal(t, first.Raw, admin.with("Idempotency-Key", "a").ok("POST "+path+"/turns", `{"session": "web 1", "text": "look {}"}`).Raw)
	require.Equal(t, first.Raw, admin.ok("GET "+path+"/sessions/web%201/turns/a", "").Raw)
	require.Len(t, w.called("look"), 1)
	admin.refused("GET "+path+"/sessions/default/turns/a", "", http.StatusNotFound, `"a"`)

	for _, text := range []string{"two", "three"} {
		admin.ok("POST "+path+"/turns", `{"session": "web 1", "text": "`+text+`"}`)
	}
	page := admin.ok("GET "+path+"/sessions/web%201?limit=2", "")
	require.JSONEq(t, `["echo: two", "echo: three"]`, page.Get("turns.#.reply.text").Raw)
	before := "?before=" + page.Get("before").Str
	page = admin.ok("GET "+path+"/sessions/web%201"+before, "")
	require.JSONEq(t, `["look {}"]`, page.Get("turns.#.text").Raw)
	require.False(t, page.Get("before").Exists() || page.Get("turns.0.calls").Exists())
	require.Empty(t, admin.ok("GET "+annPath+"/sessions/web%201"+before, "").Get("turns").Array(), "a cursor opens no other user's turns")

	admin.ok("POST "+path+"/sessions/web%201/turns/a/feedback", `{"rating": "Down", "comment": "慢"}`)
	var aside events.Envelope
	require.NoError(t, w.Bus.Unpack(t.Context(), w.records(bus.Turns, "turn.aside.bot."+events.EncodeToken(user))[0], &aside))
	require.Equal(t, []string{"a", "down", "慢"}, []string{aside.Turn.ID, string(aside.Feedback.Rating), aside.Feedback.Comment})
}

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	admin := w.api(adminKey)
	for _, c := range []struct {
		route, body string
		status      int
		cause       string
	}{
		{postTurn, `{"text": `, 400, "not valid JSON"},
		{postTurn, `{"txet": "hi"}`, 400, "txet"},
		{postTurn, `{"text": "` + strings.Repeat("a", events.MaxTurnBytes) + `"}`, 413, "65536"},
		{"POST /v1/agents/nobody/users/ann/turns", `{"text": "hi"}`, 404, "nobody"},
		{"POST /v1/agents/*/users/ann/turns", `{"text": "hi"}`, 404, "cannot name an agent"},
		{"POST /v1/agents/bot/users/" + strings.Repeat("a", 300) + "/turns", `{"text": "hi"}`, 400, "256"},
		{"GET " + annPath + "/sessions/default?limit=0", "", 400, "limit"},
		{"GET " + annPath + "/replies?after=x", "", 400, "after"},
		{"POST " + annPath + "/tokens", `{"seconds": 999999}`, 400, "86400"},
		{"POST " + annPath + "/tokens", `{"secs": 1}`, 400, "secs"},
		{"POST " + annPath + "/sessions/default/turns/x/feedback", `{"rating": "meh"}`, 400, `"up" or "down"`},
		{"POST " + annPath + "/sessions/default/turns/x/feedback", `{"rating": "up"}`, 404, `"x"`},
	} {
		admin.refused(c.route, c.body, c.status, c.cause)
	}
	astray := admin.open("GET "+annPath+"/turns", "")
	defer astray.Body.Close()
	text, _ := io.ReadAll(astray.Body)
	require.Contains(t, string(text), `"code":"no_such_route"`)
	require.Empty(t, w.records(bus.Input, "chat.in.>"))
	// JSON that grows when it is escaped is still within the limit.
	admin.ok(postTurn, `{"text": "`+strings.Repeat("< ", events.MaxTurnBytes/8)+`"}`)
}

func TestTextStreamsAndAClientThatReconnectsGetsItsReply(t *testing.T) {
	t.Parallel()
	leave := make(chan struct{})
	w := newWorld(t, setup{agent: echoAgent, model: halting(leave)})
	admin := w.api(adminKey)
	follower := admin.stream("GET "+annPath+"/replies", "")
	_, mark := follower.next("open")
	require.NoError(t, follower.close())

	first := admin.stream(postTurn, `{"text": "hi", "stream": true}`)
	accepted, _ := first.next("turn")
	delta, _ := first.next("delta")
	require.Equal(t, "你好，", delta.Get("text").Str, "it arrives while the model is still at work")
	require.NoError(t, first.close())

	// The client comes back through another gateway, in a process of its own.
	other := spawn(t, "gateway", w.environ, "--http", "127.0.0.1:0")
	admin.url = other.site(t)
	again := admin.with("Accept", "text/event-stream").stream(postTurn, `{"text": "hi", "id": `+accepted.Get("id").Raw+`}`)
	close(leave)
	rest := again.rest()
	require.Equal(t, "reply", rest[len(rest)-1].Type)
	require.Contains(t, rest[len(rest)-1].Data, `你好，\nworld`)
	require.Len(t, w.asked("execute"), 1)

	missed := admin.with("Last-Event-Id", mark).stream("GET "+annPath+"/replies", "")
	missed.next("open")
	reply, _ := missed.next("reply")
	require.Equal(t, accepted.Get("id").Str, reply.Get("id").Str)
}

func TestTheGatewayIsClosedByDefault(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: script(modeltest.Fail(400, "an inner detail"))})
	w.publish(files{"agent.yaml": "name: other", "chat": ""})
	paths := w.api("").ok("GET /v1/openapi.json", "").Get("paths").Map()
	key := strings.TrimSpace(w.run("keys", "create", "bot", "--name", "web"))
	token := w.api(key).ok("POST "+annPath+"/tokens", "").Get("token").Str
	brief := w.api(key).ok("POST "+annPath+"/tokens", `{"seconds": 1}`).Get("token").Str
	fill := func(path, agent, user string) string {
		return regexp.MustCompile(`\{\w+\}`).ReplaceAllString(strings.NewReplacer("{agent}", agent, "{user}", user).Replace(path), "x")
	}
	for path, item := range paths {
		for method, operation := range item.Map() {
			if method == "parameters" {
				continue
			}
			route := strings.ToUpper(method) + " " + path
			for _, wrong := range []string{"", "guess", key[:len(key)-1], token[:len(token)-2]} {
				w.api(wrong).refused(fill(route, "bot", "ann"), "{}", http.StatusUnauthorized, "")
			}
			if operation.Get("tags.0").Str == "admin" {
				w.api(key).refused(fill(route, "bot", "ann"), "{}", http.StatusForbidden, "admin key")
			} else if strings.Contains(path, "{user}") {
				w.api(key).refused(fill(route, "other", "ann"), "{}", http.StatusForbidden, "another agent")
				w.api(token).refused(fill(route, "bot", "bob"), "{}", http.StatusForbidden, "another agent or user")
			}
		}
	}
	w.api(token).refused("POST "+annPath+"/tokens", "", http.StatusForbidden, "cannot issue")
	require.JSONEq(t, `["bot"]`, w.api(key).ok("GET /v1/models", "").Get("data.#.id").Raw)
	require.JSONEq(t, `["bot", "other"]`, w.api(adminKey).ok("GET /v1/agents", "").Get("agents.#.name").Raw)
	require.Contains(t, w.api(key).ok(postTurn, `{"text": "hi"}`).Raw, "an inner detail")
	require.NotContains(t, w.api(token).ok(postTurn, `{"text": "hi"}`).Raw, "an inner detail")
	require.NotContains(t, w.api("").ok("GET "+annPath+"/sessions/default?access_token="+token, "").Raw, "an inner detail")
	w.api("").refused("GET "+annPath+"/sessions/default?access_token="+key, "", http.StatusUnauthorized, "only a user's token")
	require.Eventually(t, func() bool { return w.api(brief).do("GET /v1/models", "").status == http.StatusUnauthorized }, patience, 200*time.Millisecond)

	preflight := w.api("")
	preflight.header = http.Header{"Origin": {"https://shop.example"}, "Access-Control-Request-Method": {"POST"}, "Access-Control-Request-Headers": {"authorization"}}
	allowed := preflight.open("OPTIONS "+annPath+"/turns", "")
	defer allowed.Body.Close()
	require.Equal(t, "*", allowed.Header.Get("Access-Control-Allow-Origin"))

	id := strings.Split(key, "-")[2]
	require.Regexp(t, id+` +bot +1000/s .* web`, w.run("keys"))
	w.run("keys", "revoke", id)
	w.api(key).refused("GET /v1/models", "", http.StatusUnauthorized, "revoked")
	w.api(token).refused("GET /v1/models", "", http.StatusUnauthorized, "revoked")
	require.NotContains(t, w.run("keys"), id)
	keys, err := w.Bus.JS.KeyValue(t.Context(), bus.Keys)
	require.NoError(t, err)
	stored, err := keys.Get(t.Context(), id)
	require.NoError(t, err)
	require.NotContains(t, string(stored.Value()), key[len(key)-20:])
}

// JSON would turn each of these names into the same run of U+FFFD, and so make their users one.
func TestANameThatIsNotUTF8NeverBecomesAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	for _, inGBK := range []string{"\xd5\xc5", "\xc0\xee"} {
		w.api(adminKey).refused("POST /v1/agents/bot/users/"+url.PathEscape(inGBK)+"/tokens", "", http.StatusBadRequest, "UTF-8")
		w.api(adminKey).refused(postChat, chatOf(`"user": "`+inGBK+`",`, "hi"), http.StatusBadRequest, "UTF-8")
	}
}

func TestATranscriptsCursorOpensOnlyItsSessionsTurns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: refunds, model: obedient})
	w.tool("refund", http.StatusOK, `"refunded"`)
	w.ask("ann", events.Turn{Session: "other", Text: "hi"})
	requireOK(t, w.say(`refund {"order_id": "1001"}`), "refunded")
	browser := w.api(w.api(adminKey).ok("POST "+annPath+"/tokens", "").Get("token").Str)
	records := w.records(bus.Turns, "turn.done.bot.ann")
	require.Len(t, records, 4, "the other session's commit, two checkpoints, and this session's commit")
	for i, turns := range []int{0, 0, 0, 1} {
		page := browser.ok(fmt.Sprint("GET ", annPath, "/sessions/default?before=", records[i].Sequence), "")
		require.Len(t, page.Get("turns").Array(), turns, "record %d", i)
	}
}

func TestARequestEndsWhenItsUserIsForgotten(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, bare: true})
	waiting := w.api(adminKey).stream(postTurn, `{"text": "hi", "stream": true}`)
	waiting.next("turn")
	require.Eventually(t, func() bool { return w.stored(bus.Input) == 1 }, patience, 10*time.Millisecond)
	w.forget("ann")
	require.NoError(t, w.Bus.Conn.ForceReconnect()) // a gap must not have the turn sent again
	failure, _ := waiting.next("error")
	require.Equal(t, "forgotten", failure.Get("error.code").Str)
	require.Zero(t, w.stored(bus.Input))
}

func TestAFloodGets429AndQueueLagShows(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, bare: true, env: []string{"SKILLBUS_TOKEN_RATE=0.001"}})
	admin := w.api(adminKey)
	token := func(user string) string {
		return admin.ok("POST /v1/agents/bot/users/"+user+"/tokens", "").Get("token").Str
	}
	for _, credential := range []string{token("ann"), token("bob"), strings.TrimSpace(w.run("keys", "create", "bot", "--rate", "0.001"))} {
		w.api(credential).ok("GET /v1/models", "")
		require.NotEmpty(t, w.api(credential).refused("GET /v1/models", "", http.StatusTooManyRequests, "0.001 a second").header.Get("Retry-After"))
	}
	w.api(token("ann")).refused("GET /v1/models", "", http.StatusTooManyRequests, "")

	var open []*feed
	for range 64 {
		open = append(open, admin.stream(postTurn, `{"text": "hi", "stream": true}`))
	}
	admin.refused(postTurn, `{"text": "hi"}`, http.StatusTooManyRequests, "64 requests open")
	open = append(open, admin.stream("POST /v1/agents/bot/users/bob/turns", `{"text": "hi", "stream": true}`))
	require.Eventually(t, func() bool {
		metrics := admin.open("GET /metrics", "")
		defer metrics.Body.Close()
		text, _ := io.ReadAll(metrics.Body)
		return strings.Contains(string(text), `skillbus_queue_lag{worker="router"} 65`)
	}, patience, 20*time.Millisecond)
	for _, stream := range open {
		require.NoError(t, stream.close())
	}
}
