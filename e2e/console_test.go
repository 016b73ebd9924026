package e2e

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"skillbus/internal/bus"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/skill"
	"skillbus/internal/worker"
	"skillbus/pkg/events"
)

const (
	consoleSkill = `
version: 1.0.0
triggers: [hello there]
tools:
  - {name: lookup, http: {method: GET, url: "${TOOLS}/lookup"}}
  - {name: broken, http: {method: GET, url: "${TOOLS}/broken"}}
  - name: refund
    parameters: {type: object, properties: {order: {type: string}}}
    http: {url: "${TOOLS}/refund"}
    confirm: true
`
	// hostile would run, or end a string, a path or a query, if it were ever taken for more than text.
	hostile     = `<img src=x onerror="document.title='owned'"><script>alert(1)</script>'); --%\ 订单`
	hostileName = `<b id=x>"李'/../?a=#%`
	consolePath = "/v1/console/agents/bot/"
)

func consoleWorld(t *testing.T, traces bool) *world {
	w := newWorld(t, setup{agent: files{"orders": consoleSkill}, model: obedient, traces: traces})
	w.tool("lookup", http.StatusOK, `{"parcel":"in Hangzhou","number":9007199254740993123}`)
	w.tool("broken", http.StatusNotFound, hostile)
	w.tool("refund", http.StatusBadGateway, "lost")
	return w
}

var installPlaywright = sync.OnceValues(func() ([]byte, error) {
	install := exec.Command("npm", "ci", "--silent", "--ignore-scripts", "--no-audit")
	install.Dir = "browser"
	return install.CombinedOutput()
})

// browse runs one of the scripts in browser/ against the world, signed in by the link that the command line gives.
func (w *world) browse(script string) {
	w.Helper()
	found, _ := exec.LookPath("chromium")
	chromium := cmp.Or(os.Getenv("CHROMIUM"), found)
	if chromium == "" {
		w.Skip("the console needs a browser; install chromium, or set CHROMIUM to the path of Chrome")
	}
	output, err := installPlaywright()
	require.NoError(w, err, "%s", output)
	node := exec.CommandContext(w.Context(), "node", script)
	node.Dir, node.Env = "browser", append(machineEnviron(), "CHROMIUM="+chromium, "CONSOLE_LINK="+strings.TrimSpace(w.run("console", w.Site.URL)),
		"ADMIN_KEY="+adminKey, "HOSTILE="+hostile, "HOSTILE_NAME="+hostileName)
	output, err = node.CombinedOutput()
	require.NoError(w, err, "%s", output)
}

func TestConsoleInABrowser(t *testing.T) {
	t.Parallel()
	w := consoleWorld(t, true)
	w.ask(hostileName, events.Turn{ID: hostileName, Session: hostileName, Text: hostile + "\nbroken {}", Metadata: map[string]any{hostile: hostile}})
	require.NoError(t, worker.Flush(w.deadline(), w.Bus))
	folder, err := skill.ReadFS("bot", files{"orders": strings.Replace(consoleSkill, "1.0.0", "1.1.0", 1)}.fs())
	require.NoError(t, err)
	canary, err := skill.LoadValid(folder)
	require.NoError(t, err)
	_, err = w.Releases.By(hostileName, hostile).Start(w.Context(), canary, canary.Rollout, 5)
	require.NoError(t, err)

	w.browse("traced.mjs")

	var told []string
	for _, reply := range w.replies("playground") {
		if reply.Operator != "" {
			told = append(told, reply.Operator+": "+reply.Text)
		}
	}
	assert.Equal(t, []string{"小王: 您好，我来处理。"}, told)
	assert.Len(t, w.called("refund"), 1)
	assert.Equal(t, "down", w.sql("SELECT rating FROM feedback"))
	state, err := w.Releases.State(w.Context(), "bot")
	require.NoError(t, err)
	assert.Nil(t, state.Rollout)
}

func TestConsoleWithoutClickHouse(t *testing.T) {
	t.Parallel()
	consoleWorld(t, false).browse("untraced.mjs")
}

// peek calls one of the console's own routes, which the OpenAPI document leaves out.
func (a *api) peek(route, body string, status int) gjson.Result {
	a.Helper()
	answer := a.open(route, body)
	defer answer.Body.Close()
	data, err := io.ReadAll(answer.Body)
	require.NoError(a, err)
	require.Equal(a, status, answer.StatusCode, "%s: %s", route, data)
	return gjson.ParseBytes(data)
}

func TestConsoleIsClosed(t *testing.T) {
	t.Parallel()
	w := consoleWorld(t, false)
	signIn := func(secret string, status int) string {
		return w.api("").peek("POST /v1/console/sign-in", `{"secret":"`+secret+`"}`, status).Get("pass").Str
	}
	link := strings.TrimSpace(w.run("console", w.Site.URL))
	_, ticket, _ := strings.Cut(link, "#ticket=")
	token := w.api(adminKey).ok("POST "+annPath+"/tokens", "").Get("token").Str
	for _, route := range []string{"overview", "skills", "skill", "graph", "turns", "turn", "review", "declared"} {
		w.api("").peek("GET "+consolePath+route, "", http.StatusUnauthorized)
		w.api(ticket).peek("GET "+consolePath+route, "", http.StatusUnauthorized)
		w.api(token).peek("GET "+consolePath+route, "", http.StatusForbidden)
	}
	w.api(token).peek("GET /v1/console/queues", "", http.StatusForbidden)

	pass := signIn(ticket, http.StatusOK)
	w.api(pass).peek("GET /v1/console/queues", "", http.StatusOK)
	assert.NotContains(t, link+pass, adminKey)
	for _, secret := range []string{ticket, pass, token, "", "wrong"} {
		signIn(secret, http.StatusUnauthorized)
	}

	// Signing out ends that pass, with any copy of it, and nothing else.
	other := signIn(adminKey, http.StatusOK)
	for _, secret := range []string{pass, pass, token, adminKey, "wrong"} {
		w.api("").peek("POST /v1/console/sign-out", `{"secret":"`+secret+`"}`, http.StatusNoContent)
	}
	w.api(pass).peek("GET /v1/console/queues", "", http.StatusUnauthorized)
	w.api(other).peek("GET /v1/console/queues", "", http.StatusOK)
	w.api(token).ok(postTurn, `{"text": "hello"}`)
	spent := w.records(bus.Desk, "desk.spent.>")
	require.Len(t, spent, 2, "the ticket and the pass")
	for _, record := range spent {
		require.NotEmpty(t, record.Header.Get(jetstream.MsgTTLHeader))
	}
}

func TestConsoleFigures(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"orders": consoleSkill + "can_hand_off: true\n"}, traces: true, model: refusing("fail")})
	for _, text := range []string{"fail", "fail", "my number is 13812345678", `hand_off {"reason":"angry"}`, "hello?"} {
		w.ask("ann", events.Turn{Text: text})
	}
	admin := w.api(adminKey)
	admin.ok("POST "+annPath+"/sessions/default/desk", `{"text":"Sorry.","hand_back":true}`)
	require.NoError(t, worker.Flush(w.deadline(), w.Bus))

	commits := w.commits("ann")
	recovery := float64(commits[2].Received.Sub(commits[0].Received).Microseconds()) / 1000
	for _, span := range []string{"1h", "24h", "90d&zone=330"} {
		turns := admin.peek("GET "+consolePath+"overview?range="+span, "", http.StatusOK).Get(`totals.#(kind="turn")`)
		assert.Equal(t, "[4,1,2,1,1,1,1]", turns.Get("[count,good,errors,handoffs,sessions,repeats,recoveries]").Raw, span)
		assert.InDelta(t, recovery, turns.Get("recovery_ms").Num, 0.01)
	}
	failures := admin.peek("GET "+consolePath+"skill?name=orders", "", http.StatusOK).Get("failures.#.[name,detail,count]")
	assert.Equal(t, `[["error","model_failed",2],["handoff","",1]]`, failures.Raw)
	assert.EqualValues(t, 5, admin.peek("GET "+consolePath+"turns", "", http.StatusOK).Get("hits.#").Int(), "a held turn is listed, an operator's action is not")
	for _, source := range []string{"", "&live"} {
		trace := admin.peek("GET "+consolePath+"turn?user=ann&session=default&id="+commits[2].Turn.ID+source, "", http.StatusOK)
		assert.Equal(t, "my number is [phone]", trace.Get("text").Str)
		assert.Contains(t, trace.Get("model_calls.0.instructions").Str, "You are the orders skill.")
		assert.NotContains(t, trace.Raw, "13812345678")
	}

	admin.peek("GET "+consolePath+"turn?user=ann&session=default&id=none", "", http.StatusNotFound)
	for _, bad := range []string{"overview?range=0h", "overview?range=9999d", "overview?from=5", "overview?from=9&to=3", "graph?zone=x", "turns?slower=-1", "turns?before=x", "turn?id=1", "review?days=0"} {
		admin.peek("GET "+consolePath+bad, "", http.StatusBadRequest)
	}
}

// refusing is the obedient model, but for one text on which it fails.
func refusing(text string) modeltest.Model {
	return func(r *modeltest.Request) modeltest.Answer {
		if strings.HasSuffix(r.Said(), text) {
			return modeltest.Fail(http.StatusBadRequest, "refused")
		}
		return obedient(r)
	}
}
