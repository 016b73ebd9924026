package execute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"skillbus/internal/assemble"
	"skillbus/internal/session"
	"skillbus/internal/task"
	"skillbus/pkg/events"
)

// guards is what keeps a model from going in circles, or making up what a tool did not tell it.
type guards struct {
	recent []pastCall
	// failures counts the faults in a row.
	failures int
	// outage is a fault that no later call has made up for.
	outage *failure
	// warned says that the model was told it has no calls left.
	warned bool
}

type pastCall struct {
	tool, arguments string
	changes         bool
}

// act runs every call of one response, in order, and gives each its result.
func (c *conversation) act(ctx context.Context, key string, requests []events.ToolCall) error {
	if c.warned {
		return events.Errorf(events.CodeCallLimit, "the model wanted more than %d tool calls; raise limits.calls if the skill needs them", c.kit.Skill.Limits.Calls)
	}
	if !c.called {
		c.root, c.rootInput = key, nil
	}
	var outage *failure
	var leave error // a switch waits until the response's other calls have run
	for i, request := range requests {
		call, err := c.perform(ctx, fmt.Sprintf("%s.%d", key, i), request)
		var failed *failure
		var next *switching
		content := "ok"
		switch {
		case ctx.Err() != nil && !errors.As(err, new(*ending)):
			return errors.Join(ctx.Err(), err)
		case errors.As(err, &next):
			leave = next
		case errors.As(err, &failed):
			if err := c.weigh(failed); err != nil {
				return err
			}
			if content = c.explain(&call, failed); failed.fault() {
				outage = failed
			}
		case err != nil:
			return err
		default:
			content = c.accept(&call)
		}
		c.work = append(c.work, events.Message{Role: events.RoleTool, ToolCallID: request.ID, Content: content})
	}
	if outage != nil {
		c.outage = outage
	}
	if next := (*switching)(nil); errors.As(leave, &next) && c.outage != nil && next.done != "" {
		return c.giveUp(c.outage)
	}
	return leave
}

func (c *conversation) perform(ctx context.Context, key string, request events.ToolCall) (events.Call, error) {
	s := c.kit.Skill
	r := task.Request{Key: key, Skill: s, Tool: c.kit.Tools[request.Name], Arguments: json.RawMessage(request.Arguments)}
	r.Veto = func(arguments json.RawMessage) error { return c.repeats(request.Name, arguments) }
	call := events.Call{Key: key, Skill: s.Name, Tool: request.Name, Arguments: r.Arguments, Start: time.Now().UTC()}
	earlier, recorded := c.RecordedCall(key)
	var err error
	switch over := c.calls.Add(1) > int64(s.Limits.Calls); {
	case over && !recorded || earlier.ErrorClass == task.OverLimit:
		c.warned = true
		return c.reject(call, task.OverLimit, errors.New("this turn has no calls left; answer with what you have, and say what is not done"))
	case r.Tool != nil:
		call, err = c.callTool(ctx, r)
	case c.kit.Skills[request.Name] != nil:
		call, err = c.callSkill(ctx, r, c.kit.Skills[request.Name])
	case c.kit.Builtins[request.Name] != nil:
		call, err = c.callBuiltin(ctx, call)
	default:
		return c.reject(call, task.UnknownTool, fmt.Errorf("there is no tool named %q here", request.Name))
	}
	if call.Status != events.CallRejected {
		c.note(&call)
	}
	return call, err
}

func (c *conversation) reject(call events.Call, class string, reason error) (events.Call, error) {
	call = task.Rejected(call, class, reason)
	c.Record(call)
	return call, failureOf(&call)
}

// note adds a call to those that may not be repeated. A change is new input for every earlier read.
func (c *conversation) note(call *events.Call) {
	changes := len(c.changes(call)) > 0
	if changes {
		c.recent = slices.DeleteFunc(c.recent, func(past pastCall) bool { return !past.changes })
	}
	c.recent = append(c.recent, pastCall{call.Tool, string(call.Arguments), changes})
	c.recent = c.recent[max(0, len(c.recent)-c.kit.Skill.Limits.RepeatWindow):]
}

// changes names the tools with a side effect that succeeded in a call, or within it.
func (c *conversation) changes(call *events.Call) (tools []string) {
	for _, made := range append(c.under(call.Key), *call) {
		if made.Status == events.CallOK && made.Effect != "" && made.Effect != events.EffectRead {
			tools = append(tools, made.Tool)
		}
	}
	return tools
}

func (c *conversation) repeats(name string, arguments json.RawMessage) error {
	if slices.ContainsFunc(c.recent, func(past pastCall) bool { return past.tool == name && past.arguments == string(arguments) }) {
		return errors.New("you have just made this very call; use its outcome, or try another way")
	}
	return nil
}

// weigh ends the turn if a failure meets a policy, or is one too many. A rejected call is the model's to mend.
func (c *conversation) weigh(f *failure) error {
	s := c.kit.Skill
	if f.rejected {
		return nil
	}
	if end := c.applyPolicy(s, f, c.Scope(s)); end != nil {
		return end
	}
	if !f.fault() {
		c.failures = 0
	} else if c.failures++; c.failures == s.Limits.Failures {
		text := strings.TrimSpace(c.failureReply() + " " + c.handoffReply())
		return &ending{handoff: fmt.Sprintf("%d calls failed in a row; the last: %v", c.failures, f), text: text}
	}
	return nil
}

// explain tells the model why a call gave nothing.
func (c *conversation) explain(call *events.Call, f *failure) string {
	text := "Error: " + f.message
	if f.rejected {
		text = "Not run: " + f.message
	} else if f.fault() {
		text += ". There is no result. Try another way if you have one."
	}
	if done := c.changes(call); done != nil {
		text += " These steps were already carried out, and must not be repeated: " + strings.Join(done, ", ")
	}
	return text
}

// accept gives the model a call's result.
func (c *conversation) accept(call *events.Call) string {
	_, result, own := session.Shown(c.kit.Skill, call)
	if !own {
		// A built-in tool's text is already cut to size, and is no other way to what a failed tool knew.
		var text string
		_ = json.Unmarshal(call.Result, &text) // it is always a string
		return text
	}
	c.failures, c.outage = 0, nil
	return assemble.Result(c.Task, call, result, c.resultBudget())
}
