package e2e

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/mailbox"
	"skillbus/internal/model/modeltest"
	"skillbus/pkg/events"
)

// respawnUntil keeps one executor running, and returns the next reply.
func (w *world) respawnUntil(executor *atomic.Pointer[process], replies <-chan events.Reply) events.Reply {
	for timeout := w.deadline().Done(); ; {
		executor.Store(spawn(w.T, "executor", w.environ))
		select {
		case <-executor.Load().exited:
		case reply := <-replies:
			return reply
		case <-timeout:
			require.FailNow(w.T, "the turn is stuck")
		}
	}
}

func TestATurnThatKillsItsWorkersEndsInAnError(t *testing.T) {
	t.Parallel()
	var executor atomic.Pointer[process]
	w := newWorld(t, setup{agent: echoAgent, bare: true, env: []string{"SKILLBUS_ACK_WAIT=500ms"}, model: func(r *modeltest.Request) modeltest.Answer {
		if r.Said() == "poison" {
			executor.Load().kill()
		}
		return obedient(r)
	}})
	w.work("router", "assembler")
	replies := w.send("ann", "poison", "next")
	requireError(t, w.respawnUntil(&executor, replies), events.CodeCrashed, "no worker finished it")
	requireOK(t, await(t, replies), "echo: next")
}

func TestATurnThatKillsItsWorkersTakesNoOtherWithIt(t *testing.T) {
	t.Parallel()
	var executor atomic.Pointer[process]
	w := newWorld(t, setup{agent: echoAgent, bare: true, env: []string{"SKILLBUS_ACK_WAIT=1s"}, model: func(r *modeltest.Request) modeltest.Answer {
		victim := executor.Load()
		if time.Sleep(100 * time.Millisecond); r.Said() == "poison" {
			victim.kill()
		}
		time.Sleep(100 * time.Millisecond)
		return obedient(r)
	}})
	w.work("router", "assembler")
	var others []<-chan events.Reply
	for i := range 3 {
		others = append(others, w.send(fmt.Sprint("user-", i), "hello"))
	}
	requireError(t, w.respawnUntil(&executor, w.send("ann", "poison")), events.CodeCrashed, "no worker finished it")
	for _, replies := range others {
		requireOK(t, await(t, replies), "echo: hello")
	}
}

// awaitExcuse returns once the only turn that has been begun again is known to be waiting for its model.
func (w *world) awaitExcuse() {
	counts := bus.NewTable[mailbox.AttemptCount](w.Bus, bus.Attempts)
	for ctx := w.deadline(); ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		keys, _ := counts.Keys(ctx)
		if len(keys) == 0 {
			return
		} else if counted, _, err := counts.Get(ctx, keys[0]); err == nil && counted.Count == 0 {
			return
		}
	}
}

func TestATurnThatWaitsForItsModelIsNotBlamedForDeaths(t *testing.T) {
	t.Parallel()
	const deaths = 8
	var calls atomic.Int32
	var executor atomic.Pointer[process]
	var w *world
	w = newWorld(t, setup{agent: echoAgent, bare: true, env: []string{"SKILLBUS_ACK_WAIT=500ms"}, model: func(r *modeltest.Request) modeltest.Answer {
		if w.awaitExcuse(); calls.Add(1) <= deaths {
			executor.Load().kill()
		}
		return obedient(r)
	}})
	w.work("router", "assembler")
	requireOK(t, w.respawnUntil(&executor, w.send("ann", "hello")), "echo: hello")
	require.Greater(t, calls.Load(), int32(deaths))
}

func TestATurnThatKillsItsWorkersAfterASlowModelIsStillBlamed(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	var executor atomic.Pointer[process]
	var w *world
	agent := files{"bomb": `tools: [{name: bomb, effect: read, http: {method: GET, url: "${TOOLS}/bomb"}}]`}
	w = newWorld(t, setup{agent: agent, bare: true, env: []string{"SKILLBUS_ACK_WAIT=500ms"}, model: func(*modeltest.Request) modeltest.Answer {
		w.awaitExcuse()
		return modeltest.Use("bomb", "{}")
	}})
	w.tools.HandleFunc("/bomb", func(http.ResponseWriter, *http.Request) {
		calls.Add(1)
		executor.Load().kill()
	})
	w.work("router", "assembler")
	requireError(t, w.respawnUntil(&executor, w.send("ann", "hello")), events.CodeCrashed, "no worker finished it")
	require.LessOrEqual(t, calls.Load(), int32(6))
}
