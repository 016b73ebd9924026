package assemble

import (
	"skillbus/internal/skill"
	"skillbus/internal/tokens"
	"skillbus/pkg/events"
)

// Unabridged estimates the prompt tokens that a committed turn would have taken with one prompt for everything: each
// rule and tool once, and the whole session, on each of its calls.
func Unabridged(agent *skill.Agent, commit *events.Envelope) int {
	type wholeKey struct{}
	whole, _ := skill.Derive(agent, wholeKey{}, func() (int, error) {
		common, counted := tokens.Count(agent.Instructions), map[string]bool{}
		total := common
		for _, s := range agent.Skills {
			total += max(0, tokens.Count(instructions(s))-common)
			for _, t := range s.Tools {
				if !counted[t.Name] {
					counted[t.Name] = true
					total += tokens.Count(t.Name + describeTool(t) + string(withoutBound(t)))
				}
			}
		}
		return total, nil
	})
	if commit.Route.Method == events.RouteHeld || commit.Desk != nil {
		return 0
	}
	calls := 0
	for _, call := range commit.ModelCalls {
		if call.Purpose == events.PurposeExecute && call.Error == "" {
			calls++
		}
	}
	return max(calls, 1) * (whole + commit.Session.Volume)
}
