package e2e

import (
	"flag"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/require"

	"skillbus/internal/bus"
	"skillbus/internal/model/modeltest"
	"skillbus/pkg/events"
)

var measure = flag.Bool("measure", false, "measure the figures of docs/limits.md and docs/data.md")

// pour stores turns from a connection of its own, so many at a time, as fast as the broker takes them.
func (w *world) pour(from, to, atOnce int, user func(i int) string) {
	conn, err := nats.Connect(w.Config.NATSURL)
	require.NoError(w, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(w, err)
	for i := from; i < to; i++ {
		_, err := js.PublishAsync(events.InSubject("bot", user(i)), []byte(`{"text":"hello"}`))
		if require.NoError(w, err); i%atOnce == 0 || i == to-1 {
			await(w, js.PublishAsyncComplete())
		}
	}
}

func TestMeasureOverload(t *testing.T) {
	if !*measure {
		t.Skip("it takes minutes; ask for it with -measure")
	}
	t.Run("flood", func(t *testing.T) {
		w := newWorld(t, setup{agent: echoAgent, model: obedient})
		report := func(when string, goOn func(asked int) bool) {
			var times []time.Duration
			for goOn(len(times)) {
				start := time.Now()
				requireOK(t, w.ask(fmt.Sprint(when, len(times)), events.Turn{Text: "hello"}), "hello")
				times = append(times, time.Since(start))
			}
			slices.Sort(times)
			t.Logf("%s: %d turns of others, median %s, p99 %s", when, len(times), times[len(times)/2], times[len(times)*99/100])
		}
		some := func(asked int) bool { return asked < 300 }
		report("quiet", some)
		for _, atOnce := range []int{1, 200} {
			poured := make(chan struct{}, 1)
			go func() {
				w.pour(0, 10_000, atOnce, func(int) string { return "mallory" })
				poured <- struct{}{}
			}()
			report(fmt.Sprintf("arriving %d at a time", atOnce), func(int) bool { return len(poured) == 0 })
		}
		report("waiting", some)
		start := time.Now()
		t.Logf("forgot %d inputs in %s", w.forget("mallory").Records[bus.Input], time.Since(start))
		report("after", some)
	})
	t.Run("stuck model", func(t *testing.T) {
		stuck := newBarrier(t)
		w := newWorld(t, setup{bare: true, agent: echoAgent, model: func(r *modeltest.Request) modeltest.Answer {
			stuck.pass()
			return obedient(r)
		}})
		// Apart, the stages fill STAGES. Together they would hold no more turns than they can run.
		w.work("router", "assembler")
		w.work("executor")
		sent := 0
		for _, users := range []int{10_000, 20_000, 40_000} {
			w.pour(sent, users, 200, func(i int) string { return fmt.Sprint("user", i) })
			require.Eventually(t, func() bool { return w.stored(bus.Stages) == w.Config.MaxActiveUsers }, 5*patience, time.Second)
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			t.Logf("%d users waiting: %d MiB of heap and stacks", users, (memory.HeapAlloc+memory.StackInuse)>>20)
			sent = users
		}
		start := time.Now()
		w.forget("user7")
		t.Logf("forgot one of them in %s", time.Since(start))
	})
}
