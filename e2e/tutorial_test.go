package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/examples/shop"
	"skillbus/internal/server"
	"skillbus/internal/skill"
)

// serveFolder starts "skillbus serve" on free ports, and returns it with its gateway's URL.
func serveFolder(t *testing.T, environ []string, dir, data string) (*process, string) {
	t.Helper()
	p := spawn(t, "skillbus", environ, "serve", dir, "--data", data, "--http", server.AnyPort, "--nats-listen", server.AnyPort, "--clickhouse", "off")
	select {
	case <-p.ready:
	case <-p.exited:
		t.Fatal(p.said())
	}
	return p, regexp.MustCompile(`ready on (\S+)`).FindStringSubmatch(p.said())[1]
}

func TestTheTutorialRuns(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"bash", "curl", "python3"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip("the tutorial needs " + program)
		}
	}
	blocks, dir := examples(t, "docs/tutorial.md", "sh"), t.TempDir()
	serving := slices.Index(blocks, "SKILLBUS_ALLOW_COMMANDS=true skillbus serve academy\n")
	require.Positive(t, serving)
	enter := []string{fmt.Sprintf("cd %q\n", dir)}
	runExamples(t, slices.Concat(enter, blocks[:serving]), nil)

	p, url := serveFolder(t, []string{"SKILLBUS_ALLOW_COMMANDS=true"}, filepath.Join(dir, "academy"), filepath.Join(dir, ".skillbus"))
	require.NotContains(t, p.said(), "warning")
	rest := slices.Concat(enter, blocks[serving+1:])
	for i := range rest {
		rest[i] = strings.ReplaceAll(rest[i], "http://127.0.0.1:8080", url)
	}
	runExamples(t, rest, []string{"SKILL=academy/skills/schedule"})

	// A fault can also be saved after its cure, and its case still catches it.
	agent, data := filepath.Join(dir, "academy"), "--data="+filepath.Join(dir, ".skillbus")
	saved, err := filepath.Glob(filepath.Join(agent, "skills/schedule/evals/sampled-*"))
	require.NoError(t, err)
	require.Len(t, saved, 1)
	before, err := os.ReadFile(saved[0])
	require.NoError(t, err)
	require.NoError(t, os.Remove(saved[0]))
	require.Zero(t, command(t, nil, "", "replay", agent, data, "--turn", "t-1", "--save").status)
	after, err := os.ReadFile(saved[0])
	require.NoError(t, err)
	require.Equal(t, string(before), string(after))

	require.Contains(t, command(t, nil, "hello\n", "chat", agent+"/", data).stdout, "Glad to help")
}

func TestTheShopsSkillsCanBeReusedAsTheManualSays(t *testing.T) {
	t.Parallel()
	source, dir := t.TempDir(), filepath.Join(t.TempDir(), "academy")
	require.NoError(t, os.CopyFS(source, shop.Files))
	require.Zero(t, command(t, nil, "", "init", dir).status)
	for _, name := range []string{"orders", "refund"} {
		require.NoError(t, os.Symlink(filepath.Join(source, "skills", name), filepath.Join(dir, "skills", name)))
	}
	blocks := examples(t, "docs/skills.md", "yaml")
	settings := blocks[slices.IndexFunc(blocks, func(block string) bool { return strings.Contains(block, "borrowed") })]

	saveFile(t, dir, "agent.yaml", strings.ReplaceAll(settings, "borrowed: true", "borrowed: false"))
	refused := command(t, nil, "", "eval", dir)
	require.Equal(t, 1, refused.status)
	require.Contains(t, refused.stderr, `no skill named "logistics"; if orders comes from another agent, put "orders: {borrowed: true}"`)

	saveFile(t, dir, "agent.yaml", settings)
	require.Contains(t, command(t, nil, "", "lint", dir).stdout, "0 errors, 0 warnings")
	report, status := evaluate(t, nil, dir)
	require.Zero(t, status, report.Faults)
	require.Greater(t, report.Total.Passed, 40, "the cases that need only these two skills still run")
}

func TestWhatAToolLacksIsNamed(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	withServer := func(program string) string {
		return writeFolder(t, files{"sum": "tools: [{name: plus, mcp: {command: " + program + "}}]\ndirect: {reply: Done}"})
	}
	for program, want := range map[string]string{
		fmt.Sprintf("[env, %s=mcp, %q]", programVariable, self): "has no tool named plus; set mcp.tool to one of: add",
		`[sh, -c, 'echo no module $((6*7)) >&2']`:               "no module 42",
		"[no-such-program]":                                     "executable file not found",
	} {
		require.Contains(t, command(t, append(machineEnviron(), "SKILLBUS_ALLOW_COMMANDS=true"), "", "run", withServer(program), "sum", "hi").stderr, want)
	}

	p, _ := serveFolder(t, nil, withServer("[cat]"), t.TempDir())
	require.Contains(t, p.said(), "lists TOOLS under env, and it is not set here")
	require.Contains(t, p.said(), "will fail until you set SKILLBUS_ALLOW_COMMANDS=true")
}

func TestEveryKeyOfAnAgentIsDocumented(t *testing.T) {
	t.Parallel()
	page := readDoc(t, "docs/skills.md")
	for _, shape := range []any{&skill.Agent{}, &skill.Variant{}, &skill.Skill{}, &skill.Tool{}, &skill.Field{}, &skill.Step{}, &skill.Limits{}, &skill.Budgets{}, &skill.Price{}} {
		for field := range reflect.TypeOf(shape).Elem().Fields() {
			if key := field.Tag.Get("yaml"); key != "" && key != "-" {
				require.Contains(t, page, "`"+key+"`", "a key of %T", shape)
			}
		}
	}
}
