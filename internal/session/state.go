// Package session is what a conversation remembers: its state fields, the preconditions that it has met, and its
// history within a budget.
package session

import (
	"crypto/sha256"
	"encoding/base64"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"time"

	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// Bounds on the stored state.
const (
	maxFieldBytes = 8 << 10
	maxProofs     = 100
	maxEarlier    = 3
)

// State is a turn's working copy of its session. The envelope keeps the state from before the turn until Close, so a
// retry starts from the same place.
type State struct {
	events.Session
	agent *skill.Agent
	now   time.Time
	// compacted holds the turn's results that have been shown to a model, which its mementos need again.
	compacted map[string]string
}

// Begin copies an envelope's state.
func Begin(agent *skill.Agent, env *events.Envelope) *State {
	s := &State{Session: *env.Session, agent: agent, now: env.Received}
	s.Earlier, s.Proofs, s.Unknown = slices.Clone(s.Earlier), slices.Clone(s.Proofs), slices.Clone(s.Unknown)
	s.Recent, s.Mementos, s.Entities = slices.Clone(s.Recent), slices.Clone(s.Mementos), slices.Clone(s.Entities)
	s.Fields = map[string]events.Field{}
	maps.Copy(s.Fields, env.Profile)
	for key, field := range env.Session.Fields {
		if field.Scratch && env.Received.Sub(s.Replied) >= agent.Limits.Idle {
			// The summarizer's notes may still hold the value, and must not bring it back.
			field = events.Field{Value: []byte("null"), At: s.Replied}
		}
		s.put(key, field)
	}
	s.Turns++
	return s
}

// Merge takes in what the summarizer has worked out.
func Merge(session *events.Session, notes *events.Notes) {
	s := State{Session: *session}
	if s.Fields == nil {
		s.Fields = map[string]events.Field{}
	}
	for key, field := range notes.Fields {
		s.put(key, field)
	}
	s.Summaries, s.NotesSeen = notes.Summaries, notes.Through
	*session = s.Session
}

// put keeps the newer of two values.
func (s *State) put(key string, field events.Field) {
	if old, ok := s.Fields[key]; !ok || field.At.After(old.At) {
		s.Fields[key] = field
	}
}

// Enter makes a skill the current one.
func (s *State) Enter(name string) {
	if s.Skill != "" && s.Skill != name {
		s.Earlier = append([]string{s.Skill}, s.Earlier...)
	}
	s.Earlier = slices.DeleteFunc(s.Earlier, func(earlier string) bool { return earlier == name })
	s.Skill, s.Earlier = name, s.Earlier[:min(len(s.Earlier), maxEarlier)]
}

// Visible returns the fields that a skill may see, by name: the shared ones and its own.
func (s *State) Visible(of *skill.Skill) map[string]events.Field {
	visible := map[string]events.Field{}
	for _, declared := range []map[string]*skill.Field{s.agent.State, of.State} {
		for name, field := range declared {
			if delete(visible, name); Known(s.Fields[field.Key]) {
				visible[name] = s.Fields[field.Key]
			}
		}
	}
	return visible
}

// Known reports whether a field has a value. One that was cleared stays as null, so that no late extraction revives it.
func Known(field events.Field) bool { return len(field.Value) > 0 && string(field.Value) != "null" }

// Values is Visible as data for expressions.
func (s *State) Values(of *skill.Skill) map[string]any {
	values := map[string]any{}
	for name, field := range s.Visible(of) {
		values[name] = template.Data(field.Value)
	}
	return values
}

// NewField makes the stored form of a declared field's value. A value past the limit leaves the field empty.
func NewField(declared *skill.Field, value any, at time.Time) events.Field {
	encoded, err := template.JSON(value)
	if err != nil || len(encoded) > maxFieldBytes {
		slog.Warn("a state field's value is not kept: it is not JSON, or is too long", "field", declared.Key, "limit", maxFieldBytes)
		encoded = []byte("null")
	}
	return events.Field{Value: encoded, At: at, Scratch: declared.Keep == skill.KeepScratch, Profile: declared.Keep == skill.KeepUser}
}

// Set writes a field. A nil value clears it.
func (s *State) Set(declared *skill.Field, value any) {
	s.Fields[declared.Key] = NewField(declared, value, s.now)
}

// Matches returns the distinct values that a field's pattern finds in a text.
func Matches(field *skill.Field, text string) (values []string) {
	if field == nil || field.Pattern == nil {
		return nil
	}
	for _, match := range field.Pattern.FindAllStringSubmatch(tool.Narrow(text), 16) {
		value := match[0]
		if i := slices.IndexFunc(match[1:], func(group string) bool { return group != "" }); i >= 0 {
			value = match[1+i]
		}
		if value != "" && !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values
}

// Capture fills a skill's fields from the customer's text. Two different matches clear the field, as either guess
// could be the wrong order.
func (s *State) Capture(of *skill.Skill, text string) {
	for _, field := range of.State {
		if values := Matches(field, text); len(values) == 1 {
			s.Set(field, values[0])
		} else if len(values) > 1 {
			s.Set(field, nil)
		}
	}
}

// Observe takes in a successful call, whose args and result are in the scope: it fills the skill's fields, and records
// or withdraws the proofs that depend on the tool.
func (s *State) Observe(of *skill.Skill, toolName string, scope template.Scope) {
	for name, field := range of.State {
		if from := field.From[toolName]; from != nil {
			if value, err := from.Eval(scope); err == nil && value != nil { // a result may lack the field
				s.Set(field, value)
			}
		} else if value := scope.Args[name]; value != nil && len(field.From) == 0 {
			s.Set(field, value)
		}
	}
	for _, p := range s.agent.Awaited[toolName] {
		key := proof(p, scope.Args)
		s.Proofs = slices.DeleteFunc(s.Proofs, func(other string) bool { return other == key })
		if holds, _ := p.If.Holds(scope); holds { // a condition that cannot be computed does not hold
			s.Proofs = append(s.Proofs, key)
		}
	}
	s.Proofs = s.Proofs[max(0, len(s.Proofs)-maxProofs):]
}

// Proven reports whether an earlier call meets a precondition for a call with these arguments.
func (s *State) Proven(p *skill.Precondition, arguments map[string]any) bool {
	return slices.Contains(s.Proofs, proof(p, arguments))
}

func proof(p *skill.Precondition, arguments map[string]any) string {
	parts := []string{p.ID}
	for _, name := range p.Same {
		parts = append(parts, template.Show(arguments[name]))
	}
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}
