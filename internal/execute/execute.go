// Package execute runs a turn's skill, directly, as a composition or by model, and gives the envelope its reply.
package execute

import (
	"context"
	"errors"
	"sync/atomic"

	"skillbus/internal/assemble"
	"skillbus/internal/model"
	"skillbus/internal/phrase"
	"skillbus/internal/route"
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/pkg/events"
)

// Executor is the executor's stage.
type Executor struct {
	task.Services
	Models *model.Client
}

// Job is one turn to execute.
type Job struct {
	// Agent is nil only if the envelope is settled.
	Agent *skill.Agent
	// Env may be a checkpoint, whose task.Patience has run out.
	Env *events.Envelope
	Log task.Log
	// Deltas, if set, gets the reply's text as it is generated.
	Deltas func(events.Delta)
}

// turn is one run of a Job.
type turn struct {
	*task.Task
	models *model.Client
	stream *stream
	// skill is the skill that is answering the customer.
	skill *skill.Skill
	// answered holds what the turn's earlier skills said, and tried names them.
	answered, tried []string
	calls           atomic.Int64
	// root is the model response or flow under way, from which a confirmation would carry on.
	root      string
	rootInput []byte
}

// Run gives the envelope its reply and the session's next state. A turn that fails has an error reply; an error from Run
// means that the turn has no outcome yet, and must be tried again.
func (x *Executor) Run(ctx context.Context, job Job) error {
	env := job.Env
	if env.Reply != nil {
		return nil
	}
	if env.Desk != nil && env.Failure == nil {
		runDesk(job.Agent, env)
		return nil
	}
	task.Settle(env, env.Failure != nil)
	t := &turn{models: x.Models, stream: newStream(env, job.Deltas)}
	if job.Agent == nil || env.Session == nil || env.Desk != nil || env.Failure != nil && env.Failure.Code == events.CodeCrashed {
		// The turn is left out of the history, since reading it may be what crashes.
		t.Task = &task.Task{Env: env}
		t.finishBare()
		return nil
	}
	t.Task, t.skill = task.New(x.Services, job.Agent, env), job.Agent.Skill(env.Route.Skill)
	t.Log = job.Log

	end := &ending{failure: env.Failure}
	if env.Failure == nil && task.UnknownWrites(env) == nil {
		limits := job.Agent.Limits
		if t.skill != nil {
			limits = t.skill.Limits
		}
		running, cancel := context.WithTimeoutCause(ctx, limits.Turn, errTurnTimeout)
		defer cancel()
		err := t.run(running)
		if !errors.As(err, &end) && !errors.As(err, &end.failure) {
			if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(context.Cause(running), errTurnTimeout) {
				return err
			}
			end.failure = events.Errorf(events.CodeTimeout, "the turn took longer than its limit of %s", limits.Turn)
		}
	}
	t.finish(end)
	return nil
}

var errTurnTimeout = errors.New("the turn's time is up")

// run never returns nil: a turn that went well has an ending too.
func (t *turn) run(ctx context.Context) error {
	env := t.Env
	if env.Route.Method == events.RouteConfirmation {
		pending, _ := route.Confirmation(env)
		if pending == nil || t.skill == nil {
			return events.Errorf(events.CodeNoConfirmation, "no such confirmation is open in this session: it has expired, was answered, or was replaced")
		}
		if approve, _ := phrase.Answer(env.Turn.Text); env.Turn.Confirm == nil && !approve || env.Turn.Confirm != nil && !env.Turn.Confirm.Approve {
			return &ending{text: phrase.Declined.In(env.Language)}
		}
		t.Approved = pending
	}
	if t.skill == nil {
		return t.unrouted()
	}
	for prompt := env.Prompt; ; prompt = nil {
		t.State(func(state *session.State) { state.Enter(t.skill.Name) })
		err := t.runSkill(ctx, prompt)
		var next *switching
		if !errors.As(err, &next) {
			return err
		}
		if t.tried = append(t.tried, t.skill.Name); next.done != "" {
			t.answered = append(t.answered, next.done)
		}
		t.skill = next.to
	}
}

// runSkill lets the current skill answer the customer. The prompt is nil if the assembler built none for it.
func (t *turn) runSkill(ctx context.Context, prompt *events.Prompt) error {
	s := t.skill
	if !s.AnswersItself() && !t.models.Available() && t.Approved == nil {
		return errNoModel(s)
	}
	fetched, err := t.Enter(ctx, s)
	if err != nil {
		return err
	}
	if s.AnswersItself() {
		return t.answerByFlow(ctx, s)
	}
	c, err := t.newConversation(ctx, s, t.Key("s%d", len(t.tried)), false, assemble.Options{Prefetched: fetched, Note: t.progress(), Tried: t.tried})
	if err != nil {
		return err
	}
	c.start(prompt)
	text, err := c.run(ctx)
	if err != nil {
		return err
	}
	return &ending{text: text}
}

func errNoModel(s *skill.Skill) error {
	return events.Errorf(events.CodeNoModel, "the skill %s needs a model, and none is set up; set OPENAI_BASE_URL, OPENAI_API_KEY and SKILLBUS_MODEL", s.Name)
}

// progress tells a skill what the turn's earlier skills have answered.
func (t *turn) progress() (note string) {
	for _, text := range t.answered {
		note += "Already handled and answered, so do only the rest: " + text + "\n"
	}
	return note
}

// unrouted answers a turn that no skill takes.
func (t *turn) unrouted() error {
	route, language := t.Env.Route, t.Env.Language
	switch {
	case route.Method == events.RouteHeld:
		return &ending{handoff: t.Env.Session.Case.Reason, text: phrase.Held.In(language)}
	case route.Method == events.RouteUnclear && route.Question != "" && !hasMarkup(route.Question):
		return &ending{text: route.Question}
	case route.Method == events.RouteUnclear:
		return &ending{text: phrase.Unclear.In(language)}
	case t.Agent.Fallback.Reply != nil:
		return say(t.Agent.Fallback.Reply, t.Scope(nil), &ending{})
	}
	return &ending{text: phrase.OutOfScope.In(language)}
}
