package lint

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/internal/skill"
)

const fiveCases = "positive: [a, b, c, d]\nnegative: [e]"

func header(name, description string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: %s\n---\n\nHelp.\n", name, description)
}

// check lints a sound skill named track, with some files replaced or added.
func check(changes map[string]string) (problems []string) {
	folder := &skill.Folder{Name: "bot", Files: map[string]skill.File{
		"skills/track/SKILL.md":     {Data: []byte(header("track", "Tracks the parcel of an order."))},
		"skills/track/evals/a.yaml": {Data: []byte(fiveCases)},
	}}
	for name, text := range changes {
		if name != "agent.yaml" {
			name = "skills/" + name
		}
		folder.Files[name] = skill.File{Data: []byte(text)}
	}
	_, found := Check(folder)
	for _, problem := range found {
		problems = append(problems, problem.String())
	}
	return problems
}

func withTool(description string) string {
	return "tools:\n  - name: get\n    description: " + description + "\n    http: {url: 'http://shop.invalid'}\n"
}

func withCommand(command string) string {
	return "tools:\n  - name: get\n    description: Use when asked.\n    command: " + command
}

func numberedList(format string, steps int) string {
	text := header("track", "Tracks the parcel of an order.")
	for i := range steps {
		text += fmt.Sprintf(format, i+1)
	}
	return text
}

func TestEachWarningHasItsFileAndLine(t *testing.T) {
	const md, settings = "track/SKILL.md", "track/skill.yaml"
	withKey := func(line string) string { return header("track", "Tracks the parcel of an order.\n"+line) }
	for _, c := range []struct{ file, text, want string }{
		{md, header("track", "Helps with various things."), `SKILL.md:3: warning: the description "Helps with various things." is vague`},
		{md, header("track", "帮助用户处理各种问题"), "is vague"},
		{md, header("track", "查询订单的快递进度"), ""},
		{md, header("track", strings.Repeat("查询快递进度签收", 128)), ""},
		{md, header("track", strings.Repeat("查询快递进度签收", 128)+"。"), "SKILL.md:3: warning: the description is too long: it has 1025 characters"},
		{md, header("parcels", "Tracks the parcel of an order."), "SKILL.md:2: warning: the name parcels is not the folder's"},
		{md, withKey("metadata: {stars: 3}"), "SKILL.md:4: warning: in the Agent Skills format, metadata"},
		{md, withKey("metadata:\n  stars: '3'\nlicense: MIT"), ""},
		{md, withKey("triggers: [where is it]"), "SKILL.md:4: warning: triggers works here"},
		{md, numberedList("%d. Do it.\n", 7), ""},
		{md, numberedList("%d. Do it.\n   1. Part.\n", 8), "SKILL.md:7: warning: the numbered list has 8 steps"},
		{md, numberedList("%d、核对\n", 8), "has 8 steps"},
		{md, numberedList("## 第%d步\n", 9), "has 9 steps"},
		{settings, "owner: x\nsteps: [a, b, c, d, e, f, g, h]", "skill.yaml:2: warning: the procedure has 8 steps"},
		{settings, "compose:\n  steps:\n" + strings.Repeat("    - value: 1\n", 8), "skill.yaml:2: warning: the composition has 8 steps"},
		{settings, withTool("Gets an order."), "skill.yaml:3: warning: tool get does not say when to use it"},
		{settings, withTool("查询订单的下单时间。"), "does not say when to use it"},
		{settings, withTool("Gets an order. Use it when asked."), ""},
		{settings, withTool("查询订单。客户询问订单时使用。"), ""},
		{settings, withCommand("python3 scripts/a.py"), "skill.yaml:4: warning: tool get runs with no shell, so write its command as a list: [python3, scripts/a.py]"},
		{settings, withCommand("[python3, ./scripts/a.py]"), "there is no file skills/track/scripts/a.py"},
		{settings, withCommand("/opt/My App/get"), ""},
		{settings, "state: {id: }\ndirect: {ask: {id: Which}, reply: Done}", "skill.yaml:1: warning: state id has no pattern"},
		{settings, "state: {id: the order}\ndirect: {ask: {id: Which}, reply: Done}", ""},
		{settings, "direct: {reply: How many?}", `put quotes around text that holds "?"`},
		{settings, "tools: [get]\ndirect: {reply: Done}", "skill.yaml:1: error: the tool get is defined neither"},
		{settings, "budgets: {instructions: 5}", "SKILL.md:6: warning: the instructions take"},
		{settings, withTool("Use when asked.") + "budgets: {tools: 5}", "skill.yaml:1: warning: the tools take"},
		{"track/evals/a.yaml", "positive: [a]", "SKILL.md:2: warning: track has too few tests: 1"},
		{"track/evals/a.yaml", fiveCases + "\negde: [f]", `a.yaml:3: warning: unknown key "egde"`},
	} {
		problems := check(map[string]string{c.file: c.text})
		if c.want == "" {
			require.Empty(t, problems, c.text)
			continue
		}
		require.Len(t, problems, 1, c.text)
		require.Contains(t, problems[0], c.want)
	}
}

func TestAlikeSkillsAreNamed(t *testing.T) {
	pair := func(first, second string) []string {
		return check(map[string]string{"track/SKILL.md": header("track", first), "other/SKILL.md": header("other", second), "other/evals/a.yaml": fiveCases})
	}
	for first, second := range map[string]string{"Tracks the parcel of an order.": "Tracks where the parcel of an order is.", "查询订单的快递进度": "查询订单的快递到哪了"} {
		problems := pair(first, second)
		require.Len(t, problems, 1)
		require.Contains(t, problems[0], "track/SKILL.md:3: warning: other and track are so alike")
	}
	require.Empty(t, pair("Tracks the parcel of an order.", "Resets a forgotten password."))
}

func TestVariantsAreWarnedOfWhereTheyAreMade(t *testing.T) {
	problems := check(map[string]string{"agent.yaml": "skills:\n  Vip: {from: track}", "track/skill.yaml": withTool("Gets.")})
	require.Len(t, problems, 3)
	require.Contains(t, problems[0], `agent.yaml:2: warning: the name "Vip" should be`)
	require.Contains(t, strings.Join(problems, "\n"), "Vip and track are so alike")
}

func TestTheExamplesAreClean(t *testing.T) {
	for _, name := range []string{"shop", "retail"} {
		folder, err := skill.ReadDir("../../examples/" + name)
		require.NoError(t, err)
		_, problems := Check(folder)
		require.Empty(t, problems)
	}
}

func TestOneParameterHasOneFormat(t *testing.T) {
	pair := func(input, parameter string) []string {
		return check(map[string]string{"track/skill.yaml": withTool("Use when asked.") +
			"    parameters: {properties: {id: " + parameter + "}}\ninput: {properties: {id: " + input + "}}"})
	}
	for input, parameter := range map[string]string{"{type: string}": "{type: integer}", "{format: date}": "{format: date-time}", "{pattern: a}": "{pattern: b}"} {
		problems := pair(input, parameter)
		require.Len(t, problems, 1)
		require.Contains(t, problems[0], "skill.yaml:5: warning: the parameter id has two formats")
	}
	require.Empty(t, pair("{type: string, enum: [a, b]}", "{type: string, enum: [b, a], pattern: a}"))
}
