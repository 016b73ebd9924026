package task

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"skillbus/internal/schema"
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// The reasons for which a call is rejected.
const (
	InvalidArguments = "invalid_arguments"
	Precondition     = "precondition"
	Ungrounded       = "ungrounded"
	Repeated         = "repeated"
	UnknownTool      = "unknown_tool"
	OverLimit        = "call_limit"
	// Unsettled is a write whose like has an unknown outcome in this session.
	Unsettled = "unsettled"
)

// Rejected makes the record of a call that does not reach its tool.
func Rejected(call events.Call, class string, reason error) events.Call {
	call.Status, call.ErrorClass, call.Error = events.CallRejected, class, reason.Error()
	if schema.TooDeep(call.Arguments) || !json.Valid(call.Arguments) {
		call.Arguments, _ = template.JSON(string(call.Arguments)) // a string always encodes
	}
	return call
}

// ParseArguments reads a call's arguments. No text at all is no arguments.
func ParseArguments(text json.RawMessage) (map[string]any, error) {
	if len(text) == 0 {
		return map[string]any{}, nil
	}
	if schema.TooDeep(text) {
		return nil, schema.ErrTooDeep
	}
	value, err := schema.Decode(text)
	if err != nil {
		return nil, fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	if object, ok := value.(map[string]any); ok {
		return object, nil
	}
	return nil, errors.New("the arguments must be a JSON object")
}

// admit decides whether a call may be made. It returns the call as started, rejected or unconfirmed.
func (t *Task) admit(ctx context.Context, r Request) (events.Call, error) {
	call := events.Call{Key: r.Key, Skill: r.Skill.Name, Tool: r.Tool.Name, Effect: r.Tool.Effect, Arguments: r.Arguments, Start: time.Now().UTC()}
	if p := t.Approved; p != nil && p.Key == r.Key && p.Tool == r.Tool.Name {
		// What runs is what the customer saw.
		call.Arguments, call.Confirmed = p.Arguments, true
	} else if arguments, class, err := t.prepare(r); err != nil {
		return Rejected(call, class, err), nil
	} else {
		call.Arguments = arguments
	}
	if r.Veto != nil {
		if err := r.Veto(call.Arguments); err != nil {
			return Rejected(call, Repeated, err), nil
		}
	}
	if class, err := t.permit(r, &call); err != nil {
		return Rejected(call, class, err), nil
	}
	if invented, err := t.ungrounded(ctx, r.Tool, call.Arguments); err != nil {
		return call, err
	} else if invented != "" {
		return Rejected(call, Ungrounded, fmt.Errorf("%s came neither from the customer nor from a tool; ask for it, or look it up", invented)), nil
	}
	if call.Status = events.CallStarted; r.Tool.Confirm && !call.Confirmed {
		call.Status = events.CallUnconfirmed
	}
	return call, nil
}

// prepare binds, tidies and checks the arguments.
func (t *Task) prepare(r Request) (_ json.RawMessage, class string, _ error) {
	arguments, err := ParseArguments(r.Arguments)
	if err != nil {
		return nil, InvalidArguments, err
	}
	bound, err := t.bind(r)
	if err != nil {
		return nil, Precondition, err
	}
	for name := range bound {
		delete(arguments, name)
	}
	maps.Copy(arguments, Pick(bound, r.Tool.Parameters))
	if err := tool.Tidy(arguments, r.Tool.Parameters, t.Today()); err != nil {
		return nil, InvalidArguments, err
	}
	for name, value := range bound {
		// Tidying may change a bound value's type, and nothing else: "ａｎｎ" must not become the user "ann".
		if _, isText := arguments[name].(string); arguments[name] == nil {
			arguments[name] = value
		} else if isText {
			arguments[name] = template.Show(value)
		}
	}
	encoded, err := template.JSON(arguments)
	return encoded, InvalidArguments, err
}

func (t *Task) bind(r Request) (map[string]any, error) {
	if len(r.Tool.Bind) == 0 {
		return nil, nil
	}
	bound, err := template.EvalAll(r.Tool.Bind, t.Scope(r.Skill))
	if err == nil && len(bound) == len(r.Tool.Bind) {
		return bound, nil
	}
	// The author's own words say best what is missing.
	for _, p := range r.Tool.Preconditions {
		if holds, _ := p.If.Holds(t.Scope(r.Skill)); p.After == "" && !holds && p.Message != "" {
			return nil, errors.New(p.Message)
		}
	}
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(r.Tool.Bind)), func(name string) bool { return bound[name] != nil })
	return nil, fmt.Errorf("%s cannot be called until %s is known", r.Tool.Name, strings.Join(missing, " and "))
}

// permit applies the preconditions.
func (t *Task) permit(r Request, call *events.Call) (class string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if slices.ContainsFunc(t.state.Unknown, func(earlier events.Call) bool {
		return earlier.Tool == call.Tool && bytes.Equal(earlier.Arguments, call.Arguments)
	}) {
		return Unsettled, errors.New("the same call was made earlier, and nobody knows yet whether it took effect")
	}
	if len(r.Tool.Preconditions) == 0 {
		return "", nil
	}
	scope := t.scope(r.Skill)
	scope.Args = template.Object(call.Arguments)
	for _, p := range r.Tool.Preconditions {
		if !met(p, t.state, scope) {
			return Precondition, errors.New(cmp.Or(p.Message, describe(p)))
		}
	}
	return "", nil
}

func met(p *skill.Precondition, state *session.State, scope template.Scope) bool {
	if p.After != "" {
		return state.Proven(p, scope.Args)
	}
	holds, _ := p.If.Holds(scope) // a condition that cannot be computed does not hold
	return holds
}

func describe(p *skill.Precondition) string {
	if p.After == "" {
		return "this is allowed only if " + p.If.Source
	}
	text := "first " + p.After + " must succeed"
	if p.Same != nil {
		text += " with the same " + strings.Join(p.Same, " and ")
	}
	if p.If != nil {
		text += ", and show that " + p.If.Source
	}
	return text
}
