package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/server"
	"skillbus/internal/warehouse"
	"skillbus/internal/warehouse/warehousetest"
	"skillbus/pkg/events"
)

// restore loses the world's broker and its ClickHouse, and starts again from a backup.
func (w *world) restore(file string) {
	w.Helper()
	require.NoError(w, w.Stop())
	w.dataDir = w.TempDir()
	got := command(w.T, nil, "", "restore", file, "--data", w.dataDir)
	require.Zero(w, got.status, got.stderr)
	if w.traces {
		w.environ = append(w.environ, "SKILLBUS_CLICKHOUSE_DSN="+warehousetest.DSN(w))
		w.Cleanup(func() { require.NoError(w, w.Stop()) }) // before that database is dropped
	}
	w.boot(server.AnyPort)
	w.environ = append(w.environ, "SKILLBUS_NATS_URL="+w.Config.NATSURL)
}

func TestABackupUnderLoadRestoresWithoutRepeatingAWrite(t *testing.T) {
	t.Parallel()
	stuck := newBarrier(t)
	// The stuck call must outlast the backup. After the restore, its executor waits out what is left of this.
	w := newWorld(t, setup{embedded: true, traces: true, agent: payingWithin("25s"), model: obedient, env: []string{"SKILLBUS_ACK_WAIT=2s"}})
	w.tools.HandleFunc("/pay", func(response http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Skillbus-User") == "slow" {
			stuck.pass()
		}
		fmt.Fprint(response, "paid")
	})
	first := w.ask("ann", events.Turn{ID: "1", Text: "my name is quokka"})
	slow := w.send("slow", `pay {"bill":-1}`, `pay {"bill":-2}`)
	await(t, stuck.reached)
	file, done := filepath.Join(t.TempDir(), "backup.zip"), make(chan struct{})
	var load sync.WaitGroup
	load.Go(func() {
		for bill := 0; ; bill++ {
			select {
			case <-done:
				return
			default:
				_, _ = w.client.Ask(t.Context(), "bot", "busy", events.Turn{Text: fmt.Sprintf(`pay {"bill":%d}`, bill)}) // it is only load
			}
		}
	})
	require.Contains(t, w.run("backup", file), "wrote "+file)
	close(done)
	load.Wait()
	stuck.open()
	await(t, slow)
	await(t, slow)
	w.say(`pay {"bill":-3}`)
	paid := len(w.called("pay"))

	w.restore(file)
	require.Eventually(t, func() bool { return len(w.replies("slow")) == 2 }, patience, 10*time.Millisecond)
	require.Equal(t, events.StatusHandoff, w.replies("slow")[0].Status, "its write has no known outcome")
	requireError(t, w.replies("slow")[1], events.CodeRestored, "may have run")
	require.Contains(t, w.failed("--user", "slow")[0].Obstacle, "after the backup")
	require.NotEqual(t, events.StatusError, w.ask("busy", events.Turn{Text: "still served"}).Status)
	require.Equal(t, first, w.ask("ann", events.Turn{ID: "1", Text: "my name is quokka"}))
	requireOK(t, w.say("hello"), "hello")
	require.Contains(t, w.lastAsked().Text(), "quokka")
	require.Len(t, w.called("pay"), paid)
	require.Equal(t, "my name is quokka\nhello", w.sql("SELECT text FROM turns WHERE user = 'ann' ORDER BY time"))
}

func TestRestoreRefusesWhatWouldLoseData(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{embedded: true, agent: echoAgent, model: obedient})
	w.say("hello")
	file := filepath.Join(t.TempDir(), "backup.zip")
	w.run("backup", file)
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o600), info.Mode())
	refused := func(environ []string, cause string, args ...string) {
		got := command(t, environ, "", args...)
		require.Equal(t, 1, got.status)
		require.Contains(t, got.stderr, cause)
	}
	refused(w.environ, "has been used", "restore", file)
	refused(nil, "another server is running", "restore", file, "--data", w.dataDir)
	refused(w.environ, "cannot write", "backup", filepath.Join(file, "below"))
	require.Len(t, w.commits("ann"), 1)

	whole, err := os.ReadFile(file)
	require.NoError(t, err)
	flipped := slices.Clone(whole)
	flipped[100] ^= 1
	for _, damaged := range [][]byte{whole[:len(whole)/2], flipped, nil} {
		require.NoError(t, os.WriteFile(file, damaged, 0o600))
		refused(nil, "not a whole backup", "restore", file, "--data", t.TempDir())
	}
}

// onDisk reports whether any file under a folder holds the text.
func onDisk(t *testing.T, dir, text string) (found bool) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a folder holds nothing
		found = found || strings.Contains(string(data), text)
		return err
	}))
	return found
}

func TestARestoredFolderHasNoBytesOfAForgottenUser(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{embedded: true, agent: echoAgent, model: obedient})
	for _, user := range []string{"ann", "zelda", "bob"} {
		w.ask(user, events.Turn{Text: "I am " + user})
	}
	require.True(t, onDisk(t, w.dataDir, "zelda"))
	w.forget("zelda")
	file := filepath.Join(t.TempDir(), "backup.zip")
	w.run("backup", file)
	w.restore(file)
	require.False(t, onDisk(t, w.dataDir, "zelda"))
	require.True(t, onDisk(t, w.dataDir, "I am bob"))
}

func TestRetentionIsOneSetting(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	w := newWorld(t, setup{embedded: true, traces: true, agent: echoAgent, model: obedient})
	w.say("today")
	require.Equal(t, "1", w.sql("SELECT count() FROM turns"))
	old := w.lastCommit()
	old.Received, old.Turn.Text = old.Received.Add(-10*day), "long ago"
	store, err := warehouse.Open(warehouse.Options{DSN: w.Config.ClickHouseDSN})
	require.NoError(t, err)
	defer store.Close()
	require.NoError(t, store.Insert(t.Context(), []*events.Envelope{old}))

	requireKept := func(kept time.Duration, texts string) {
		t.Helper()
		w.say("today")
		for name, extra := range map[string]time.Duration{bus.Input: 0, bus.Notes: 0, bus.Desk: 0, bus.Hooks: 0, bus.Turns: day, "OBJ_PAYLOADS": day, bus.Replies: 2 * day, "OBJ_CONTENT": -kept, "KV_RELEASES": -kept} {
			stream, err := w.Bus.JS.Stream(t.Context(), name)
			require.NoError(t, err)
			require.Equal(t, kept+extra, stream.CachedInfo().Config.MaxAge, name)
		}
		require.Empty(t, w.sql(fmt.Sprintf(`SELECT name FROM system.tables WHERE database = currentDatabase() AND engine != 'View'
			AND name IN (SELECT table FROM system.columns WHERE database = currentDatabase() AND name = 'user') AND engine_full NOT LIKE '%%toIntervalSecond(%d)%%'`, kept/time.Second)))
		w.sql("OPTIMIZE TABLE turn_rows FINAL")
		require.Equal(t, texts, w.sql("SELECT DISTINCT text FROM turns ORDER BY text"))
	}
	requireKept(90*day, "long ago\ntoday")
	unset := w.environ
	w.environ = slices.Concat(unset, []string{"SKILLBUS_RETENTION_DAYS=7"})
	w.restart()
	requireKept(7*day, "today")
	// A process that is not told leaves it as it is.
	w.environ = unset
	w.restart()
	requireKept(7*day, "today")

	for _, bad := range []string{"0", "-1", "90d", "99999"} {
		require.Contains(t, command(t, []string{"SKILLBUS_RETENTION_DAYS=" + bad}, "", "failed", "bot").stderr, "SKILLBUS_RETENTION_DAYS")
	}
}

// testData runs on the cluster, where each program has only its own permissions.
func (w clusterWorld) testData(t *testing.T, gateway string) {
	w.publish(files{"agent.yaml": "name: shop\nprices: {main: {input: 1}}\ncaps: {model_concurrency: 1, daily_spend: 1}", "pay": clusterAgent["pay"]})
	shop := w.connect(t, "shop")
	requireOK(t, w.chat(t, shop, "zelda", "dump {}"), "rows")
	require.NotZero(t, w.stored("KV_"+bus.Spending))
	file := filepath.Join(t.TempDir(), "backup.zip")
	w.run("backup", file)
	w.apiAt(gateway).ok("DELETE /v1/agents/shop/users/zelda", "")
	require.Empty(t, w.holding("zelda"))

	// The backup opens on one node too, and forget works on a server that has stopped.
	dir := t.TempDir()
	require.Zero(t, command(t, nil, "", "restore", file, "--data", dir).status)
	got := command(t, []string{"SKILLBUS_CLICKHOUSE_DSN=" + w.Config.ClickHouseDSN}, "", "forget", "shop", "zelda", "--data", dir)
	require.Regexp(t, `TURNS +1 records`, got.stdout, got.stderr)
}
