package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"skillbus/internal/bus"
	"skillbus/internal/server"
	"skillbus/internal/worker"
	"skillbus/pkg/events"
)

// withAReaderInTrouble runs a test with each fault of a passing reader's first pull. The test starts the program that reads.
func withAReaderInTrouble(t *testing.T, s setup, stream string, test func(w *world, environ []string)) {
	pull := "PUB $JS.API.CONSUMER.MSG.NEXT." + stream + "."
	// A consumer also seems gone to a node of a cluster that has not yet heard of it.
	for _, fault := range []string{"the pull is lost", "the consumer is gone"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			var struck atomic.Bool
			w := newWorld(t, s)
			test(w, w.faultyLink(pull, func(frame []byte, _ bool) bool {
				consumer := strings.Fields(string(frame[len(pull):]))[0]
				if slices.Contains(worker.Names, consumer) || struck.Swap(true) {
					return true
				}
				return fault == "the consumer is gone" && assert.NoError(t, w.Bus.JS.DeleteConsumer(t.Context(), stream, consumer))
			}))
			require.True(t, struck.Load())
		})
	}
}

func TestTheListOfCasesIsWholeWhateverBefallsItsReader(t *testing.T) {
	t.Parallel()
	withAReaderInTrouble(t, setup{agent: payingAgent, model: obedient}, bus.Desk, func(w *world, environ []string) {
		w.tool("pay", http.StatusBadGateway, "")
		require.Equal(w, events.StatusHandoff, w.say("pay {}").Status)
		gateway := spawn(w.T, "gateway", environ, "--http", server.AnyPort)
		require.Contains(w, w.apiAt(gateway.site(w.T)).text("GET /v1/cases", ""), `"user":"ann"`)
	})
}

func TestTheGuardSeesEveryTurnWhateverBefallsItsReader(t *testing.T) {
	t.Parallel()
	withAReaderInTrouble(t, setup{agent: saying("old"), bare: true}, bus.Turns, func(w *world, environ []string) {
		w.work("router", "assembler", "executor")
		spawn(w.T, "summarizer", environ)
		w.run("rollout", writeFolder(w.T, saying("new")), "--share", "50")
		w.crowd(6, "hello")()
		w.awaitGuard("bot", 6)
	})
}

// awaitGuard waits until the guard has reported on so many turns of a rollout.
func (w *world) awaitGuard(agent string, turns int) {
	w.Helper()
	require.Eventually(w, func() bool {
		status, err := w.Releases.Status(w.Context(), agent)
		return err == nil && status.Guard != nil && status.Guard.Stable.Turns+status.Guard.Canary.Turns >= turns
	}, patience, 20*time.Millisecond)
}

func TestABackupStartsAgainWhenTheBrokerBreaksOff(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{embedded: true, agent: echoAgent, model: obedient})
	w.say("quokka")
	var tries atomic.Int64
	file := filepath.Join(t.TempDir(), "backup.zip")
	got := command(t, w.faultyLink("PUB $JS.API.STREAM.SNAPSHOT.TURNS", func(frame []byte, first bool) bool {
		if tries.Add(1); first {
			inbox := gjson.GetBytes(frame[bytes.IndexByte(frame, '{'):], "deliver_subject").Str
			// Nothing answers it, and until the broker has the subscription nothing hears it.
			for err := nats.ErrNoResponders; errors.Is(err, nats.ErrNoResponders); {
				_, err = w.Bus.Conn.RequestMsg(&nats.Msg{Subject: inbox, Header: nats.Header{"Status": {"500"}}}, time.Second)
			}
		}
		return true
	}), "", "backup", file)
	require.Zero(t, got.status, got.stderr)
	require.EqualValues(t, 2, tries.Load())
	w.restore(file)
	require.Equal(t, "quokka", w.lastCommit().Turn.Text)
}

func TestAScanMissesNoRecordThatIsReplacedMeanwhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{bare: true})
	const count = 2000 // more than a reader asks for at once
	put := func(i int) {
		_, err := w.Bus.JS.Publish(t.Context(), fmt.Sprint("desk.test.bot.ann.", i), nil)
		require.NoError(t, err)
	}
	for i := range count {
		put(i)
	}
	seen := map[string]bool{}
	for record, err := range w.Bus.Scan(t.Context(), bus.Desk, "desk.test.>") {
		require.NoError(t, err)
		if seen[record.Subject] = true; record.Sequence == 1 {
			put(0)
			put(count - 2)
		}
	}
	require.Len(t, seen, count)
}
