package lint

import (
	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
)

// checkAsked finds a field that a skill asks for and cannot recognise, as when it was reused without its agent's state.
func checkAsked(s *skill.Skill, problems *yamlfile.Problems) {
	if s.Flow == nil {
		return
	}
	for name := range s.Flow.Ask {
		if field := s.State[name]; field.Free() && field.Description == "" {
			problems.Warnf(s.At.Key("state"), "state %s has no pattern, so %s asks for it even when the customer has said it, and takes the whole answer; "+
				"give it a pattern or a description, here or in agent.yaml", name, s.Name)
		}
	}
}
