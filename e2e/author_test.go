package e2e

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/renameio/v2"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"skillbus/internal/cli"
	"skillbus/internal/daemon"
	"skillbus/internal/server"
	"skillbus/pkg/events"
)

func saveFile(t *testing.T, dir, name, text string) string {
	t.Helper()
	name = filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(name), 0o755))
	require.NoError(t, renameio.WriteFile(name, []byte(text), 0o600)) // a watcher must not see it empty
	return name
}

func TestInitAndNewMakeAnAgentThatPassesItsOwnChecks(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my shop")
	require.Contains(t, command(t, nil, "", "new", "refund", "--agent", dir).stderr, "skillbus init")
	require.Zero(t, command(t, nil, "", "init", dir).status)
	require.Zero(t, command(t, nil, "", "eval", dir).status)
	for _, name := range []string{"refund", "track-parcel", "发票"} {
		require.Zero(t, command(t, nil, "", "new", name, "--agent", filepath.Join(dir, "skills", "greeting")).status)
	}
	require.JSONEq(t, `{"skills": ["greeting", "refund", "track-parcel", "发票"], "problems": []}`, command(t, nil, "", "lint", dir, "--json").stdout)
	tested := command(t, nil, "", "eval", dir)
	require.Zero(t, tested.status, tested.stdout)
	require.Contains(t, command(t, nil, "", "run", dir, "greeting", "谢谢🙏").stdout, "很高兴为您服务")
	require.FileExists(t, filepath.Join(dir, "skills/refund/../../schemas/skill.schema.json"))

	mine := saveFile(t, dir, "skills/refund/SKILL.md", "Mine.")
	for want, args := range map[string][]string{
		"already holds an agent": {"init", dir}, "already exists": {"new", "refund", "--agent", dir}, "single hyphens": {"new", "../up", "--agent", dir},
	} {
		got := command(t, nil, "", args...)
		require.Equal(t, 1, got.status)
		require.Contains(t, got.stderr, want)
	}
	kept, err := os.ReadFile(mine)
	require.NoError(t, err)
	require.Equal(t, "Mine.", string(kept))
}

func TestLintFailsOnlyOnErrorsAndPublishRunsIt(t *testing.T) {
	t.Parallel()
	w, f := newWorld(t, setup{}), files{}
	for i := range 20 {
		f[fmt.Sprint("s", i)] = "direct: {reply: hi}"
	}
	dir := writeFolder(t, f)
	require.Zero(t, command(t, nil, "", "lint", dir).status)
	published := command(t, w.environ, "", "publish", dir)
	require.Zero(t, published.status)
	require.Equal(t, 10, strings.Count(published.stderr, ": warning: "))
	require.Contains(t, published.stderr, "lists them all")

	saveFile(t, dir, "skills/s1/skill.yaml", "owner: x\nrequires: [gone]")
	got := command(t, nil, "", "lint", dir, "--json")
	require.Equal(t, 1, got.status)
	require.JSONEq(t, `[{"file": "skills/s1/skill.yaml", "line": 2, "level": "error", "message": "s1 depends on the skill gone, which does not exist"}]`,
		gjson.Get(got.stdout, `problems.#(level=="error")#`).Raw)
	require.Equal(t, 1, command(t, w.environ, "", "publish", dir).status)

	got = command(t, nil, "", "lint", filepath.Join(dir, "nowhere"), "--json")
	require.Equal(t, []any{1, "[]", "error"}, []any{got.status, gjson.Get(got.stdout, "skills").Raw, gjson.Get(got.stdout, "problems.0.level").Str})
}

func TestAffectedFollowsDependenciesAndVariants(t *testing.T) {
	t.Parallel()
	f := files{"a": "requires: [vip]", "b": "", "c": "", "agent.yaml": "skills: {vip: {from: b}}"}
	before := writeFolder(t, f)
	require.Equal(t, "a\nb\nvip\n", command(t, nil, "", "affected", before, "b").stdout)
	f["c"] = "owner: x"
	require.Equal(t, "c\n", command(t, nil, "", "affected", writeFolder(t, f), "--since", before).stdout)
	require.Contains(t, command(t, nil, "", "affected", before, "d").stderr, `no skill named "d"`)
}

func TestRouteAnswersEachLineAsTheRouterWould(t *testing.T) {
	t.Parallel()
	f := files{
		"parcel": "triggers: [where is my parcel, track my package, 快递到哪了]\ndirect: {reply: a}",
		"refund": "triggers: [I want a refund, money back, 我要退款]\ndirect: {reply: b}",
	}
	w, dir := newWorld(t, setup{agent: f}), writeFolder(t, f)
	stdin, questions := io.Pipe()
	answers, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		status <- daemon.Run(t.Context(), cli.Root, daemon.Process{Args: []string{"route", dir}, Stdin: stdin, Stdout: stdout, Stderr: io.Discard})
		_, _ = stdin.Close(), stdout.Close()
	}()
	reader := bufio.NewReader(answers)
	ask := func(line string) gjson.Result {
		fmt.Fprint(questions, line+"\r\n")
		answer, err := reader.ReadString('\n')
		require.NoError(t, err)
		return gjson.Parse(answer)
	}
	confident := map[bool]bool{}
	for _, text := range []string{"where is my parcel", "我要退款", "refund my parcel", "moons of Jupiter"} {
		answer := ask(fmt.Sprintf(`{"text": %q, "label": 1}`, text))
		w.ask("ann", events.Turn{Session: fmt.Sprintf("%x", text), Text: text})
		route := w.lastCommit().Route
		confident[answer.Get("confident").Bool()] = true
		require.Equal(t, route.Method == events.RouteSure, answer.Get("confident").Bool(), text)
		require.Equal(t, cmp.Or(route.Skill, answer.Get("candidates.0").Str), answer.Get("skill").Str, text)
	}
	require.Len(t, confident, 2)
	require.Contains(t, ask("\nhello").Get("error").Str, "line 6: it is not valid JSON")
	require.Contains(t, ask(`{"text": 7}`).Get("error").Str, `line 7: it needs a "text"`)
	require.Contains(t, ask(strings.Repeat("x", events.MaxTurnBytes+1)).Get("error").Str, "the limit")
	require.NoError(t, questions.Close())
	require.Equal(t, 1, await(t, status))

	require.JSONEq(t, `{"skill": "only", "confident": true, "candidates": ["only"]}`,
		command(t, nil, "\uFEFF"+`{"text": "anything"}`, "route", writeFolder(t, files{"only": ""})).stdout)
}

var triedSkills = files{
	"refund": `
state: {order_id: {pattern: '\d{4}'}}
tools:
  - {name: pay, http: {url: "${TOOLS}/pay"}, confirm: true, grounded: [order_id], parameters: {properties: {order_id: {type: string}}, required: [order_id]}}
direct: {reply: "Paid {{ input.order_id }}."}`,
	"double": `
layer: base
input: {properties: {n: {type: integer}}, required: [n]}
compose: {steps: [{value: {twice: "{{ input.n * 2 }}"}}]}`,
	"talk": "",
}

func TestRunTriesOneSkill(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t, setup{model: obedient}), writeFolder(t, triedSkills)
	w.tool("pay", http.StatusOK, "{}")
	asked := command(t, w.environ, "yes\n", "run", dir, "refund", "refund 1001")
	require.Contains(t, asked.stderr, "pay was not carried out")
	require.Empty(t, w.called("pay"))
	require.Contains(t, w.run("run", dir, "refund", "not 1001", "--args", `{"order_id": 1002}`, "--yes"), "Paid 1002.")
	require.Len(t, w.called("pay"), 1)

	call := saveFile(t, t.TempDir(), "call.json", "\uFEFF"+`{"key": "t1.s0.0", "tool": "pay", "arguments": {"order_id": "1003", "amount": 5}, "confirmed": true}`+"\r\n")
	reply := gjson.Parse(w.run("run", dir, "refund", "--args", call, "--json"))
	require.Equal(t, []string{"needs_confirmation", `{"order_id":"1003"}`}, []string{reply.Get("status").Str, reply.Get("calls.0.arguments").Raw})

	require.JSONEq(t, `{"twice": 42}`, w.run("run", dir, "double", "--args", `{"n": "21"}`))
	require.Equal(t, "echo: hello\n", w.run("run", dir, "talk", "hello"))
	require.Contains(t, w.run("run", dir, "talk", "--args", `{"topic": "tea"}`), "tea")
	w.run("run", dir, "talk", "--args", `{"agent": "bot", "received": "", "reply": "", "text": "hi", "calls": [{"arguments": {"drink": "oolong"}}]}`)
	require.Equal(t, "hi", w.lastAsked().Said())
	require.NotContains(t, w.lastAsked().Text(), "oolong")
	for want, args := range map[string][]string{
		"expected integer": {"double", "--args", `{"n": "many"}`}, `takes no argument "order"`: {"refund", "--args", `{"order": 1}`},
		"not valid JSON": {"refund", "--args", `{"order`}, "no skill named": {"refnud"}, "needs the customer's text": {"talk"}, "no_model": {"talk", "hi"},
	} {
		got := command(t, nil, "", append([]string{"run", dir}, args...)...)
		require.Equal(t, 1, got.status, args)
		require.Contains(t, got.stderr, want)
	}
	require.Len(t, w.called("pay"), 1)
}

func TestRunTakesARecordedTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"refund": triedSkills["refund"]}, traces: true})
	w.tool("pay", http.StatusOK, "{}")
	w.say("refund 1001")
	requireOK(t, w.ask("ann", events.Turn{ID: "paid", Text: "yes"}), "Paid")
	w.sql("SELECT 1")
	got := command(t, w.environ, w.run("trace", "paid", "--json"), "run", writeFolder(t, triedSkills), "refund", "--args", "-")
	require.Contains(t, got.stdout, "1001", got.stderr)
	require.Contains(t, got.stderr, "pay was not carried out", "a recorded yes approves nothing")
	require.Len(t, w.called("pay"), 1)
}

// logLines passes on each write to a program's log.
type logLines chan string

func (l logLines) Write(data []byte) (int, error) {
	l <- string(data)
	return len(data), nil
}

func TestWatchPublishesEachGoodSave(t *testing.T) {
	t.Parallel()
	w, dir := newWorld(t, setup{}), writeFolder(t, files{"hello": "triggers: [hello]\ndirect: {reply: one}"})
	ctx, stop := context.WithCancel(t.Context())
	log, status := make(logLines, 1000), make(chan int, 1)
	go func() {
		args := []string{"serve", dir, "--watch", "--data", t.TempDir(), "--http", server.AnyPort, "--clickhouse", "off", "--workers", "none"}
		status <- daemon.Run(ctx, cli.Root, daemon.Process{Args: args, Environ: w.environ, Stdout: log, Stderr: log})
	}()
	defer func() {
		stop()
		require.Zero(t, await(t, status))
	}()
	until := func(text string) {
		t.Helper()
		for line := ""; !strings.Contains(line, text); {
			line = await(t, log)
		}
	}
	until(" is ready")
	requireOK(t, w.say("hello"), "one")

	start := time.Now()
	saveFile(t, dir, "skills/hello/skill.yaml", "triggers: [hello]\ndirect: {reply: two}")
	until("published")
	requireOK(t, w.say("hello"), "two")
	t.Log("from the save to the new answer:", time.Since(start))

	saveFile(t, dir, "skills/hello/skill.yaml", "triggers: [hello]\ndirect: {repyl: three}")
	until("skill.yaml:2: error")
	until("the last good version stays live")
	requireOK(t, w.say("hello"), "two")

	// Many editors save to a hidden file, and rename it.
	draft := saveFile(t, dir, "skills/hello/.draft", "triggers: [hello]\ndirect: {reply: four}")
	require.NoError(t, os.Rename(draft, filepath.Join(dir, "skills/hello/skill.yaml")))
	until("published")
	requireOK(t, w.say("hello"), "four")

	w.run("new", "refund", "--agent", dir)
	until("affected: refund")
	saveFile(t, dir, "skills/refund/skill.yaml", "triggers: [refund]\ndirect: {reply: five}\nsteps: [a, b, c, d, e, f, g, h]")
	until("has 8 steps")
	requireOK(t, w.say("refund"), "five")
}
