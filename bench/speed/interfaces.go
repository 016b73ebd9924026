package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"skillbus/internal/worker"
)

// doors times the workload through each interface, in Chinese, and with each worker in a process of its own.
func (r *runner) doors(ctx context.Context) error {
	if err := r.build(worker.Names...); err != nil {
		return err
	}
	heading("", "turns/s", "CPU ms a turn", "one user, p50 ms")
	for _, c := range []struct {
		name     string
		door     door
		language language
		apart    bool
	}{
		{"NATS", overNATS, english, false},
		{"NATS, in Chinese", overNATS, chinese, false},
		{"NATS, a process for each worker", overNATS, english, true},
		{"HTTP", overHTTP, english, false},
		{"HTTP, streamed in 10 pieces", overSSE(func(int) {}), english, false},
		{"OpenAI endpoint", overOpenAI, english, false},
	} {
		err := r.with(ctx, c.language, 0, c.apart, func(o *ours) error {
			o.door = c.door
			many, err := typical(ctx, o, o.site, 5*atOnce)
			if err != nil {
				return err
			}
			one, err := alone(ctx, o, o.site)
			row(c.name, whole(many.perSecond), ms(many.cpu), ms(one.p50))
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return r.with(ctx, english, 0, false, func(o *ours) error { return firstToken(ctx, o) })
}

// with lends a server. Apart gives each worker a process of its own.
func (r *runner) with(ctx context.Context, l language, delay time.Duration, apart bool, use func(*ours) error) error {
	at := newSite(l, delay)
	defer at.Close()
	var flags []string
	if apart {
		flags = []string{"--workers", "none"}
	}
	o, err := r.serve(ctx, at, nil, flags...)
	if err != nil {
		return err
	}
	defer o.stop()
	for i := 0; apart && i < len(worker.Names); i++ {
		if err := o.add(ctx, worker.Names[i], nil); err != nil {
			return err
		}
		o.local.Tracing = true
	}
	return use(o)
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
	o, err := r.serve(ctx, at, nil, "--workers", "router,assembler,summarizer,tracer")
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
