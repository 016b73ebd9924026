package release

import (
	"cmp"
	"context"
	"fmt"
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
	agent   string
	change  *Change
	folders map[string]*skill.Folder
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
		attempt, state.Format = &edit{Editor: e, State: state, agent: agent, folders: map[string]*skill.Folder{}}, events.Format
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
		const named = 8
		changed := changedParts(e.files(ctx, from), e.files(ctx, to))
		change.Skills, change.More = changed[:min(len(changed), named)], max(0, len(changed)-named)
	}
	e.History = push(e.History, change, keptChanges)
	e.change = &e.History[0]
}

// files returns a release's folder. One that cannot be read is taken as empty, so that it can still be replaced.
func (e *edit) files(ctx context.Context, release string) *skill.Folder {
	if e.folders[release] == nil {
		folder, err := e.store.folder(ctx, release)
		if err != nil {
			folder = &skill.Folder{Files: map[string]skill.File{}}
		}
		e.folders[release] = folder
	}
	return e.folders[release]
}

// newRound starts the guard's evidence afresh, as who gets what has changed.
func (e *edit) newRound(ctx context.Context) error {
	turns, err := e.store.bus.JS.Stream(ctx, bus.Turns)
	if err == nil {
		e.Rollout.Round, e.Rollout.After = e.Rollout.Round+1, turns.CachedInfo().State.LastSeq
	}
	return err
}
