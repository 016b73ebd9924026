// Package lint adds advice to what the loader reports. All that it adds are warnings: an agent that loads can run.
package lint

import (
	"cmp"
	"slices"
	"strings"

	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
)

// Check loads an agent, and returns all of its problems, in the order of their files and lines.
func Check(folder *skill.Folder) (*skill.Agent, yamlfile.Problems) {
	agent, problems := skill.Load(folder)
	return agent, Sorted(append(problems, advise(agent, len(problems.Errors()) == 0)...))
}

// Advise returns what is amiss in an agent that has no errors. It trains the agent's classifier, which the agent then keeps.
func Advise(agent *skill.Agent) yamlfile.Problems { return advise(agent, true) }

func advise(agent *skill.Agent, whole bool) (problems yamlfile.Problems) {
	alike := make(chan yamlfile.Problems)
	go func() { alike <- confusable(agent) }()
	for _, t := range agent.Tools {
		checkTool(t, &problems)
		checkCommand(agent, t, &problems)
	}
	for _, s := range agent.Skills {
		checkName(s, &problems)
		checkDescription(s, &problems)
		checkSteps(s, &problems)
		checkAsked(s, &problems)
		checkBudgets(s, &problems)
		checkTests(s, whole, &problems)
		for _, t := range s.Tools {
			checkTool(t, &problems)
			checkCommand(agent, t, &problems)
		}
	}
	checkArguments(agent, &problems)
	return append(problems, <-alike...)
}

// Sorted orders problems by place, and drops repeats: variants share their files, and skills their tools.
func Sorted(problems yamlfile.Problems) yamlfile.Problems {
	slices.SortFunc(problems, func(a, b yamlfile.Problem) int {
		return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, strings.Compare(a.Message, b.Message))
	})
	return slices.Compact(problems)
}

// variantOf returns the entry of agent.yaml that made a skill from another, or nil.
func variantOf(s *skill.Skill) *skill.Variant {
	if v := s.Agent.Variants[s.Name]; v != nil && v.From != "" {
		return v
	}
	return nil
}

// placeOf returns where a skill's key was written, which may be in agent.yaml.
func placeOf(s *skill.Skill, key string) yamlfile.Place {
	if v := s.Agent.Variants[s.Name]; v != nil && (v.At.Has(key) || v.From != "") {
		return v.At.Key(key)
	}
	return s.At.Key(key)
}
