package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/model/modeltest"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

func TestNoSpellingOfASecretReachesAStreamTraceLogOrPrompt(t *testing.T) {
	t.Parallel()
	// Any piece of a key is a leak, so each has a mark at both ends.
	const mark, token, modelKey = "Zq7x", "Zq7x+tool/key=&Zq7x", "Zq7x-model-key-Zq7x"
	w := newWorld(t, setup{bare: true, traces: true, env: []string{"TOKEN=" + token, "OPENAI_API_KEY=" + modelKey, "SKILLBUS_ALLOW_COMMANDS=true"}, model: func(r *modeltest.Request) modeltest.Answer {
		if r.Said() == "fail" {
			return modeltest.Fail(http.StatusUnauthorized, strings.Repeat(".", 385)+r.Header.Get("Authorization"))
		}
		return obedient(r)
	}})
	tree := files{"api": `
limits: {retries: 0, breaker_failures: 0}
tools:
  - {name: mirror, http: {method: GET, url: "${TOOLS}/mirror", headers: {X-Key: "${TOKEN}"}}, parameters: {type: object, properties: {status: {}, note: {}}}}
  - {name: crash, command: [sh, scripts/crash.sh], env: [TOKEN], effect: read}
  - {name: escalate, handoff: true, http: {method: GET, url: "${TOOLS}/mirror"}}
`, "skills/api/scripts/crash.sh": `printf '%s%0790d' "$TOKEN" 0 >&2; exit 1`}.fs()
	tree["agent.yaml"].Data = []byte("env: [TOOLS, TOKEN]\nwebhook: {url: '${TOOLS}/hook?key=${TOKEN}', secret: '${TOKEN}'}")
	folder, err := skill.ReadFS("bot", tree)
	require.NoError(t, err)
	w.publishFolder(folder)
	basic := base64.StdEncoding.EncodeToString([]byte("me:" + token))
	w.tools.HandleFunc("/mirror", func(response http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("status") {
			response.WriteHeader(http.StatusBadGateway)
		}
		key := r.Header.Get("X-Key")
		quoted, _ := json.Marshal(key)
		fmt.Fprint(response, key, " ", url.QueryEscape(key), " ", strings.ReplaceAll(string(quoted), "/", `\/`), " ", basic)
	})
	w.tool("hook", http.StatusForbidden, token)
	var workers []*process
	for _, name := range []string{"router", "executor", "tracer"} {
		workers = append(workers, spawn(t, name, w.environ))
	}
	w.work("assembler")

	requireOK(t, w.say(`mirror {"note":"${TOKEN}"}`), "${TOKEN} ${TOKEN}")
	require.Equal(t, "note="+url.QueryEscape("${TOKEN}"), w.called("mirror")[0].Query, "an argument is never expanded")
	requireError(t, w.say(`mirror {"status":1}`), events.CodeToolFailed, "502")
	requireError(t, w.say("crash {}"), events.CodeToolFailed, "exit status 1")
	requireError(t, w.say("fail"), events.CodeModelFailed, "401")
	w.say("escalate {}")
	require.Eventually(t, func() bool { return strings.Contains(workers[1].said(), "answered 403") }, patience, 10*time.Millisecond)

	leaks := []string{mark, basic[4:20], w.Config.AdminKey}
	require.Empty(t, w.holding(leaks...))
	require.Subset(t, w.holding("${TOKEN}"), []string{"TURNS", "call_rows"})
	var seen string
	for _, worker := range workers {
		require.NoError(t, worker.Process.Signal(syscall.SIGTERM))
		await(t, worker.exited)
		seen += worker.said()
	}
	for _, request := range w.asked("execute") {
		seen += string(request.Body)
	}
	// Nor does a setting that is wrong show its password.
	broker := w.Bus.Conn.ConnectedAddr()
	for _, setting := range []string{"SKILLBUS_NATS_URL=nats://admin:Zq7x@" + broker, "SKILLBUS_NATS_URL=nats://admin:Zq7x/%zz@" + broker, "SKILLBUS_CLICKHOUSE_DSN=http://u:Zq7x/%zz@" + broker} {
		got := command(t, slices.Concat(w.environ, []string{setting}), "", "forget", "bot", "nobody")
		require.Equal(t, 1, got.status)
		seen += got.stderr
	}
	for _, leak := range leaks {
		require.NotContains(t, seen, leak)
	}
}

func TestArgumentsCannotAddAHeaderOrLeaveTheSkillsFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{model: obedient, agent: files{
		"api":                          `tools: [{name: post, http: {url: "${TOOLS}/post"}, parameters: {type: object}}, {name: moved, http: {method: GET, url: "${TOOLS}/moved"}}]`,
		"skills/api/references/own.md": "the skill's own page",
		"skills/api/notes.txt":         "quokka",
		"scripts/shared.sh":            "quokka",
	}})
	w.tool("post", http.StatusOK, "posted")
	requireOK(t, w.say(`post {"Host":"x","url":"/other","headers":{"X-Admin":"1"},"Skillbus-User":"bob\r\nX-Admin: 1"}`), "posted")
	header := w.called("post")[0].Header
	require.Equal(t, []string{"", "ann"}, []string{header.Get("X-Admin"), header.Get("Skillbus-User")})

	// A tool that redirects on an argument's say is not followed to another host.
	elsewhere := w.listen(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	w.tools.Handle("/moved", http.RedirectHandler(elsewhere, http.StatusFound))
	requireError(t, w.say("moved {}"), events.CodeToolFailed, "302")

	outside := filepath.Join(t.TempDir(), "outside.md")
	require.NoError(t, os.WriteFile(outside, []byte("quokka"), 0o600))
	read := func(path string) events.Reply { return w.say(fmt.Sprintf(`%s {"path":%q}`, skill.ToolReference, path)) }
	requireOK(t, read("references/own.md"), "own page")
	for _, path := range []string{"../../scripts/shared.sh", "references/../../../agent.yaml", "../notes.txt", outside} {
		reply := read(path)
		requireOK(t, reply, "Not run")
		require.NotContains(t, reply.Text, "quokka")
	}
}
