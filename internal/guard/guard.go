// Package guard compares each canary with its stable release, rolls back one that is worse, and takes a scheduled
// rollout through its steps. It reads the stream of commits, so it needs no ClickHouse. docs/releases.md explains its test.
package guard

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"skillbus/internal/bus"
	"skillbus/internal/mailbox"
	"skillbus/internal/release"
)

const (
	// pause is the wait after a failure.
	pause = 2 * time.Second
	// The guard that made a change has this long to queue its webhook, before the others take it to have died.
	tellingTime = 10 * time.Second
)

// guard looks after every agent's rollout.
type guard struct {
	bus       *bus.Bus
	releases  *release.Store
	mailboxes *mailbox.Mailboxes
	running   sync.WaitGroup
}

// Start runs a guard until stop returns. Any number may run. With no rollout, it only waits to hear of one.
func Start(b *bus.Bus, releases *release.Store, mailboxes *mailbox.Mailboxes) (stop func()) {
	g := &guard{bus: b, releases: releases, mailboxes: mailboxes}
	ctx, cancel := context.WithCancel(context.Background())
	g.running.Go(func() { persist(ctx, "the guard cannot watch the releases", g.watch) })
	return func() {
		cancel()
		g.running.Wait()
	}
}

// persist tries something until it succeeds, and logs the first failure.
func persist(ctx context.Context, complaint string, try func(context.Context) error) {
	for logged := false; ; logged = true {
		err := try(ctx)
		if err == nil || ctx.Err() != nil {
			return
		} else if !logged {
			slog.Warn(complaint, "error", err)
		}
		if !wait(ctx, pause) {
			return
		}
	}
}

func wait(ctx context.Context, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-ctx.Done():
		return false
	}
}

// watch follows each round of each rollout, for as long as it is the current one.
func (g *guard) watch(ctx context.Context) error {
	type followed struct {
		*release.Rollout
		stop context.CancelFunc
	}
	rounds := map[string]followed{}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return g.releases.Watch(ctx, func(agent string, state *release.State) {
		if len(state.Untold) > 0 {
			g.running.Go(func() { g.tellLate(ctx, agent, state.Untold[len(state.Untold)-1].Number) })
		}
		if known, ok := rounds[agent]; ok && known.SameRound(state.Rollout) {
			return
		} else if ok {
			known.stop()
			delete(rounds, agent)
		}
		if state.Rollout == nil {
			return
		}
		following, stop := context.WithCancel(ctx)
		rounds[agent] = followed{state.Rollout, stop}
		g.running.Go(func() {
			persist(following, "the guard cannot see the rollout of "+agent+", which stays as it is", func(ctx context.Context) error {
				return g.follow(ctx, agent, state.Serving)
			})
		})
	})
}

// act makes a change and tells of it. The change itself ends the round, and must not cut its own telling short.
func (g *guard) act(ctx context.Context, agent string, do func(context.Context) (*release.Change, error)) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tellingTime)
	defer cancel()
	change, err := do(ctx)
	if err != nil || change == nil {
		return err
	}
	level := slog.LevelInfo
	if change.Evidence != nil {
		level = slog.LevelWarn
	}
	slog.Log(ctx, level, "the guard has acted", "agent", agent, "action", change.Action, "from", change.From, "to", change.To, "share", change.Share, "reason", change.Reason)
	return g.releases.Tell(ctx, agent, change)
}

// tellLate queues the webhooks, up to a change, that the guard which acted has not.
func (g *guard) tellLate(ctx context.Context, agent string, through int) {
	if !wait(ctx, tellingTime) {
		return
	}
	persist(ctx, "the guard cannot queue a webhook", func(ctx context.Context) error {
		state, err := g.releases.State(ctx, agent)
		for _, change := range state.Untold {
			if err == nil && change.Number <= through {
				err = g.releases.Tell(ctx, agent, &change)
			}
		}
		return err
	})
}
