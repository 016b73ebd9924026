package task

import (
	"context"

	"golang.org/x/sync/errgroup"

	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// Enter starts a skill: it takes the skill's fields from the customer's text, and makes its prefetch calls, all at
// once. It returns a call for each prefetch; one that did not apply has no status.
func (t *Task) Enter(ctx context.Context, s *skill.Skill) ([]events.Call, error) {
	t.State(func(state *session.State) { state.Capture(s, t.Env.Turn.Text) })
	if len(s.Prefetch) == 0 || s.AnswersItself() {
		return nil, nil
	}
	scope, calls := t.Scope(s), make([]events.Call, len(s.Prefetch))
	var group errgroup.Group
	for i, prefetch := range s.Prefetch {
		group.Go(func() error {
			described, err := t.Describe(ctx, s.Tool(prefetch.Tool))
			if err != nil {
				return err
			}
			r := Request{Key: t.Key("%s%s%d", s.Name, session.PrefetchKey, i), Skill: s, Tool: described}
			// Until the conversation has given what the call needs, there is nothing to fetch.
			if holds, _ := prefetch.If.Holds(scope); !holds {
				return nil
			}
			if r.Arguments, err = Arguments(prefetch.With, scope.State, described.Parameters, scope); err == nil {
				_, _, err = t.prepare(r)
			}
			if _, recorded := t.RecordedCall(r.Key); err == nil || recorded {
				calls[i], err = t.Call(ctx, r)
				return err
			}
			return nil
		})
	}
	return calls, group.Wait()
}

// Describe returns a tool with its parameters known.
func (t *Task) Describe(ctx context.Context, declared *skill.Tool) (*skill.Tool, error) {
	described, err := t.Tools.Describe(ctx, t.Agent, declared)
	if err != nil && ctx.Err() == nil {
		return nil, events.Errorf(events.CodeToolFailed, "tool %s: %v", declared.Name, err)
	}
	return described, err
}
