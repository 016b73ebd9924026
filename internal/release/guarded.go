package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"skillbus/internal/bus"
	"skillbus/internal/webhook"
)

// guardName is who the history says made the guard's changes.
const guardName = "guard"

// noticePrefix and an Action make the type of a webhook.
const noticePrefix = "release."

// asGuard edits a record only if its rollout is still the one that the evidence is about. So of any number of guards
// that reach a verdict, one acts.
func (s *Store) asGuard(ctx context.Context, agent string, seen *Rollout, reason string, do func(*edit) error) (*Change, error) {
	return s.By(guardName, reason).edit(ctx, agent, false, func(e *edit) error {
		if !seen.SameRound(e.Rollout) {
			return nil
		}
		err := do(e)
		if e.change != nil {
			e.Untold = append(e.Untold, *e.change)
		}
		return err
	})
}

// Condemn rolls a canary back for the guard.
func (s *Store) Condemn(ctx context.Context, agent string, seen *Rollout, evidence Comparison) (*Change, error) {
	return s.asGuard(ctx, agent, seen, evidence.String(), func(e *edit) error {
		e.withdrawCanary(ctx)
		e.change.Evidence = &evidence
		return nil
	})
}

// Promote takes the next step for the guard.
func (s *Store) Promote(ctx context.Context, agent string, seen *Rollout, reason string) (*Change, error) {
	share, _ := seen.Next()
	return s.asGuard(ctx, agent, seen, reason, func(e *edit) error { return e.step(ctx, share) })
}

// EndRound starts the guard's evidence afresh, after a sequence of TURNS.
func (s *Store) EndRound(ctx context.Context, agent string, seen *Rollout, after uint64) error {
	_, err := s.asGuard(ctx, agent, seen, "", func(e *edit) error {
		e.Rollout.Round, e.Rollout.After, e.touched = seen.Round+1, after, true
		return nil
	})
	return err
}

// Tell queues the webhook of one of the guard's changes, and notes that it has.
func (s *Store) Tell(ctx context.Context, agent string, change *Change) error {
	id := fmt.Sprintf("r-%s-%s-%d", s.bus.Epoch(), agent, change.Number)
	if err := webhook.Enqueue(ctx, s.bus, agent, "", id, noticePrefix+string(change.Action), change); err != nil {
		return err
	}
	_, err := s.By(guardName, "").edit(ctx, agent, false, func(e *edit) error {
		e.Untold, e.touched = slices.DeleteFunc(e.Untold, func(c Change) bool { return c.Number == change.Number }), true
		return nil
	})
	return err
}

// CanaryOf returns the canary that a notice from Tell is about, or "" for any other notice.
func CanaryOf(notice *webhook.Notice) string {
	var change Change
	if !strings.HasPrefix(notice.Type, noticePrefix) || json.Unmarshal(notice.Data, &change) != nil {
		return ""
	} else if change.Action == RolledBack {
		return change.From
	}
	return change.To
}

// Watch calls changed with each agent's record, and again whenever it changes, until ctx ends or the broker fails.
func (s *Store) Watch(ctx context.Context, changed func(agent string, state *State)) error {
	table, err := s.bus.JS.KeyValue(ctx, bus.Releases)
	if err != nil {
		return err
	}
	watcher, err := table.WatchAll(ctx)
	if err != nil {
		return err
	}
	defer watcher.Stop() //nolint:errcheck // it also ends with ctx
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case entry, open := <-watcher.Updates():
			if !open {
				return errors.New("the watch of the releases has ended")
			} else if entry == nil {
				continue // it marks the end of the records that were there
			}
			var state State
			if entry.Operation() != jetstream.KeyValuePut || bus.Decode(entry.Value(), &state) == nil {
				changed(entry.Key(), &state)
			}
		}
	}
}
