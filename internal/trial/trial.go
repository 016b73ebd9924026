// Package trial runs one skill on given arguments, through the stages that a routed turn would pass.
package trial

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.yaml.in/yaml/v3"

	"skillbus/internal/local"
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/pkg/events"
)

// Run takes the first turn of a new chat in the skill. It adapts the skill to the input, so the agent must be the
// caller's own, and serve no other chat.
func Run(ctx context.Context, chat *local.Chat, s *skill.Skill, in Input) (*events.Envelope, error) {
	turn := events.Turn{Text: in.Text}
	if in.Locale != "" {
		turn.Metadata = map[string]any{"locale": in.Locale}
	}
	if s.Flow == nil && in.Text == "" {
		if len(in.Arguments) == 0 {
			return nil, fmt.Errorf("a model runs %s, so it needs the customer's text, or arguments", s.Name)
		}
		turn.Text = template.Show(in.Arguments)
	}
	if s.Flow != nil && s.Flow.Reply == nil {
		// It would answer a caller, and so shows its output.
		s.Flow.Reply = &template.Text{}
		if err := s.Flow.Reply.UnmarshalYAML(&yaml.Node{Kind: yaml.ScalarNode, Value: `{{ result ?? "null" }}`}); err != nil {
			return nil, err
		}
	}
	if err := seed(chat, s, in.Arguments); err != nil {
		return nil, err
	}
	env := chat.Open(turn)
	env.Route = events.Route{Skill: s.Name, Method: events.RouteOnly, Confidence: 1}
	return env, chat.Finish(ctx, env)
}

// seed makes the arguments values that the customer gave in an earlier turn: they are in state, and are grounded.
func seed(chat *local.Chat, s *skill.Skill, arguments map[string]any) error {
	if len(arguments) == 0 {
		return nil
	}
	if s.State == nil {
		s.State = map[string]*skill.Field{}
	}
	now := time.Now().UTC()
	chat.Session.Fields = map[string]events.Field{}
	for name, value := range arguments {
		field := cmp.Or(s.State[name], s.Agent.State[name], &skill.Field{Key: s.Name + "/" + name})
		field.Pattern = nil // an argument wins over the text
		s.State[name], chat.Session.Fields[field.Key] = field, session.NewField(field, value, now)
		if value != nil && !session.Known(chat.Session.Fields[field.Key]) {
			return fmt.Errorf("the argument %s is too long for a state field", name)
		}
	}
	said := chat.Open(events.Turn{Text: template.Show(arguments)})
	said.Kind, said.Reply = events.KindCommit, &events.Reply{Status: events.StatusOK}
	chat.Commits = append(chat.Commits, said)
	chat.Session.Previous, chat.Session.Replied = uint64(len(chat.Commits)), now
	return nil
}
