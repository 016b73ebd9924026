package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"skillbus/deploy"
	"skillbus/internal/bus"
	"skillbus/internal/clustertest"
	"skillbus/internal/worker"
)

// fault is one thing that goes wrong. It returns once it has put right whatever would not mend itself.
type fault struct {
	name   string
	strike func(ctx context.Context, r *rig, random *rand.Rand) error
	// Two faults that need the same thing do not strike together.
	needs string
	// abrupt says that it can cost a write its result. alone gives it a round to itself.
	abrupt, alone bool
	// lingers says that the next rounds need not wait for it.
	lingers bool
}

// deckOf returns the faults that are shuffled and dealt, over and over.
func deckOf(only []string) (deck []fault, _ error) {
	for _, kind := range append([]string{"serve"}, worker.Names...) {
		deck = append(deck,
			fault{name: "kill-" + kind, strike: onWorker(kind, kill), needs: kind, abrupt: true},
			fault{name: "pause-" + kind, strike: onWorker(kind, pause), needs: kind, abrupt: true},
			fault{name: "cut-" + kind, strike: onWorker(kind, cut), needs: kind, abrupt: true})
	}
	for _, name := range []string{"model-slow", "model-hangs", "model-floods", "model-nonsense", "tool-slow", "tool-hangs", "tool-floods", "tool-nonsense", "model-minutes"} {
		deck = append(deck, fault{name: name, strike: oddTurn(name), lingers: true})
	}
	deck = append(deck,
		fault{name: "crash", strike: oddTurn("crash"), abrupt: true, alone: true},
		fault{name: "scale", strike: scale, needs: "broker"},
		fault{name: "rolling-restart", strike: rollingRestart, alone: true},
		fault{name: "leader-killed", strike: onLeader(killNode), needs: "broker", abrupt: true},
		fault{name: "leader-paused", strike: onLeader(pauseNode), needs: "broker", abrupt: true},
		fault{name: "broker-restart", strike: restartBroker, needs: "broker", abrupt: true},
		fault{name: "storage-full", strike: fillStorage, needs: "broker", abrupt: true},
		fault{name: "clickhouse-down", strike: dropClickHouse, lingers: true})
	matches := func(f fault) func(string) bool {
		return func(prefix string) bool { return strings.HasPrefix(f.name, prefix) }
	}
	for _, prefix := range only {
		if !slices.ContainsFunc(deck, func(f fault) bool { return matches(f)(prefix) }) {
			return nil, fmt.Errorf("no fault's name starts with %q; the names are %s", prefix, names(deck))
		}
	}
	return slices.DeleteFunc(deck, func(f fault) bool { return only != nil && !slices.ContainsFunc(only, matches(f)) }), nil
}

func names(faults []fault) string {
	var all []string
	for _, f := range faults {
		all = append(all, f.name)
	}
	return strings.Join(all, ", ")
}

// outage is longer than the ack deadline, so that a worker's turns go to others while it still has them.
func (p plan) outage(random *rand.Rand) time.Duration {
	if p.sabotage != "" {
		return 4 * p.ackWait // the damage shows only if another worker finishes the turn meanwhile
	}
	return p.ackWait*11/10 + time.Duration(random.Int64N(int64(p.ackWait/2)))
}

// A harm is done to a worker at once, and mended later.
type harm func(*fleet, *member) (mend func())

func kill(f *fleet, m *member) func() {
	f.doom(m, false).Kill()
	return nil
}

func pause(f *fleet, m *member) func() {
	process := f.process(m)
	process.Signal(syscall.SIGSTOP)
	return func() { process.Signal(syscall.SIGCONT) }
}

func cut(_ *fleet, m *member) func() { return m.link.cut() }

// onWorker harms a worker of a kind. One that calls the model and the tools is caught in the middle of a call.
func onWorker(kind string, h harm) func(context.Context, *rig, *rand.Rand) error {
	return func(ctx context.Context, r *rig, random *rand.Rand) error {
		victims := slices.DeleteFunc(r.fleet.current()[:len(standing)], func(m *member) bool { return m.kind != kind })
		m := victims[random.IntN(len(victims))]
		if err := r.fleet.awaitReady(ctx, m); err != nil {
			return err
		}
		done := make(chan func(), 1)
		strike := sync.OnceFunc(func() { done <- h(r.fleet, m) })
		if kind == "executor" || kind == "serve" {
			r.backend.traps.Store(m.name, strike)
			until(ctx, max(r.ackWait, 5*time.Second), func() bool { return len(done) > 0 })
		}
		strike()
		if mend := <-done; mend != nil {
			sleep(ctx, r.outage(random))
			mend()
		}
		return r.fleet.awaitReady(ctx, m)
	}
}

// oddTurn sends a turn that makes the model or a tool misbehave.
func oddTurn(kind string) func(context.Context, *rig, *rand.Rand) error {
	return func(ctx context.Context, r *rig, random *rand.Rand) error {
		r.load.converse(ctx, fmt.Sprint("odd-", random.Uint32()), "s", random, kind)
		return nil
	}
}

// scale adds workers, and takes them away again.
func scale(ctx context.Context, r *rig, random *rand.Rand) (err error) {
	var added []*member
	for _, i := range random.Perm(len(worker.Names))[:3] {
		m, err := r.fleet.add(ctx, worker.Names[i])
		if err != nil {
			return err
		}
		added = append(added, m)
	}
	sleep(ctx, r.ackWait/2)
	for _, m := range added {
		err = errors.Join(err, r.fleet.drain(ctx, m, true))
	}
	return err
}

func rollingRestart(ctx context.Context, r *rig, _ *rand.Rand) error {
	for _, m := range r.fleet.current() {
		process := r.fleet.process(m)
		if err := r.fleet.drain(ctx, m, false); err != nil {
			return err
		} else if !process.Succeeded() {
			return fmt.Errorf("%s failed as it drained: %s", m.name, process.LastWords())
		}
		if err := r.fleet.awaitReady(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

// onLeader takes out the node that leads one of the protocol's streams.
func onLeader(h func(*clustertest.Node) (mend func() error)) func(context.Context, *rig, *rand.Rand) error {
	return func(ctx context.Context, r *rig, random *rand.Rand) error {
		name, leader := []string{bus.Input, bus.Stages, bus.Turns, bus.Replies}[random.IntN(4)], -1
		if !until(ctx, processPatience, func() bool {
			if stream, err := r.admin.JS.Stream(ctx, name); err == nil {
				leader = slices.IndexFunc(r.cluster.Nodes, func(n *clustertest.Node) bool { return n.Name == stream.CachedInfo().Cluster.Leader })
			}
			return leader >= 0
		}) {
			return fmt.Errorf("%s has no leader", name)
		}
		mend := h(r.cluster.Nodes[leader])
		sleep(ctx, r.outage(random))
		return errors.Join(mend(), r.cluster.AwaitHealthy(ctx))
	}
}

func killNode(n *clustertest.Node) func() error {
	n.Kill()
	return n.Start
}

// A node that wakes up still takes itself for the leader, and answers reads from the past.
func pauseNode(n *clustertest.Node) func() error {
	n.Signal(syscall.SIGSTOP)
	return func() error {
		n.Signal(syscall.SIGCONT)
		return nil
	}
}

func restartBroker(ctx context.Context, r *rig, _ *rand.Rand) (err error) {
	r.cluster.Stop()
	sleep(ctx, r.ackWait/5)
	for _, node := range r.cluster.Nodes {
		err = errors.Join(err, node.Start())
	}
	return errors.Join(err, r.cluster.AwaitHealthy(ctx))
}

// fillStorage lowers the account's limit to less than it has in use.
func fillStorage(ctx context.Context, r *rig, random *rand.Rand) error {
	shipped, err := fs.ReadFile(deploy.Broker, "nats/storage.conf")
	if err != nil {
		return err
	}
	before := r.load.full.Load()
	if err := r.cluster.Configure("storage.conf", []byte("max_file: 1KB")); err != nil {
		return err
	}
	if !until(ctx, processPatience, func() bool { return r.load.full.Load() > before }) {
		return errors.New("the broker went on taking turns with its storage full")
	}
	sleep(ctx, r.outage(random))
	return r.cluster.Configure("storage.conf", shipped)
}

// dropClickHouse lasts a minute under the default ack deadline.
func dropClickHouse(ctx context.Context, r *rig, _ *rand.Rand) error {
	defer r.toTraces.refuse()()
	sleep(ctx, 6*r.ackWait)
	return nil
}
