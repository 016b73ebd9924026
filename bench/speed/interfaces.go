package main

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"skillbus/internal/clustertest"
	"skillbus/internal/worker"
)

// variant is the workload with one thing changed.
type variant struct {
	name           string
	door           door
	language       language
	toolKind       string
	resultBytes    int
	apart, cluster bool
}

// doors times the workload through each interface, and with each kind of tool and of deployment.
func (r *runner) doors(ctx context.Context) error {
	if err := r.build(worker.Names...); err != nil {
		return err
	}
	wordy := func(l language) language {
		l.question += strings.Repeat(l.summary, 4)
		return l
	}
	heading("", "turns/s", "CPU ms a turn", "one user, p50 ms")
	for _, v := range []variant{
		{name: "NATS"},
		{name: "HTTP", door: overHTTP},
		{name: "HTTP, streamed in 10 pieces", door: overSSE(func(int) {})},
		{name: "OpenAI endpoint", door: overOpenAI},
		{name: "Chinese", language: chinese},
		{name: "Messages and results ten times as long", language: wordy(english), resultBytes: 10_000},
		{name: "The same in Chinese", language: wordy(chinese), resultBytes: 10_000},
		{name: "A `write` tool", toolKind: `"http": {"url": "${BACKEND}/tool"}`},
		{name: "An MCP tool", toolKind: `"effect": "read", "mcp": {"url": "${BACKEND}/mcp"}`},
		{name: "A command tool (curl)", toolKind: `"effect": "read", "command": ["curl", "-s", "--data-binary", "@-", "URL/tool"]`},
		{name: "A process for each worker", apart: true},
		{name: "Three brokers with TLS, whose CPU is not counted", cluster: true},
	} {
		if err := r.try(ctx, v); err != nil {
			return fmt.Errorf("%s: %w", v.name, err)
		}
	}
	return r.with(ctx, newSite(english, 0), plan{}, func(o *ours) error { return firstToken(ctx, o) })
}

func (r *runner) try(ctx context.Context, v variant) error {
	at := newSite(cmp.Or(v.language, english), 0)
	at.resultBytes = cmp.Or(v.resultBytes, at.resultBytes)
	p := plan{files: agentFiles(at.workload(), strings.Replace(cmp.Or(v.toolKind, readOverHTTP), "URL", at.URL, 1)), environ: []string{"SKILLBUS_ALLOW_COMMANDS=true"}}
	if v.apart {
		p.flags = []string{"--workers", "none"}
	}
	if v.cluster {
		cluster, err := clustertest.Start(ctx, filepath.Join(r.dir, "cluster"))
		if err != nil {
			return err
		}
		defer cluster.Stop()
		p.environ = cluster.Environ("admin")
	}
	return r.with(ctx, at, p, func(o *ours) error {
		for i := 0; v.apart && i < len(worker.Names); i++ {
			if err := o.add(ctx, worker.Names[i], nil); err != nil {
				return err
			}
			o.local.Tracing = true
		}
		if v.door != nil {
			o.door = v.door
		}
		// One round, which a first and short one sizes to some seconds.
		many, err := measure(ctx, o, o.backend, fresh(atOnce, 8, atOnce))
		if err == nil {
			many, err = measure(ctx, o, o.backend, fresh(atOnce*max(1, int(many.perSecond)/80), turnsEach, atOnce))
		}
		if err != nil {
			return err
		}
		one, err := alone(ctx, o, o.site)
		row(v.name, whole(many.perSecond), ms(many.cpu), ms(one.p50))
		return err
	})
}

func firstToken(ctx context.Context, o *ours) error {
	var mu sync.Mutex
	var waits []time.Duration
	o.door = overSSE(func(order int) {
		sent, _ := o.firstTokens.Load(order)
		mu.Lock()
		defer mu.Unlock()
		waits = append(waits, time.Since(sent.(time.Time)))
	})
	if _, err := o.run(ctx, fresh(50, turnsEach, 1)); err != nil {
		return err
	}
	fmt.Printf("\nFrom the model's first token to the HTTP client, one user: p50 %s ms, p99 %s ms.\n", ms(percentile(waits, 50)), ms(percentile(waits, 99)))
	return nil
}

// scale times one executor and four, each of which may have 8 turns with a model that takes 100 ms.
func (r *runner) scale(ctx context.Context) error {
	if err := r.build("executor"); err != nil {
		return err
	}
	at := newSite(english, 100*time.Millisecond)
	defer at.Close()
	o, err := r.serve(ctx, at, plan{flags: []string{"--workers", "router,assembler,summarizer,tracer"}})
	if err != nil {
		return err
	}
	defer o.stop()
	heading("executors", "turns/s", "÷ one executor")
	var first float64
	for _, executors := range []int{1, 4} {
		for len(o.running) <= executors {
			if err := o.add(ctx, "executor", []string{"SKILLBUS_CONCURRENCY=8"}); err != nil {
				return err
			}
		}
		got, err := measure(ctx, o, o.backend, fresh(atOnce, 10*executors, atOnce))
		if err != nil {
			return err
		} else if executors == 1 {
			first = got.perSecond
		}
		row(fmt.Sprint(executors), whole(got.perSecond), times(got.perSecond, first))
	}
	return nil
}
