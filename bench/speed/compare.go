package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// The workload's shape.
const (
	turnsEach = 20
	atOnce    = 64
	rounds    = 3
)

// contender is a system, with the number of users that keeps it busy for some seconds.
type contender struct {
	name  string
	users int
	start func(context.Context, site) (system, error)
}

func (r *runner) contenders() []contender {
	return []contender{
		{"skillbus", 10 * atOnce, func(ctx context.Context, at site) (system, error) { return r.serve(ctx, at, plan{}) }},
		{"LangGraph.js with Postgres", atOnce, r.langGraph},
		{"Eino, storing nothing", 10 * atOnce, r.eino},
	}
}

// typical warms a system up, and returns the middle one of some rounds by throughput.
func typical(ctx context.Context, s system, at site, users int) (result, error) {
	results := make([]result, rounds)
	_, err := s.run(ctx, fresh(atOnce, turnsEach, atOnce))
	for i := 0; i < rounds && err == nil; i++ {
		results[i], err = measure(ctx, s, at.backend, fresh(users, turnsEach, atOnce))
	}
	slices.SortFunc(results, func(a, b result) int { return cmp.Compare(a.perSecond, b.perSecond) })
	return results[rounds/2], err
}

// alone times one user at a time.
func alone(ctx context.Context, s system, at site) (result, error) {
	return measure(ctx, s, at.backend, fresh(15, turnsEach, 1))
}

// quick times skillbus alone, for use while changing it.
func (r *runner) quick(ctx context.Context) error { return r.compare(ctx, r.contenders()[:1]) }

func (r *runner) peers(ctx context.Context) error { return r.compare(ctx, r.contenders()) }

func (r *runner) compare(ctx context.Context, contenders []contender) error {
	at := newSite(english, 0)
	defer at.Close()
	heading("", "turns/s", "CPU ms a turn", "of that, in its database", "one user, p50 ms", "p99 ms")
	var busy, lone []result
	for _, c := range contenders {
		s, err := c.start(ctx, at)
		if err != nil {
			return err
		}
		many, err := typical(ctx, s, at, c.users)
		var one result
		if err == nil {
			one, err = alone(ctx, s, at)
		}
		if s.stop(); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		busy, lone = append(busy, many), append(lone, one)
		row(c.name, whole(many.perSecond), ms(many.cpu), ms(many.childCPU), ms(one.p50), ms(one.p99))
	}
	for i, c := range contenders[1:] {
		row("skillbus ÷ "+c.name, times(busy[0].perSecond, busy[i+1].perSecond), times(busy[0].cpu, busy[i+1].cpu), "", times(lone[0].p50, lone[i+1].p50), times(lone[0].p99, lone[i+1].p99))
	}
	return nil
}

// crowd times 2,000 users at once behind a slow model.
func (r *runner) crowd(ctx context.Context) error {
	const users = 2000
	at := newSite(english, 500*time.Millisecond)
	defer at.Close()
	heading("", "turns a user", "turns/s", "p50 ms", "peak MiB, without its database")
	var speeds []float64
	for i, c := range r.contenders()[:2] {
		s, err := c.start(ctx, at)
		if err != nil {
			return err
		}
		turns := []int{turnsEach, 3}[i] // a short history favours the peer, and saves six minutes
		got, err := measure(ctx, s, at.backend, fresh(users, turns, users))
		if s.stop(); err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		speeds = append(speeds, got.perSecond)
		row(c.name, fmt.Sprint(turns), whole(got.perSecond), whole(got.p50.Seconds()*1000), fmt.Sprint(got.peak>>20))
	}
	row("ratio", "", times(speeds[0], speeds[1]), "", "")
	return nil
}
