package replay

import (
	"context"
	"reflect"
	"slices"

	"skillbus/internal/execute"
	"skillbus/internal/local"
	"skillbus/internal/model"
	"skillbus/internal/route"
	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/pkg/events"
)

// noModel reaches nothing, whatever this process's environment names.
var noModel = model.New(model.Config{}, nil)

// outcome is a finished turn, recorded or rerun.
type outcome struct {
	*events.Envelope
	// agent is nil for a release that no longer loads.
	agent   *skill.Agent
	lacking bool
}

// rerun takes a turn through the stages, from its opening.
func (r *Replayer) rerun(ctx context.Context, agent *skill.Agent, opening *events.Envelope, recorded outcome) (outcome, error) {
	env, answers, err := r.route(ctx, agent, opening, recorded)
	if err != nil {
		return outcome{}, err
	}
	if recorded.Given.Vectors && r.Live == nil && recorded.agent != nil {
		// Vectors are not recorded. The recorded route stands, unless the two versions part ways without them.
		own, _, err := r.route(ctx, recorded.agent, opening, recorded)
		if err != nil {
			return outcome{}, err
		}
		if sameRouting(env, own) && (recorded.Route.Skill == "" || agent.Routes(recorded.Route.Skill)) {
			env.Route = recorded.Route
			env.ModelCalls = slices.DeleteFunc(slices.Clone(recorded.ModelCalls), func(call events.ModelCall) bool { return call.Purpose != events.PurposeRoute })
		}
	}
	if s := agent.Skill(env.Route.Skill); s != nil && s.Name != recorded.Route.Skill && !s.AnswersItself() && r.Live == nil {
		return outcome{env, agent, true}, nil // the recorded answers are another skill's
	}
	lackedModel := recorded.Given.NoModel && len(recorded.ModelCalls) == 0 || recorded.Reply.Error != nil && recorded.Reply.Error.Code == events.CodeNoModel
	executor := &execute.Executor{Services: task.Services{Tools: answers, Archive: &r.archive}, Models: r.models(answers, lackedModel)}
	err = local.Execute(ctx, executor, agent, env)
	return outcome{env, agent, answers.lacking}, err
}

func (r *Replayer) route(ctx context.Context, agent *skill.Agent, opening *events.Envelope, recorded outcome) (*events.Envelope, *recording, error) {
	env, answers := *opening, newRecording(recorded.Envelope)
	return &env, answers, route.Run(ctx, r.models(answers, recorded.Given.NoModel), agent, &env)
}

// models gives a stage a model only if the worker that ran it had one.
func (r *Replayer) models(answers *recording, lacked bool) *model.Client {
	switch {
	case r.Live != nil:
		return r.Live
	case lacked:
		return noModel
	}
	return noModel.With(answers.answer)
}

func sameRouting(a, b *events.Envelope) bool {
	return a.Route.Skill == b.Route.Skill && a.Route.Method == b.Route.Method && slices.Equal(a.Route.Alternatives, b.Route.Alternatives) &&
		slices.EqualFunc(a.ModelCalls, b.ModelCalls, func(x, y events.ModelCall) bool { return reflect.DeepEqual(x.Messages, y.Messages) })
}
