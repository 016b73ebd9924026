package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/model/modeltest"
	"skillbus/internal/worker"
	"skillbus/pkg/events"
)

func TestTwoProcessesOfEachWorker(t *testing.T) {
	t.Parallel()
	const burst = 50
	stuck, release := make(chan struct{}), make(chan struct{})
	w := newWorld(t, setup{agent: echoAgent, bare: true, traces: true, model: func(r *modeltest.Request) modeltest.Answer {
		if r.Said() == "turn <10>" {
			close(stuck)
			<-release
		}
		return obedient(r)
	}})
	var processes []*process
	for _, name := range append(worker.Names, worker.Names...) {
		processes = append(processes, spawn(t, name, w.environ))
	}
	texts := make([]string, burst)
	for i := range texts {
		texts[i] = fmt.Sprintf("turn <%d>", i)
	}
	replies := w.send("ann", texts...)
	await(t, stuck)
	requireOK(t, w.plain("bot.bob", `{"text": "not held up"}`), "echo: not held up")
	close(release)

	for _, text := range texts {
		requireOK(t, await(t, replies), "echo: "+text)
	}
	var asked []*modeltest.Request
	for _, request := range w.asked("execute") {
		if strings.HasPrefix(request.Said(), "turn") {
			asked = append(asked, request)
		}
	}
	require.Len(t, asked, burst)
	for i := 1; i < burst; i++ {
		require.Contains(t, asked[i].Text(), "echo: "+texts[i-1])
	}
	w.settle()
	require.Equal(t, "51\t51", w.sql("SELECT count(), countIf(status = 'ok') FROM turns"))
	require.NotEqual(t, "0", w.sql("SELECT count() FROM model_calls WHERE purpose = 'summary'"))

	for _, p := range processes {
		await(t, p.ready)
		require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	}
	for _, p := range processes {
		await(t, p.exited)
		require.True(t, p.ProcessState.Success(), p.said())
	}
}

func TestAStoppingWorkerFinishesItsTurns(t *testing.T) {
	t.Parallel()
	busy, release := make(chan struct{}), make(chan struct{})
	w := newWorld(t, setup{agent: echoAgent, bare: true, env: []string{"SKILLBUS_DRAIN=1m"}, model: func(r *modeltest.Request) modeltest.Answer {
		close(busy)
		<-release
		return obedient(r)
	}})
	w.work("router", "assembler")
	executor := spawn(t, "executor", w.environ)
	replies := w.send("ann", "hello")
	await(t, busy)
	require.NoError(t, executor.Process.Signal(syscall.SIGTERM))
	close(release)
	requireOK(t, await(t, replies), "echo: hello")
	await(t, executor.exited)
}

// A call that outlasts the ack deadline three times over is made once.
func TestHeartbeatsKeepASlowTurn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: files{"pay": `tools: [{name: pay, http: {url: "${TOOLS}/pay"}, timeout: 1m}]`}, model: obedient, env: []string{"SKILLBUS_ACK_WAIT=3s"}})
	w.tools.HandleFunc("/pay", func(response http.ResponseWriter, _ *http.Request) {
		time.Sleep(10 * time.Second)
		fmt.Fprint(response, "paid")
	})
	requireOK(t, w.say("pay {}"), "paid")
	require.Len(t, w.called("pay"), 1)
	require.Len(t, w.asked("execute"), 2)
}

func TestLargeRecordsPassThroughEveryStage(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{traces: true, model: obedient, agent: files{"big": `
prefetch: [dump]
tools: [{name: dump, http: {method: GET, url: "${TOOLS}/dump"}}]`}})
	w.tool("dump", http.StatusOK, `{"rows":"`+strings.Repeat("数据 data ", 70_000)+`"}`)
	requireOK(t, w.say("one"), "echo: one")
	requireOK(t, w.say("two"), "echo: two")
	require.Equal(t, "2", w.sql("SELECT countIf(length(result) > 800000) FROM calls"))
}

func TestHealthEndpoints(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{agent: echoAgent, model: obedient})
	w.say("hello")
	for path, want := range map[string]string{"/healthz": "ok", "/readyz": "ok", "/metrics": `skillbus_handler_execution_time_seconds_count{handler_name="input"`} {
		require.Eventually(t, func() bool {
			response, err := http.Get(w.Site.URL + path)
			require.NoError(t, err)
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			return response.StatusCode == http.StatusOK && strings.Contains(string(body), want)
		}, patience, 10*time.Millisecond, path)
	}
}

func TestARecordThatCannotBeReadHoldsUpNoOtherTrace(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{traces: true, agent: echoAgent, model: obedient})
	_, err := w.Bus.JS.Publish(t.Context(), "turn.aside.bot.bob", []byte{events.Format + 1})
	require.NoError(t, err)
	requireOK(t, w.say("hello"), "echo: hello")
	require.Eventually(t, func() bool {
		depth, err := w.Bus.Depth(t.Context(), worker.TraceQueue)
		return err == nil && depth.Waiting == 0 && depth.Held == 1
	}, patience, 10*time.Millisecond, "the later format waits for a tracer that knows it, alone")
	_, err = w.Bus.Take(t.Context(), bus.Turns, 1)
	require.NoError(t, err)
	require.Equal(t, "hello", w.sql("SELECT text FROM turns"))
}
