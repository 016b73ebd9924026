package lint

import (
	"skillbus/internal/eval/evalcase"
	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
)

const fewestTests = 5

func checkTests(s *skill.Skill, whole bool, problems *yamlfile.Problems) {
	if variantOf(s) != nil {
		return // the cases in its folder are the original's
	}
	cases, faults := evalcase.Load(s)
	for _, fault := range faults {
		if !whole {
			break // a case may name a skill or tool that did not load
		}
		fault.Level = yamlfile.Warning // a broken test fails eval, and does not keep the skill from running
		*problems = append(*problems, fault)
	}
	if len(cases) < fewestTests && len(faults.Errors()) == 0 {
		problems.Warnf(s.At, "%s has too few tests: %d in evals/, and it should have at least %d", s.Name, len(cases), fewestTests)
	}
}
