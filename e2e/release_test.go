package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"skillbus/internal/release"
	"skillbus/pkg/events"
)

// saying is an agent that answers everything with one word.
func saying(word string) files { return files{"greet": "direct: {reply: " + word + "}"} }

func (w *world) releases() *release.Status {
	w.Helper()
	status, err := w.Releases.Status(w.Context(), "bot")
	require.NoError(w, err)
	return status
}

func (w *world) actions() (actions []release.Action) {
	for _, change := range slices.Backward(w.releases().History) {
		actions = append(actions, change.Action)
	}
	return actions
}

// refuses runs a command that must fail.
func (w *world) refuses(cause string, args ...string) {
	w.Helper()
	got := command(w.T, w.environ, "", args...)
	require.NotZero(w, got.status, args)
	require.Contains(w, got.stderr, cause)
}

// hearing returns the users, of sixty, whose answer is the word.
func (w *world) hearing(word string) (users []int) {
	w.Helper()
	replies := make([]events.Reply, 60)
	var group errgroup.Group
	for i := range replies {
		group.Go(func() (err error) {
			replies[i], err = w.client.Ask(w.deadline(), "bot", fmt.Sprint("user-", i), events.Turn{Text: "hi"})
			return err
		})
	}
	require.NoError(w, group.Wait())
	for i, reply := range replies {
		if reply.Text == word {
			users = append(users, i)
		}
	}
	return users
}

// onSide returns a user who gets the canary, or one who does not.
func (w *world) onSide(canary bool) string {
	for i, rollout := 0, w.releases().Rollout; ; i++ {
		if user := fmt.Sprint("chosen-", i); rollout.Includes(user) == canary {
			return user
		}
	}
}

func TestARolloutByHand(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: saying("old")})
	next := saying("new")
	next["agent.yaml"] = "rollout: {steps: [20, 60]}"
	dir := writeFolder(t, next)
	require.Contains(t, w.run("rollout", dir, "--by", "kim", "-m", "shorter"), "to 20% of users")
	first := w.hearing("new")
	require.InDelta(t, 12, len(first), 9)
	w.restart()
	require.Equal(t, first, w.hearing("new"))

	require.Contains(t, w.run("rollout", "bot", "--next"), "to 60% of users")
	require.Contains(t, w.run("rollout", dir, "--share", "20%"), "unchanged", "a pipeline that runs again undoes no step")
	second := w.hearing("new")
	require.InDelta(t, 36, len(second), 12)
	require.Subset(t, second, first)

	other := writeFolder(t, saying("other"))
	w.refuses("is under way", "publish", other)
	w.refuses("is under way", "rollout", other)
	w.refuses("keeps its rules", "rollout", dir, "--every", "1h")
	require.Contains(t, w.run("publish", writeFolder(t, saying("old"))), "unchanged")
	require.Eventually(t, func() bool { g := w.releases().Guard; return g != nil && g.Canary.Users == len(second) }, patience, 20*time.Millisecond)
	require.Regexp(t, `(?s)stable +40%.*canary +60%.*too little data.*failures +0.0% +0.0%.*kim +started to roll out .* greet +shorter`, w.run("status"))

	got := command(t, w.environ, "", "rollout", dir, "--next")
	require.Contains(t, got.stdout, "now stable")
	require.Contains(t, got.stderr, "would have waited: too little data")
	require.Len(t, w.hearing("new"), 60)
	w.run("rollback", dir)
	require.Len(t, w.hearing("old"), 60)
	require.Equal(t, []release.Action{release.Published, release.RolloutStarted, release.RolloutStepped, release.RolloutFinished, release.RolledBack}, w.actions())

	require.Contains(t, command(t, w.environ, "", "rollout", dir).stderr, "was rolled back")
	require.Equal(t, first, w.hearing("new"))
	w.run("publish", other, "--end-rollout")
	require.Len(t, w.hearing("other"), 60)
	require.Equal(t, "rollout_ended", gjson.Get(w.run("status", "bot", "--json"), "history.1.action").Str)
}

func TestReleaseCommandsRefuse(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: saying("old")})
	dir := writeFolder(t, saying("new"))
	with := func(name, text string) string {
		f := saying("new")
		f[name] = text
		return writeFolder(t, f)
	}
	failing := with("skills/greet/evals/cases.yaml", "positive: [{say: hi, reply: old}]")
	for _, c := range [][]string{
		{"the evals fail", "rollout", failing},
		{"nothing to roll out", "rollout", writeFolder(t, saying("old"))},
		{"no rollout of bot", "rollout", "bot", "--next"},
		{"from 1 to 100", "rollout", dir, "--share", "0"},
		{"from 1 to 100", "rollout", dir, "--share", "0.05"},
		{"rising", "rollout", dir, "--steps", "30,5"},
		{"length of time", "rollout", dir, "--every", "soon"},
		{"none of the others", "rollout", dir, "--next", "--share", "5"},
		{"rising", "rollout", with("agent.yaml", "rollout: {steps: [5, 300]}")},
		{"not one of", "rollout", with("agent.yaml", "rollout: {ignore: speed}")},
		{"no agent named", "rollout", with("agent.yaml", "name: fresh")},
		{"no agent named", "rollback", "bot.*"},
		{"no agent named", "status", "nobody"},
		{"no earlier release", "rollback", "bot"},
		{"no earlier knowledge", "rollback", "bot", "--knowledge"},
	} {
		w.refuses(c[0], c[1:]...)
	}
	require.Len(t, w.actions(), 1)
	w.run("rollout", failing, "--force")
	w.refuses("no earlier release ffff", "rollback", "bot", "--to", "ffff")
	require.NotNil(t, w.releases().Rollout, "a refused rollback changes nothing")
}

func TestRollbacksGoFurtherBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: saying("one")})
	first := w.releases().Stable.Release
	for _, word := range []string{"two", "three", "four"} {
		w.publish(saying(word))
	}
	click := fmt.Sprintf(`{"from": %q, "by": "kim"}`, w.api(adminKey).ok("GET /v1/agents/bot/releases", "").Get("stable.release").Str)
	for _, c := range []struct {
		path, key, body string
		status          int
	}{
		{"bot", "wrong", click, 401}, {"nobody", adminKey, click, 404}, {"bot", adminKey, `{"form": "x"}`, 400},
		{"bot", adminKey, click, 200}, {"bot", adminKey, click, 409},
	} {
		got := w.api(c.key).do("POST /v1/agents/"+c.path+"/releases/rollback", c.body)
		require.Equal(t, c.status, got.status, got.Raw)
	}
	require.Equal(t, "three", w.say("hi").Text)
	require.Equal(t, "kim", w.releases().History[0].By)
	w.run("rollback", "bot")
	require.Equal(t, "two", w.say("hi").Text)
	w.publish(saying("five"))
	w.run("rollback", "bot", "--to", strings.ToUpper(first[:6]))
	require.Equal(t, "one", w.say("hi").Text)
	w.refuses("no earlier release", "rollback", "bot")
}

func TestKnowledgeChangesAndRollsBackAlone(t *testing.T) {
	t.Parallel()
	version := func(role, days string) files {
		return files{"help": "role: " + role, "skills/help/Knowledge/returns.md": "Returns are taken for " + days + " days."}
	}
	w := newWorld(t, setup{agent: version("a clerk", "7"), model: obedient})
	requireTold := func(user string, texts ...string) {
		t.Helper()
		w.ask(user, events.Turn{Text: "how long are returns taken?"})
		for _, text := range texts {
			require.Contains(t, w.lastAsked().Text(), text)
		}
	}
	start := w.releases().Stable
	w.run("publish", writeFolder(t, version("an unfinished edit", "14")), "--knowledge")
	requireTold("ann", "a clerk", "14 days")
	require.Equal(t, start.Skills, w.releases().Stable.Skills)
	require.NotEqual(t, start.Knowledge, w.releases().Stable.Knowledge)

	w.run("publish", writeFolder(t, version("a manager", "14")))
	w.run("rollout", writeFolder(t, version("a poet", "14")), "--share", "50")
	stable, canary := w.onSide(false), w.onSide(true)
	w.run("rollback", "bot", "--knowledge")
	require.Equal(t, start.Knowledge, w.releases().Stable.Knowledge)
	requireTold(stable, "a manager", " 7 days")
	requireTold(canary, "a poet", " 7 days")
	w.refuses("no earlier knowledge", "rollback", "bot", "--knowledge")

	w.run("rollback", "bot")
	w.run("rollback", "bot")
	requireTold(canary, "a clerk", " 7 days")
}

func TestConversationsOutliveTheirRelease(t *testing.T) {
	t.Parallel()
	refunds := func(url, steps string) string {
		return "triggers: [refund my order, money back]\ntools: [{name: refund, http: {url: '${TOOLS}/" + url + "'}, confirm: true}]\n" +
			"compose: {steps: [" + steps + "{tool: refund}], reply: refunded}"
	}
	hours := "triggers: [opening hours, when are you open]\ndirect: {reply: at nine}"
	w := newWorld(t, setup{agent: files{"hours": hours}})
	w.tool("first", http.StatusOK, "{}")
	w.tool("mended", http.StatusOK, "{}")
	ask := func(user string) {
		t.Helper()
		require.Equal(t, events.StatusNeedsConfirmation, w.ask(user, events.Turn{Text: "refund my order"}).Status)
	}
	w.run("rollout", writeFolder(t, files{"hours": hours, "refunds": refunds("first", "")}), "--share", "50")
	user := w.onSide(true)
	ask(user)
	w.run("rollback", "bot")
	requireOK(t, w.ask(user, events.Turn{Text: "yes"}), "refunded")
	requireOK(t, w.ask(user, events.Turn{Text: "when are you open"}), "at nine")
	requireOK(t, w.ask(user, events.Turn{Text: "refund my order"}), "at nine")
	require.Len(t, w.called("first"), 1, "the skill that is gone finishes what was agreed, and starts nothing")

	w.publish(files{"hours": hours, "refunds": refunds("first", "")})
	ask("ann")
	ask("bob")
	w.publish(files{"hours": hours, "refunds": refunds("mended", "")})
	requireOK(t, w.say("yes"), "refunded")
	require.Len(t, w.called("mended"), 1, "a release with the same steps takes over")
	w.publish(files{"hours": hours, "refunds": refunds("mended", "{name: x, value: 1}, ")})
	requireOK(t, w.ask("bob", events.Turn{Text: "yes"}), "refunded")
	require.Len(t, w.called("first"), 2)
}

func TestAServersFolderUndoesNothing(t *testing.T) {
	t.Parallel()
	data, dir := t.TempDir(), writeFolder(t, saying("one"))
	run := func(args ...string) string {
		t.Helper()
		got := command(t, nil, "hi", append(args, "--data", data)...)
		require.Zero(t, got.status, got.stderr)
		return got.stdout
	}
	var serve *process
	restart := func() {
		if serve != nil {
			require.NoError(t, serve.Process.Signal(syscall.SIGTERM))
			await(t, serve.exited)
		}
		serve = spawn(t, "skillbus", nil, "serve", dir, "--watch", "--data", data, "--clickhouse", "off", "--http", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0")
		await(t, serve.ready)
	}
	save := func(name, text, heard string) {
		t.Helper()
		before := len(serve.said())
		saveFile(t, dir, name, text)
		require.Eventually(t, func() bool { return strings.Contains(serve.said()[before:], heard) }, patience, 10*time.Millisecond)
	}
	restart()
	run("rollout", writeFolder(t, saying("two")), "--share", "99")
	restart()
	require.Contains(t, serve.said(), "unchanged")
	require.Equal(t, "two\n", run("chat", "bot"))
	run("rollout", "bot", "--to", "100")
	restart()
	require.Contains(t, serve.said(), "has replaced it")
	require.Equal(t, "two\n", run("chat", "bot"))

	save("skills/greet/skill.yaml", "direct: {reply: harmful}", "published bot")
	run("rollback", "bot")
	save("skills/greet/notes.txt", "another edit", "was rolled back")
	restart()
	require.Contains(t, serve.said(), "was rolled back")
	require.Equal(t, "two\n", run("chat", "bot"))
	save("skills/greet/skill.yaml", "direct: {reply: mended}", "published bot")

	run("rollout", writeFolder(t, saying("three")), "--share", "1")
	save("skills/greet/skill.yaml", "direct: {reply: hasty}", "is under way")
	require.Equal(t, "mended\n", run("chat", "bot"))
}
