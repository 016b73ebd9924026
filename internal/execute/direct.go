package execute

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"

	"skillbus/internal/phrase"
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/internal/template"
	"skillbus/internal/tool"
)

// answerByFlow lets a direct or composed skill answer the customer, with no model in charge.
func (t *turn) answerByFlow(ctx context.Context, s *skill.Skill) error {
	if p := t.Approved; p != nil && p.Input != nil && len(t.tried) == 0 {
		t.root, t.rootInput = p.Root, p.Input
	} else {
		input, err := t.gather(s)
		if err != nil {
			return err
		}
		t.root, t.rootInput = t.Key("s%d", len(t.tried)), input
	}
	scope, err := t.runFlow(ctx, t.root, s, t.rootInput)
	if f := (*failure)(nil); errors.As(err, &f) {
		return t.giveUp(f)
	} else if err != nil {
		return err
	}
	end := &ending{}
	err = say(s.Flow.Reply, scope, end)
	if t.usedCache(t.root) {
		end.text += " " + phrase.Stale.In(t.Env.Language)
	}
	return err
}

// gather takes a flow's input from state, or ends the turn with a question for the first value that is missing.
func (t *turn) gather(s *skill.Skill) (json.RawMessage, error) {
	if awaited := s.State[t.Env.Session.Awaiting]; awaited != nil && awaited.Pattern == nil && len(awaited.From) == 0 && t.Env.Session.Skill == s.Name {
		t.State(func(state *session.State) { state.Set(awaited, strings.TrimSpace(t.Env.Turn.Text)) })
	}
	scope := t.Scope(s)
	for _, name := range needed(s) {
		if scope.State[name] == nil {
			return nil, say(s.Flow.Ask[name], scope, &ending{awaits: name, text: phrase.Ask.In(t.Env.Language, humanize(name))})
		}
	}
	input := task.Pick(scope.State, s.Input)
	if s.Input != nil {
		if err := tool.Tidy(input, s.Input, t.Today()); err != nil {
			t.forget(s)
			return nil, t.giveUp(&failure{s.Name, tool.Refused, err.Error(), true})
		}
	}
	return template.JSON(input)
}

// needed lists the state fields that a flow cannot start without, in the order to ask for them.
func needed(s *skill.Skill) []string {
	ask := s.Flow.Ask
	names := slices.Sorted(maps.Keys(ask))
	slices.SortStableFunc(names, func(a, b string) int { return ask[a].At.Line - ask[b].At.Line })
	shapes := []*skill.Schema{s.Input}
	if s.Direct != nil && s.Tool(s.Direct.Tool) != nil {
		shapes = append(shapes, s.Tool(s.Direct.Tool).Parameters)
	}
	for _, shape := range shapes {
		if shape == nil {
			continue
		}
		for _, name := range shape.Required {
			if field := s.State[name]; field != nil && (field.Pattern != nil || field.Free()) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// forget clears the values that the customer gave a flow, once they have proved wrong, so that it asks again.
func (t *turn) forget(s *skill.Skill) {
	t.State(func(state *session.State) {
		for _, name := range needed(s) {
			state.Set(s.State[name], nil)
		}
	})
}
