package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"skillbus/examples/shop"
	"skillbus/examples/shop/backend"
	"skillbus/internal/bus"
	"skillbus/internal/mailbox"
	"skillbus/internal/release"
	"skillbus/internal/worker"
	"skillbus/pkg/events"
)

// throng is new users, eight at a time, who each say a few things.
type throng struct {
	*world
	group   errgroup.Group
	stopped atomic.Bool
	arrived atomic.Int64
}

func (w *world) throng(visit func(user string) error) *throng {
	c := &throng{world: w}
	for range 8 {
		c.group.Go(func() (err error) {
			for err == nil && !c.stopped.Load() {
				err = visit(fmt.Sprint("visitor-", c.arrived.Add(1)))
			}
			return err
		})
	}
	return c
}

func (c *throng) stop() {
	c.stopped.Store(true)
	require.NoError(c, c.group.Wait())
}

func (w *world) saysEach(agent string, texts ...string) func(string) error {
	ctx := w.deadline()
	return func(user string) (err error) {
		for i := 0; i < len(texts) && err == nil; i++ {
			_, err = w.client.Ask(ctx, agent, user, events.Turn{Text: texts[i]})
		}
		return err
	}
}

// verdict waits for a rollout to end, and returns the change that ended it.
func (w *world) verdict(agent string) (last release.Change) {
	w.Helper()
	require.Eventually(w, func() bool {
		state, err := w.Releases.State(w.Context(), agent)
		if err == nil {
			last = state.History[0]
		}
		return err == nil && state.Rollout == nil && len(state.Untold) == 0
	}, patience, 20*time.Millisecond)
	return last
}

const (
	guardHook   = "webhook: {url: '${TOOLS}/hook', secret: '${HOOK_SECRET}'}\n"
	guardSecret = "HOOK_SECRET=guard-test-secret"
)

// notices returns the bodies of all webhooks, once none is waiting.
func (w *world) notices() (bodies []gjson.Result) {
	w.Helper()
	require.NoError(w, w.Bus.CatchUp(w.deadline(), worker.HookQueue))
	for _, call := range w.called("hook") {
		bodies = append(bodies, gjson.Parse(call.Body))
	}
	return bodies
}

// hooked writes an agent that has a webhook.
func hooked(t *testing.T, f files) string {
	dir := writeFolder(t, f)
	saveFile(t, dir, "agent.yaml", "env: [TOOLS, HOOK_SECRET]\n"+guardHook+f["agent.yaml"])
	return dir
}

// The whole loop, on the shop, under the default rules, with three guards and no ClickHouse.
func TestAHarmfulEditIsFoundAndRolledBackUnaided(t *testing.T) {
	t.Parallel()
	store, err := backend.Open(filepath.Join(t.TempDir(), "shop.json"))
	require.NoError(t, err)
	site := httptest.NewServer(store)
	t.Cleanup(site.Close)
	w := newWorld(t, setup{env: []string{"SHOP_URL=" + site.URL, guardSecret}})
	w.tool("hook", http.StatusOK, "")
	w.work("summarizer")
	w.work("summarizer")
	dir := filepath.Join(t.TempDir(), "shop")
	require.NoError(t, os.CopyFS(dir, shop.Files))
	edit := func(name, old, text string) {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Contains(t, string(data), old)
		saveFile(t, dir, name, strings.Replace(string(data), old, text, 1))
	}
	edit("agent.yaml", "env: [SHOP_URL]\n", "env: [SHOP_URL, TOOLS, HOOK_SECRET]\n"+guardHook)
	w.run("publish", dir)

	texts := []string{"Where is my parcel for order 1002?", "What is in it?", "订单1001的快递到哪了"}
	visit := w.saysEach("shop", texts...)
	for i := range 5 {
		require.NoError(t, visit(fmt.Sprint("regular-", i)))
	}
	require.Contains(t, w.run("replay", dir), "15 turns compared, 0 differ")

	edit("skills/logistics/skill.yaml", "result.location.en", "result.place.en")
	got := command(t, w.environ, "", "replay", dir)
	require.Equal(t, 1, got.status)
	require.Contains(t, got.stdout, "15 turns compared, 5 differ")

	c := w.throng(visit)
	defer c.stop()
	w.run("rollout", dir, "--force")
	change := w.verdict("shop")
	before, known := c.arrived.Load(), time.Now().Add(bus.Staleness)
	require.Eventually(t, func() bool { return c.arrived.Load() > before+60 && time.Since(known) > 200*time.Millisecond }, patience, 10*time.Millisecond)
	c.stop()
	require.Equal(t, release.RolledBack, change.Action)
	require.Equal(t, "guard", change.By)
	require.Equal(t, "failures", change.Evidence.Metric)
	require.Equal(t, []string{"logistics"}, change.Skills)

	var commits, replies, harmed int
	for record, err := range w.Bus.Scan(t.Context(), bus.Turns, "turn.done.shop.*") {
		require.NoError(t, err)
		env, err := mailbox.New(w.Bus, time.Hour).Read(t.Context(), record)
		require.NoError(t, err)
		if commits++; env.Release == change.From {
			harmed++
			require.Less(t, env.Received, known, "no later turn gets the canary")
		} else {
			require.Equal(t, events.StatusOK, env.Reply.Status)
		}
	}
	for _, err := range w.Bus.Scan(t.Context(), bus.Replies, "reply.shop.*") {
		require.NoError(t, err)
		replies++
	}
	sent := (5 + int(c.arrived.Load())) * len(texts)
	require.Equal(t, []int{sent, sent}, []int{commits, replies})
	t.Logf("%d of %d turns went to the canary: %s", harmed, sent, change.Reason)

	notices := w.notices()
	require.Len(t, notices, 1)
	require.Equal(t, "release.rolled_back", notices[0].Get("type").Str)
	require.Equal(t, change.From, notices[0].Get("data.from").Str)
	require.Equal(t, 3, change.Number)
	w.refuses("the guard has already rolled back", "rollback", "shop")
}

func TestAScheduleWaitsForAGuardAndForData(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: saying("old"), bare: true, env: []string{guardSecret}})
	w.tool("hook", http.StatusOK, "")
	w.work("router", "assembler", "executor")
	next := saying("new")
	next["agent.yaml"] = "rollout: {steps: [40, 60, 100], every: 1ms, min_turns: 15, min_users: 10, ignore: latency}"
	w.run("rollout", hooked(t, next))
	for _, canary := range []bool{true, false} {
		require.NoError(t, w.saysEach("bot", slices.Repeat([]string{"hi"}, 20)...)(w.onSide(canary)))
	}
	require.Contains(t, w.run("status", "bot"), "start a summarizer")

	stopGuard := w.work("summarizer")
	require.Eventually(t, func() bool { g := w.releases().Guard; return g != nil && g.Canary.Turns == 20 }, patience, 20*time.Millisecond)
	require.Equal(t, "too little data: the canary has 10 of 15 turns, from 1 of 10 users", w.releases().Guard.Waiting)
	require.Equal(t, 40, w.releases().Rollout.Share)

	stopGuard()
	w.hearing("new")
	require.Equal(t, 40, w.releases().Rollout.Share, "with no guard, there is no step")
	w.work("summarizer")
	w.work("summarizer")
	require.Eventually(t, func() bool { return w.releases().Rollout.Share == 60 }, patience, 20*time.Millisecond)
	require.Eventually(t, func() bool { return w.releases().Guard != nil }, patience, 20*time.Millisecond)
	require.Contains(t, w.releases().Guard.Waiting, "too little data", "each step needs data of its own")
	w.hearing("new")
	require.Equal(t, "guard", w.verdict("bot").By)
	require.Equal(t, []release.Action{release.Published, release.RolloutStarted, release.RolloutStepped, release.RolloutFinished}, w.actions())
	require.Len(t, w.notices(), 2)
}

func TestThumbsRollBackAcrossARestart(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: saying("polite")})
	w.run("rollout", writeFolder(t, saying("rude")), "--share", "50")
	w.restart()
	mailboxes, ctx := mailbox.New(w.Bus, time.Hour), w.deadline()
	c := w.throng(func(user string) error {
		reply, err := w.client.Ask(ctx, "bot", user, events.Turn{Text: "hi"})
		if err != nil || reply.Text != "rude" {
			return err
		}
		commit, err := mailboxes.Latest(ctx, mailbox.Address{Agent: "bot", User: user})
		if err != nil {
			return err
		}
		return mailboxes.Rate(ctx, commit, events.Feedback{Rating: events.RatingDown, Given: time.Now()})
	})
	defer c.stop()
	require.Equal(t, "feedback", w.verdict("bot").Evidence.Metric)
}
