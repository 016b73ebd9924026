package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"skillbus/internal/bus"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// Editor changes what runs, in someone's name. Each method returns its change, or nil if there was nothing to change.
// A turn that is sent after it returns sees the change.
type Editor struct {
	store      *Store
	by, reason string
}

// By returns an editor. The reason may be empty.
func (s *Store) By(who, reason string) Editor {
	return Editor{s, fmt.Sprintf("%.100s", who), fmt.Sprintf("%.300s", reason)}
}

// edit is one attempt at changing an agent's record.
type edit struct {
	Editor
	*State
	agent  string
	change *Change
	// touched asks for a write that is no change to the history.
	touched bool
}

// edit runs do on the latest record, again if another has written first.
func (e Editor) edit(ctx context.Context, agent string, mayCreate bool, do func(*edit) error) (*Change, error) {
	if events.CheckAgent(agent) != nil {
		return nil, unknown(agent)
	}
	var attempt *edit
	var failure error
	_, err := e.store.states.Update(ctx, agent, func(state *State) bool {
		attempt, state.Format = &edit{Editor: e, State: state, agent: agent}, events.Format
		if failure = unknown(agent); state.Stable.Release != "" || mayCreate {
			failure = do(attempt)
		}
		return failure == nil && (attempt.change != nil || attempt.touched)
	})
	if err = cmp.Or(err, failure); err != nil {
		return nil, err
	}
	if e.store.servings.Forget(agent); attempt.change != nil && attempt.change.From != "" {
		time.Sleep(bus.Staleness) // every router's copy is then too old to use
	}
	return attempt.change, nil
}

// record adds a change to the history.
func (e *edit) record(ctx context.Context, action Action, from, to string, share int) {
	change := Change{Number: 1, Time: time.Now().UTC(), By: e.by, Action: action, From: from, To: to, Share: share, Reason: e.reason}
	if len(e.History) > 0 {
		change.Number += e.History[0].Number
	}
	if from != "" {
		// A release that no longer loads can still be replaced.
		before, beforeErr := e.store.Load(ctx, from)
		if after, err := e.store.Load(ctx, to); err == nil && beforeErr == nil {
			const named = 8
			changed := skill.Changed(before, after)
			change.Skills, change.More = changed[:min(len(changed), named)], max(0, len(changed)-named)
		}
	}
	e.History = push(e.History, change, keptChanges)
	e.change = &e.History[0]
}

// pardon forgets the withdrawals that a folder overrules, now that someone has asked for it.
func (e *edit) pardon(ctx context.Context, folder *skill.Folder) error {
	revived, err := e.store.Revives(ctx, e.State, folder)
	e.Withdrawn = slices.DeleteFunc(e.Withdrawn, func(w Withdrawal) bool { return slices.Contains(revived, w.Release) })
	return err
}

// newRound starts the guard's evidence afresh, as who gets what has changed.
func (e *edit) newRound(ctx context.Context) error {
	turns, err := e.store.bus.JS.Stream(ctx, bus.Turns)
	if err == nil {
		e.Rollout.Round, e.Rollout.After = e.Rollout.Round+1, turns.CachedInfo().State.LastSeq
	}
	return err
}
