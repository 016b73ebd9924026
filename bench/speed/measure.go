package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// load is some users, each of whom sends a turn when the one before is answered.
type load struct {
	// Prefix starts the users' names. A load that repeats one carries on their conversations.
	Prefix string `json:"prefix"`
	Users  int    `json:"users"`
	Turns  int    `json:"turns"`
	AtOnce int    `json:"at_once"`
}

var loads atomic.Int64

// fresh is a load of users that nobody has seen.
func fresh(users, turns, atOnce int) load {
	return load{fmt.Sprintf("u%d-", loads.Add(1)), users, turns, atOnce}
}

// system is something to time.
type system interface {
	// run returns each turn's latency, once nothing is left to do. It fails if any answer is wrong.
	run(ctx context.Context, l load) ([]time.Duration, error)
	processes() []*process
	stop()
}

// result is one timed load.
type result struct {
	perSecond float64
	// cpu is for each turn, and childCPU is the part of it in child processes: ClickHouse, or Postgres's back ends.
	cpu, childCPU, p50, p99 time.Duration
	peak                    uint64
}

func measure(ctx context.Context, s system, b *backend, l load) (result, error) {
	before, err := costOf(s.processes())
	if err != nil {
		return result{}, err
	}
	began, calls := time.Now(), b.calls.Load()
	latencies, err := s.run(ctx, l)
	if err != nil {
		return result{}, err
	}
	took, turns := time.Since(began), l.Users*l.Turns
	if calls = b.calls.Load() - calls; len(latencies) != turns || int(calls) != turns {
		return result{}, fmt.Errorf("%d turns gave %d answers and %d tool calls", turns, len(latencies), calls)
	}
	after, err := costOf(s.processes())
	each := time.Duration(turns)
	return result{
		float64(turns) / took.Seconds(), (after.cpu - before.cpu) / each, (after.childCPU - before.childCPU) / each,
		percentile(latencies, 50), percentile(latencies, 99), after.peak,
	}, err
}

func percentile(times []time.Duration, percent int) time.Duration {
	slices.Sort(times)
	return times[len(times)*percent/100]
}

func ms(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()*1000) }
