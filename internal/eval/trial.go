package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"skillbus/internal/eval/evalcase"
	"skillbus/internal/local"
	"skillbus/internal/route"
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/pkg/events"
)

// DefaultUser is the customer of a case that names none.
const DefaultUser = "customer"

// defaultNow is fixed because prompts hold the date, and a recorded answer fits only its own prompt.
var defaultNow = time.Date(2026, time.January, 15, 12, 0, 0, 0, time.UTC)

// trial is one run of a case. It is the turn's tools and its model.
type trial struct {
	*Runner
	skill  *skill.Skill
	of     *evalcase.Case
	result *Result
	chat   *local.Chat
	now    time.Time

	mu    sync.Mutex
	turn  *evalcase.Turn
	spent map[*evalcase.Stub]bool
	// script is what is left of the turn's model answers.
	script []evalcase.Answer
	// unspent is the time that the turn's stubs and recorded answers stand for.
	unspent time.Duration
}

func (r *Runner) runCase(ctx context.Context, s *skill.Skill, c *evalcase.Case, result *Result) error {
	t := &trial{Runner: r, skill: s, of: c, result: result, now: cmp.Or(c.Now.Time, defaultNow), spent: map[*evalcase.Stub]bool{}}
	t.chat = &local.Chat{Agent: s.Agent, Models: r.Models.With(t.answer), Tools: t, User: cmp.Or(c.User, DefaultUser)}
	t.chat.Session = events.Session{Skill: c.Current, Replied: t.now, Fields: map[string]events.Field{}}
	for name, value := range c.State {
		if field := evalcase.Field(s, name); field != nil { // a baseline may lack it
			t.chat.Session.Fields[field.Key] = session.NewField(field, given(field, value), t.now)
		}
	}
	if c.Group == evalcase.Negative && !s.Agent.Routes(s.Name) {
		t.cannotRun(false, "%s has no triggers, so no turn is routed to it", s.Name)
	} else if c.Group == evalcase.Negative && len(s.Agent.Routed) == 1 {
		t.cannotRun(false, "%s takes every turn until the agent has a second skill", s.Name)
	}
	for i := 0; i < len(c.Turns) && result.NotRun == ""; i++ {
		if err := t.take(ctx, i); err != nil {
			return err
		}
	}
	switch {
	case result.Failures != nil:
		result.Outcome = Failed
	case result.NotRun != "":
		result.Outcome = NotRun
	default:
		result.Outcome = Passed
	}
	return ctx.Err()
}

// given reads a value of state. What a pattern finds is always text, even if it was written as a number.
func given(field *skill.Field, value evalcase.Value) any {
	data := template.Data(json.RawMessage(value))
	if field.Pattern != nil && data != nil {
		return template.Show(data)
	}
	return data
}

func (t *trial) take(ctx context.Context, i int) error {
	env, agent := t.open(&t.of.Turns[i]), t.skill.Agent
	if err := route.Run(ctx, t.chat.Models, agent, env); err != nil {
		return err
	}
	if !agent.Routes(t.skill.Name) && env.Route.Method != events.RouteConfirmation {
		env.Route = events.Route{Skill: t.skill.Name, Method: events.RouteOnly}
	}
	check := checks{t, i, env}
	if t.result.NotRun != "" {
		return nil
	}
	// A skill that kept the turn may yet have its model pass it on.
	decided := env.Route.Method != events.RouteKept || agent.Skill(env.Route.Skill).AnswersItself()
	if decided && t.of.RoutingOnly() {
		check.trigger(env.Route.Skill)
		t.count(env)
		return nil
	}
	t.unspent = 0
	if err := t.chat.Finish(ctx, env); err != nil {
		return err
	}
	if t.result.NotRun != "" {
		if decided {
			check.trigger(env.Route.Skill)
		}
		check.forbidden()
		return nil
	}
	t.count(env)
	took := t.unspent
	for _, timing := range env.Timings {
		took += timing.Duration
	}
	t.result.Times = append(t.result.Times, float64(took.Microseconds())/1000)
	t.result.met = append(t.result.met, policiesMet(agent, env)...)
	check.all(ctx)
	return nil
}

// open makes a turn's envelope, on the case's own clock.
func (t *trial) open(turn *evalcase.Turn) *events.Envelope {
	t.turn, t.script = turn, slices.Clone(turn.Model)
	if t.Live && t.of.Kind == evalcase.Sampled {
		t.script = nil
	}
	state := &t.chat.Session
	if state.Replied = t.now; state.Pending != nil && state.Pending.Turn == state.Turns {
		state.Pending.Expires = t.now.Add(t.skill.Agent.Skill(state.Pending.Skill).Limits.Confirmation)
	}
	sent := events.Turn{Text: turn.Say, Metadata: map[string]any{}}
	for key, value := range turn.Metadata {
		sent.Metadata[key] = template.Data(json.RawMessage(value))
	}
	if turn.Confirm != nil {
		if sent.Confirm = (&events.Confirm{Approve: *turn.Confirm}); state.Pending != nil {
			sent.Confirm.ID = state.Pending.ID
		}
	}
	env := t.chat.Open(sent)
	t.now = t.now.Add(max(turn.After, time.Millisecond))
	env.Received = t.now
	return env
}

func (t *trial) count(env *events.Envelope) {
	usage := env.Usage()
	t.result.Turns++
	t.result.Tokens += usage.PromptTokens + usage.CompletionTokens
}

// cannotRun ends the case after this turn, whose outcome proves nothing.
func (t *trial) cannotRun(needsModel bool, format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.result.NotRun == "" {
		t.result.NotRun, t.result.NeedsModel = fmt.Sprintf(format, args...), needsModel
	}
}
