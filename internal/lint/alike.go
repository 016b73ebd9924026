package lint

import (
	"skillbus/internal/route"
	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
)

// confusable names each skill with the one most like it. Listing every pair would grow with the square of the skills.
func confusable(agent *skill.Agent) (problems yamlfile.Problems) {
	if len(agent.Routed) < 2 {
		return nil
	}
	named := make([]bool, len(agent.Routed))
	for _, pair := range route.Classifier(agent).Confusable() {
		if named[pair.A] && named[pair.B] {
			continue
		}
		first, second := agent.Routed[pair.A], agent.Routed[pair.B]
		if named[pair.B] {
			first, second = second, first
		}
		named[pair.A], named[pair.B] = true, true
		problems.Warnf(placeOf(second, "description"), "%s and %s are so alike (%.0f%%) that routing will confuse them; merge them, or set their descriptions and triggers apart",
			first.Name, second.Name, 100*pair.Similarity)
	}
	return problems
}
