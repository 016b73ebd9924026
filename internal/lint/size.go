package lint

import (
	"regexp"
	"strconv"
	"strings"

	"skillbus/internal/assemble"
	"skillbus/internal/skill"
	"skillbus/internal/tool"
	"skillbus/internal/yamlfile"
)

// A model starts to skip steps in a longer procedure.
const mostSteps = 7

var numbered = regexp.MustCompile(`(?i)^(?:#+ *)?(?:(?:step|步骤) *(\d+)|第 *(\d+) *步|(\d+)(?:[.)] |[、．）]))`)

func checkSteps(s *skill.Skill, problems *yamlfile.Problems) {
	warn := func(at yamlfile.Place, what string, steps int) {
		if steps > mostSteps {
			problems.Warnf(at, "%s has %d steps, which is more than %d; move some into a skill of their own", what, steps, mostSteps)
		}
	}
	warn(s.At.Key("steps"), "the procedure", len(s.Steps))
	if s.Flow != nil {
		warn(s.Flow.At.Key("steps"), "the composition", len(s.Flow.Steps))
	}
	steps, offset := longestList(s.Body)
	warn(yamlfile.Place{File: s.BodyAt.File, Line: s.BodyAt.Line + offset}, "the numbered list", steps)
}

// longestList returns the length of a text's longest run of lines numbered 1, 2, 3, and how many lines come before it.
func longestList(text string) (longest, offset int) {
	run, start := 0, 0
	for i, line := range strings.Split(tool.Narrow(text), "\n") {
		match := numbered.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		switch number, _ := strconv.Atoi(strings.Join(match[1:], "")); number {
		case 1:
			run, start = 1, i
		case run + 1:
			run++
		}
		if run > longest {
			longest, offset = run, start
		}
	}
	return longest, offset
}

func checkBudgets(s *skill.Skill, problems *yamlfile.Problems) {
	if s.AnswersItself() {
		return // it has no prompt
	}
	kit := assemble.NewKit(s, s.Tools, false)
	if kit.InstructionTokens > s.Budgets.Instructions {
		problems.Warnf(s.BodyAt, "the instructions take %d tokens on every call, over their budget of %d; move detail into references/ or knowledge/, or raise budgets.instructions",
			kit.InstructionTokens, s.Budgets.Instructions)
	}
	if kit.ToolTokens > s.Budgets.Tools {
		problems.Warnf(s.At.Key("tools"), "the tools take %d tokens on every call, over their budget of %d; split the skill, or raise budgets.tools", kit.ToolTokens, s.Budgets.Tools)
	}
}
