package route

import (
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// seed starts a new session from the earlier exchanges that its first turn brings. They are only text: they prove no
// precondition, and open no confirmation.
func seed(agent *skill.Agent, env *events.Envelope) {
	if env.Session.Turns > 0 {
		env.Turn.History = nil
	}
	for _, earlier := range env.Turn.History {
		past := *env
		past.Turn, past.Reply = events.Turn{Text: earlier.Text}, &events.Reply{Status: events.StatusError, Text: earlier.Reply}
		state := session.Begin(agent, &past)
		if ranking := Classifier(agent).Rank(earlier.Text, nil, 1); ranking.Sure || state.Skill == "" && !ranking.Foreign || len(agent.Routed) == 1 {
			state.Enter(ranking.Candidates[0].Name)
		}
		if current := agent.Skill(state.Skill); current != nil {
			state.Capture(current, earlier.Text)
		}
		state.Close(&past)
		env.Session = past.Session
		env.Session.NotesDue, env.Session.Replied = 0, env.Received
	}
}
