package execute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/internal/template"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// flow is one branch of a running composition.
type flow struct {
	*turn
	of    *skill.Skill
	input map[string]any
	// steps holds the results so far by name, and result the last one.
	steps  map[string]any
	result any
	failed template.Failure
}

// runFlow runs a skill's steps. The scope that it returns has the skill's output as its result.
func (t *turn) runFlow(ctx context.Context, key string, s *skill.Skill, input json.RawMessage) (template.Scope, error) {
	f := &flow{turn: t, of: s, input: template.Object(input), steps: map[string]any{}}
	err := f.sequence(ctx, key, s.Flow.Steps)
	scope := f.scope()
	if failed := (*failure)(nil); errors.As(err, &failed) {
		if failed.class == tool.NotFound && s == t.skill {
			t.forget(s)
		}
		if end := t.applyPolicy(s, failed, scope); end != nil {
			return scope, end
		}
	}
	if err != nil {
		return scope, err
	}
	if s.Flow.Output != nil {
		if scope.Result, err = s.Flow.Output.Eval(scope); err != nil {
			return scope, faultOf(err)
		}
	}
	if s.Output != nil {
		if err := s.Output.Check(template.Data(json.RawMessage(showJSON(scope.Result)))); err != nil {
			return scope, events.Errorf(events.CodeInvalidOutput, "the output of %s breaks its schema: %v", s.Name, err)
		}
	}
	return scope, nil
}

func showJSON(value any) string {
	encoded, _ := template.JSON(value) // what does not encode fails its schema as null
	return string(encoded)
}

func (f *flow) scope() template.Scope {
	scope := f.Scope(f.of)
	scope.Input, scope.Steps, scope.Result, scope.Error = f.input, f.steps, f.result, f.failed
	return scope
}

func (f *flow) sequence(ctx context.Context, key string, steps []*skill.Step) error {
	for i, step := range steps {
		if _, err := f.step(ctx, fmt.Sprintf("%s.%d", key, i), step); err != nil {
			return err
		}
	}
	return nil
}

// step runs a step if its condition holds, and its fallback if it fails.
func (f *flow) step(ctx context.Context, key string, step *skill.Step) (ran bool, err error) {
	holds, err := step.If.Holds(f.scope())
	switch {
	case err != nil:
		return false, faultOf(err)
	case !holds && step.Else == nil:
		return false, nil
	case holds:
		err = f.perform(ctx, key, step)
	default:
		err = f.sequence(ctx, key+".else", step.Else)
	}
	if failed := (*failure)(nil); step.Fallback != nil && ctx.Err() == nil && errors.As(err, &failed) {
		f.failed = template.Failure{Class: failed.class, Message: failed.message}
		if ran, fallbackErr := f.step(ctx, key+".fallback", step.Fallback); ran || fallbackErr != nil {
			f.Took(events.FallbackStep)
			err = fallbackErr
		}
	}
	if err == nil && step.Name != "" {
		f.steps[step.Name] = f.result
	}
	return true, err
}

func (f *flow) perform(ctx context.Context, key string, step *skill.Step) (err error) {
	switch {
	case step.Then != nil:
		return f.sequence(ctx, key, step.Then)
	case step.Parallel != nil:
		return f.parallel(ctx, key, step.Parallel)
	case step.Value != nil:
		value, err := step.Value.Eval(f.scope())
		if err != nil {
			return faultOf(err)
		}
		// The copy keeps a value such as "{{ steps }}" from coming to hold itself.
		f.result = template.Data(json.RawMessage(showJSON(value)))
		return nil
	case step.Tool == "" && step.Callee == nil:
		return say(step.Reply, f.scope(), &ending{handoff: step.Handoff})
	}
	return f.call(ctx, key, step)
}

func (f *flow) call(ctx context.Context, key string, step *skill.Step) (err error) {
	r := task.Request{Key: key, Skill: f.of}
	var shape *skill.Schema
	if step.Callee != nil {
		shape = step.Callee.Input
	} else {
		if r.Tool, err = f.Describe(ctx, f.of.Tool(step.Tool)); err != nil {
			return err
		}
		shape = r.Tool.Parameters
	}
	if r.Arguments, err = task.Arguments(step.With, f.input, shape, f.scope()); err != nil {
		return faultOf(err)
	}
	var call events.Call
	if step.Callee != nil {
		call, err = f.callSkill(ctx, r, step.Callee)
	} else {
		call, err = f.callTool(ctx, r)
	}
	if err == nil {
		f.result = template.Data(call.Result)
	}
	return err
}

// parallel waits for every branch, since one that is cut short could leave a write unknown. If any fails, no branch's
// result is kept, so that nothing later is built on half of the facts.
func (f *flow) parallel(ctx context.Context, key string, steps []*skill.Step) error {
	branches, errs := make([]flow, len(steps)), make([]error, len(steps))
	var group errgroup.Group
	for i, step := range steps {
		branches[i] = *f
		branches[i].steps = maps.Clone(f.steps)
		group.Go(func() error {
			_, errs[i] = branches[i].step(ctx, fmt.Sprintf("%s.%d", key, i), step)
			return nil
		})
	}
	_ = group.Wait() // the errors are in errs
	if errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil }); len(errs) > 0 {
		return slices.MaxFunc(errs, func(a, b error) int { return gravity(a) - gravity(b) })
	}
	results := map[string]any{}
	for i := range branches {
		for name, value := range branches[i].steps {
			if _, earlier := f.steps[name]; !earlier || name == steps[i].Name {
				results[name] = value
			}
		}
	}
	maps.Copy(f.steps, results)
	f.result = results
	return nil
}

// gravity orders the errors of parallel branches. Nobody is asked to confirm a part of something that has failed.
func gravity(err error) int {
	var failed *failure
	var end *ending
	switch {
	case errors.As(err, &end) && end.asks != nil:
		return 0
	case errors.As(err, &failed) && !failed.fault():
		return 1
	case failed != nil:
		return 2
	case end != nil && end.handoff == "":
		return 3
	case end != nil:
		return 4
	}
	return 5
}
