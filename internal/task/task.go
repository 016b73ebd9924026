// Package task is one turn at work: its state, its journal, and the rules that every tool call must pass.
//
// A retried turn runs again from its start. Each step has a key that comes out the same, and finds its outcome in the
// journal, so nothing that finished is done twice.
package task

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// Log stores a turn under way.
type Log interface {
	// Checkpoint stores the envelope, or fails if another worker has written since. After a failure the turn must stop.
	Checkpoint(ctx context.Context, env *events.Envelope) error
	// Late keeps a result that its checkpoint could not, for the person who settles the call.
	Late(ctx context.Context, env *events.Envelope, call events.Call) error
}

// Tools carries out calls that have passed the rules. tool.Box is the real one; tests and replays answer from records.
type Tools interface {
	// Call blocks until the call has an outcome, and may be used by several goroutines.
	Call(ctx context.Context, r *tool.Request) tool.Outcome
	// Describe returns the tool with its parameters known.
	Describe(ctx context.Context, agent *skill.Agent, t *skill.Tool) (*skill.Tool, error)
}

// Services is what a task reaches the world through.
type Services struct {
	Tools   Tools
	Archive session.Archive
}

// Task is safe for use by a composition's parallel branches.
type Task struct {
	Services
	Agent *skill.Agent
	// Env's journal belongs to the task until the turn ends.
	Env *events.Envelope
	// Log is needed only to make calls that are not reads.
	Log Log
	// Approved is the confirmation that this turn agrees to, if any.
	Approved *events.Pending

	mu    sync.Mutex
	state *session.State
}

// New begins a turn.
func New(services Services, agent *skill.Agent, env *events.Envelope) *Task {
	return &Task{Services: services, Agent: agent, Env: env, state: session.Begin(agent, env)}
}

// State runs a function on the turn's working state.
func (t *Task) State(use func(*session.State)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	use(t.state)
}

// Key names a step of this turn. Keys are unique within the session.
func (t *Task) Key(format string, args ...any) string {
	return fmt.Sprintf("t%d.", t.Env.Session.Turns+1) + fmt.Sprintf(format, args...)
}

// Today is when the turn arrived, in the user's time zone.
func (t *Task) Today() time.Time {
	if name := t.Env.Turn.Meta("timezone"); name != "" {
		if zone, err := time.LoadLocation(name); err == nil {
			return t.Env.Received.In(zone)
		}
	}
	return t.Env.Received.In(t.Agent.Location)
}

// Scope returns what a skill's expressions can see just now.
func (t *Task) Scope(s *skill.Skill) template.Scope {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.scope(s)
}

func (t *Task) scope(s *skill.Skill) template.Scope {
	scope := template.Scope{
		User: t.Env.User, Session: t.Env.Turn.Session, Text: t.Env.Turn.Text, Language: t.Env.Language,
		Today: t.Today().Format(time.DateOnly), Metadata: t.Env.Turn.Metadata,
	}
	if t.Approved != nil {
		scope.Text = t.Approved.Text
	}
	if s != nil {
		scope.Params, scope.State = s.Params, t.state.Values(s)
	}
	return scope
}

// Journals returns this turn's journal, and that of the turn whose confirmation it carries on from.
func (t *Task) Journals() []*events.Journal {
	if t.Approved != nil {
		return []*events.Journal{&t.Env.Journal, &t.Approved.Journal}
	}
	return []*events.Journal{&t.Env.Journal}
}

// RecordedCall returns the call of that key from the journal.
func (t *Task) RecordedCall(key string) (events.Call, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, journal := range t.Journals() {
		if i := slices.IndexFunc(journal.Calls, func(call events.Call) bool { return call.Key == key }); i >= 0 {
			return journal.Calls[i], true
		}
	}
	return events.Call{}, false
}

// RecordedAnswer returns the model call of that key from the journal.
func (t *Task) RecordedAnswer(key string) (events.ModelCall, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, journal := range t.Journals() {
		if i := slices.IndexFunc(journal.ModelCalls, func(call events.ModelCall) bool { return call.Key == key }); i >= 0 {
			return journal.ModelCalls[i], true
		}
	}
	return events.ModelCall{}, false
}

// Calls returns this turn's calls so far.
func (t *Task) Calls() []events.Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.Env.Calls)
}

// Record puts a call into the journal, in place of any with its key.
func (t *Task) Record(call events.Call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.record(call)
}

func (t *Task) record(call events.Call) {
	if i := slices.IndexFunc(t.Env.Calls, func(other events.Call) bool { return other.Key == call.Key }); i >= 0 {
		t.Env.Calls[i] = call
	} else {
		t.Env.Calls = append(t.Env.Calls, call)
	}
}

// RecordAnswers puts model calls into the journal. One that failed gets a key of its own, so that it is not reused.
func (t *Task) RecordAnswers(calls ...events.ModelCall) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, call := range calls {
		if call.Error != "" {
			call.Key += fmt.Sprintf("!%d", len(t.Env.ModelCalls))
		}
		t.Env.ModelCalls = append(t.Env.ModelCalls, call)
	}
}

// Took notes a second choice, for the traces.
func (t *Task) Took(fallback events.Fallback) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.Env.Fallbacks, fallback) {
		t.Env.Fallbacks = append(t.Env.Fallbacks, fallback)
	}
}

// Pick returns the values that a schema has properties for: the arguments of a call that gives none itself.
func Pick(values map[string]any, shape *skill.Schema) map[string]any {
	picked := map[string]any{}
	for name, value := range values {
		if shape == nil || shape.Property(name) != nil {
			picked[name] = value
		}
	}
	return picked
}

// Arguments computes a step's arguments: each from "with", or else from the default of its name.
func Arguments(with map[string]template.Value, defaults map[string]any, shape *skill.Schema, scope template.Scope) (json.RawMessage, error) {
	given, err := template.EvalAll(with, scope)
	if err != nil {
		return nil, err
	}
	for name, value := range Pick(defaults, shape) {
		if _, explicit := with[name]; !explicit {
			given[name] = value
		}
	}
	return template.JSON(given)
}
