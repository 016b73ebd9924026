package execute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"skillbus/internal/assemble"
	"skillbus/internal/phrase"
	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/internal/template"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// failure is a call that gave no result, and that the turn may yet get around.
type failure struct {
	tool, class, message string
	// rejected says that the call never reached the tool.
	rejected bool
}

func (f *failure) Error() string {
	return fmt.Sprintf("%s failed (%s): %s", f.tool, f.class, f.message)
}

// fault reports whether the tool gave no answer at all, so that nothing is known of what was asked.
func (f *failure) fault() bool { return !tool.IsAnswer(f.class) }

func failureOf(call *events.Call) *failure {
	if call.Status == events.CallRejected {
		return &failure{call.Tool, tool.Refused, call.Error, true}
	}
	return &failure{call.Tool, call.ErrorClass, call.Error, false}
}

// callTool makes a call. Its error is a failure, an ending, or whatever stops the turn.
func (t *turn) callTool(ctx context.Context, r task.Request) (events.Call, error) {
	call, err := t.Call(ctx, r)
	switch {
	case err != nil:
		return call, err
	case call.Status == events.CallUnconfirmed:
		return call, t.question(r.Skill, r.Tool, &call)
	case call.Status == events.CallUnknown:
		return call, &ending{handoff: "a write's outcome is unknown"}
	case call.ErrorClass == task.Unsettled:
		return call, &ending{handoff: call.Tool + ": " + call.Error, text: phrase.Unknown.In(t.Env.Language)}
	case call.Status != events.CallOK:
		return call, errors.Join(ctx.Err(), failureOf(&call))
	case r.Tool.Handoff:
		return call, &ending{handoff: call.Tool + " " + string(call.Arguments)}
	}
	return call, nil
}

// callSkill runs a skill as a tool of the caller, and records it as one call. Its own calls have keys under that one's.
func (t *turn) callSkill(ctx context.Context, r task.Request, callee *skill.Skill) (events.Call, error) {
	call := events.Call{Key: r.Key, Skill: r.Skill.Name, Tool: callee.Name, Arguments: r.Arguments, Start: time.Now().UTC()}
	input, err := task.ParseArguments(r.Arguments)
	class := task.InvalidArguments
	// A step may give a skill that declares no input whatever it likes.
	if err == nil && (callee.Input != nil || r.Veto != nil) {
		err = tool.Tidy(input, assemble.InputOf(callee), t.Today())
	}
	if err == nil {
		call.Arguments, err = template.JSON(input)
	}
	if err == nil && r.Veto != nil {
		class, err = task.Repeated, r.Veto(call.Arguments)
	}
	if err != nil {
		call = task.Rejected(call, class, err)
		t.Record(call)
		return call, failureOf(&call)
	}
	call.Result, err = t.invoke(ctx, r.Key, callee, call.Arguments)
	call.Status, call.Duration, call.Cached = events.CallOK, time.Since(call.Start), t.usedCache(r.Key)
	if f := (*failure)(nil); errors.As(err, &f) {
		call.Status, call.ErrorClass, call.Error = events.CallFailed, f.class, f.message
	} else if err != nil {
		return call, err
	}
	t.Record(call)
	return call, err
}

func (t *turn) invoke(ctx context.Context, key string, callee *skill.Skill, input json.RawMessage) (json.RawMessage, error) {
	if callee.Flow != nil {
		scope, err := t.runFlow(ctx, key, callee, input)
		if err != nil {
			return nil, err
		}
		return template.JSON(scope.Result)
	}
	fetched, err := t.Enter(ctx, callee)
	if err != nil {
		return nil, err
	}
	note := "Another skill asks you for this. Answer it, not the customer: " + string(input)
	c, err := t.newConversation(ctx, callee, key, true, assemble.Options{Prefetched: fetched, Note: note})
	if err != nil {
		return nil, err
	}
	c.start(nil)
	text, err := c.run(ctx)
	if err != nil || callee.Output != nil {
		return json.RawMessage(text), err
	}
	return template.JSON(text)
}

// under returns the turn's calls whose keys are under a key.
func (t *turn) under(key string) []events.Call {
	return slices.DeleteFunc(t.Calls(), func(call events.Call) bool { return len(call.Key) <= len(key) || call.Key[:len(key)+1] != key+"." })
}

func (t *turn) usedCache(key string) bool {
	return slices.ContainsFunc(t.under(key), func(call events.Call) bool { return call.Cached })
}

// applyPolicy ends the turn as the skill's first matching policy says. With none, it returns nil.
func (t *turn) applyPolicy(s *skill.Skill, f *failure, scope template.Scope) error {
	if policy := s.PolicyFor(f.tool, f.class); policy != nil {
		t.Took(events.FallbackPolicy)
		end := &ending{}
		if policy.Handoff {
			end.handoff = f.Error()
		} else if f.fault() {
			end.failure = events.Errorf(events.CodeToolFailed, "%v", f)
		}
		scope.Error = template.Failure{Class: f.class, Message: f.message}
		return say(policy.Reply, scope, end)
	}
	return nil
}

// giveUp ends the turn over a failure that nothing got around.
func (t *turn) giveUp(f *failure) error {
	end := &ending{failure: events.Errorf(events.CodeToolFailed, "%v", f), text: t.failureReply()}
	if end.text == "" && f.class == tool.NotFound {
		end.text = phrase.NotFound.In(t.Env.Language)
	} else if end.text == "" && f.class == tool.Refused {
		end.text = phrase.Refused.In(t.Env.Language)
	}
	return end
}
