package skill

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestPastedFilesLoadAsTheyWereMeant(t *testing.T) {
	agent, problems := load(files{
		"agent.yaml":        "~~~\nlimits: {calls:\u00a03}\n~~~\n",
		"a":                 "\n```yaml\ntriggers:\u00a0[hello]\nlimits: &l {retries: 1}\nbudgets: {<<: [{state: 7}, {state: 8, facts: 9}]}\n```\n",
		"skills/a/SKILL.md": "````markdown\n---\nname: a\ndescription: Greets.\n---\nSay:\n```\nhi\n```\n````",
	})
	require.Empty(t, problems)
	s := agent.Skill("a")
	require.Equal(t, []any{3, []string{"hello"}, 7, 9}, []any{s.Limits.Calls, s.Triggers, s.Budgets.State, s.Budgets.Facts})
	require.Equal(t, []string{"Greets.", "Say:\n```\nhi\n```"}, []string{s.Description, s.Body})

	_, problems = load(files{"a": "```yaml\nowner: x\nwrong: y\n```"})
	require.Equal(t, 3, problems[0].Line)
	_, problems = load(files{"a": "owner: x\nversion: \x1b[32m1"})
	require.Contains(t, problems[0].String(), "skill.yaml:2: error: not valid YAML: remove the control character")
}

func TestFilesPastALimitAreRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	long := strings.Repeat("x", 60_000)
	for _, c := range []struct{ settings, cause string }{
		{bomb, "more than 200000 values"},
		{"owner: &a " + long + "\ntriggers: [" + strings.Repeat("*a, ", 300) + "]", "16 MiB"},
		{"owner: " + strings.Repeat("[", 100) + strings.Repeat("]", 100), "deeper than 64"},
		{"owner: " + strings.Repeat("[", 20_000), "max depth"},
		{"parameters: {p: " + long + long + "}", "64 KiB"},
		{"parameters: {p: " + long + "}\nowner: '" + strings.Repeat("{{params.p}}", 300) + "'", "16 MiB"},
		{"input: {type: number, minimum: 1e9999999}", ""},
		{"input: {$ref: '#'}", "loop"},
	} {
		_, problems := load(files{"a": c.settings})
		require.NotEmpty(t, problems.Errors(), "%.60s", c.settings)
		require.Contains(t, problems.Errors()[0].Message, c.cause)
	}

	file := &fstest.MapFile{Data: make([]byte, MaxFileBytes)}
	_, err := ReadFS("bot", fstest.MapFS{"skills/a/big": {Data: make([]byte, MaxFileBytes+1)}})
	require.ErrorContains(t, err, "skills/a/big has 8388609 bytes")
	crowded := fstest.MapFS{}
	for i := range MaxFolderBytes/MaxFileBytes + 1 {
		crowded[fmt.Sprint("skills/a/", i)] = file
	}
	_, err = ReadFS("bot", crowded)
	require.ErrorContains(t, err, "limit of 64 MiB")
}
