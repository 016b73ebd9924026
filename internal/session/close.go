package session

import (
	"encoding/json"
	"maps"
	"slices"

	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// SummaryTurns is how many turns one summary stands for.
const SummaryTurns = 5

// Close adds the finished turn to the history, and puts the state into the envelope.
func (s *State) Close(env *events.Envelope) {
	budget := s.agent.Budgets.History
	for _, other := range s.agent.Skills {
		budget = max(budget, other.Budgets.History)
	}
	s.remember(env, budget)
	s.Language = env.Language
	if s.Turns%SummaryTurns == 0 || len(Unfilled(s.agent.Skill(s.Skill), s.Fields, env)) > 0 {
		s.NotesDue = s.Turns
	}
	env.Profile = maps.Clone(s.Fields)
	maps.DeleteFunc(env.Profile, func(_ string, field events.Field) bool { return !field.Profile })
	maps.DeleteFunc(s.Fields, func(_ string, field events.Field) bool { return field.Profile })
	env.Session = &s.Session
}

// Unfilled returns the names of a skill's fields that only a model could fill from this turn.
func Unfilled(of *skill.Skill, fields map[string]events.Field, env *events.Envelope) (names []string) {
	if of == nil || of.AnswersItself() || env.Turn.Text == "" || env.Reply.Status == events.StatusError || env.Route.Method == events.RouteConfirmation {
		return nil
	}
	for name, field := range of.State {
		if !field.Free() || fields[field.Key].At.Equal(env.Received) {
			continue
		}
		// An argument of the same name will fill the field at no cost, unless it is described for a model to find.
		isArgument := slices.ContainsFunc(of.Tools, func(t *skill.Tool) bool { return t.Parameters != nil && t.Parameters.Property(name) != nil })
		if !isArgument || field.Description != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Shown returns a successful call as a skill's model may see it: without bound arguments, and with its result refined.
// It returns false for a call of a tool that the skill does not have.
func Shown(to *skill.Skill, call *events.Call) (arguments, result json.RawMessage, ok bool) {
	if to == nil || call.Status != events.CallOK || !Has(to, call.Tool) {
		return nil, nil, false
	}
	t := to.Tool(call.Tool)
	if t == nil {
		return call.Arguments, call.Result, true
	}
	return OwnArguments(t, call.Arguments), tool.Refine(call.Result, t.Keep), true
}

// OwnArguments returns arguments without those that the runtime binds.
func OwnArguments(t *skill.Tool, arguments json.RawMessage) json.RawMessage {
	if len(t.Bind) == 0 {
		return arguments
	}
	own := template.Object(arguments)
	for name := range t.Bind {
		delete(own, name)
	}
	return json.RawMessage(template.Show(own))
}

// Has reports whether a skill can call a tool, or a skill as a tool.
func Has(s *skill.Skill, name string) bool {
	return s.Tool(name) != nil || s.Name == name || slices.ContainsFunc(s.Uses, func(used *skill.Skill) bool { return used.Name == name })
}

// HasWorked reports whether a session remembers a call of one of a skill's tools.
func HasWorked(session *events.Session, s *skill.Skill) bool {
	return slices.ContainsFunc(session.Mementos, func(m events.Memento) bool { return m.Tool != "" && Has(s, m.Tool) })
}
