package skill

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"skillbus/internal/yamlfile"
)

// files is an agent's folder. A key without a dot is a skill's name, and its value that skill's skill.yaml.
type files map[string]string

func load(f files) (*Agent, yamlfile.Problems) {
	folder := &Folder{Name: "bot", Files: map[string]File{}}
	for name, text := range f {
		if !strings.Contains(name, ".") {
			if header := "skills/" + name + "/SKILL.md"; f[header] == "" {
				folder.Files[header] = File{Data: fmt.Appendf(nil, "---\nname: %s\ndescription: Handles %[1]s.\n---\nHelp.\n", name)}
			}
			name = "skills/" + name + "/skill.yaml"
		}
		folder.Files[name] = File{Data: []byte(text)}
	}
	return Load(folder)
}

func mustLoad(t *testing.T, f files) *Agent {
	t.Helper()
	agent, problems := load(f)
	require.Empty(t, problems.Errors())
	return agent
}

func TestASkillLoadsTheSameHoweverItIsSaved(t *testing.T) {
	const description = "Tracks parcels: where they are, #1 question. 查快递"
	header := "---\nname: track\ndescription: " + description + "\n---\n\nLook it up.\nBe brief.\n"
	settings := "triggers:\n  - where is it\n  - 到哪了\nlimits:\n  calls: 3\nrole: |\n  One.\n  Two.\n"
	utf16 := func(text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}
	for name, save := range map[string]func(string) string{
		"as it is":        strings.Clone,
		"byte-order mark": func(text string) string { return "\uFEFF" + text },
		"CRLF":            strings.NewReplacer("\n", "\r\n").Replace,
		"CR":              strings.NewReplacer("\n", "\r").Replace,
		"UTF-16":          utf16,
		"blank lines":     func(text string) string { return "\n\n" + text + "\n\n" },
		"no last newline": strings.TrimSpace,
		"spaces":          strings.NewReplacer("---\n", "--- \n", "track\n", "track  \n", "name:", "name :").Replace,
		"capitals":        strings.NewReplacer("name:", "Name:", "description:", "DESCRIPTION:", "triggers:", "Triggers:").Replace,
		"no space":        strings.NewReplacer("name: ", "name:", "description: ", "description:").Replace,
		"Chinese colon":   strings.NewReplacer("name: ", "name：", "description: ", "description：").Replace,
	} {
		t.Run(name, func(t *testing.T) {
			agent, problems := load(files{"skills/track/Skill.MD": save(header), "skills/track/skill.yml": save(settings)})
			require.Empty(t, problems)
			s := agent.Skill("track")
			require.Equal(t, []any{description, "Look it up.\nBe brief.", []string{"where is it", "到哪了"}, 3, "One.\nTwo."},
				[]any{s.Description, s.Body, s.Triggers, s.Limits.Calls, s.Role})
		})
	}
}

func TestDescriptionsAreReadAsProse(t *testing.T) {
	for written, want := range map[string]string{
		`"Quoted: yes"`:           "Quoted: yes",
		`"Refund" means money`:    `"Refund" means money`,
		"[beta] Tracks":           "[beta] Tracks",
		"One\n  two: three":       "One two: three",
		"One\n\ttwo":              "One two",
		"\n  Use when: it is due": "Use when: it is due",
		">\n  One\n  two":         "One two",
		"|\n  One\n\n  two":       "One\n\ntwo",
		"|\n  One\n  ---\n  two":  "One\n---\ntwo",
		strings.Repeat("退", 342):  strings.Repeat("退", 342),
	} {
		agent, problems := load(files{"skills/a/SKILL.md": "---\ndescription: " + written + "\nname: a\n---\nHelp."})
		require.Empty(t, problems, written)
		require.Equal(t, want, agent.Skill("a").Description)
	}
}

const getTool = "tools:\n  - name: get\n    http: {method: GET, url: 'http://shop.invalid'}\n"

func TestEachErrorHasItsFileAndLine(t *testing.T) {
	for want, f := range map[string]files{
		"skills:1: error: the agent has no skills":                             {},
		"a/SKILL.md:1: error: the front matter is not closed":                  {"skills/a/SKILL.md": "---\nname: a\n"},
		"a/SKILL.md:1: error: the file is empty":                               {"skills/a/SKILL.md": "\n"},
		"a/SKILL.md:1: error: the file is not UTF-8":                           {"skills/a/SKILL.md": "\xcd\xcb\xbf\xee"},
		"a/skill.yaml:1: error: there is no SKILL.md":                          {"skills/a/skill.yaml": "owner: x"},
		`a/skill.yaml:2: error: unknown key "trigers"; did you mean "trigger`:  {"a": "owner: x\ntrigers: [a]"},
		"a/skill.yaml:2: error: owner is given again":                          {"a": "owner: x\nOwner: y"},
		"a/skill.yaml:1: error: description is also set in SKILL.md, on line":  {"a": "description: other"},
		"indent with spaces, not tabs":                                         {"a": "limits:\n\tcalls: 1"},
		`not the full-width "："`:                                               {"a": "owner：x"},
		`put a space after the ":"`:                                            {"a": "version: 1\nowner:x"},
		"a/skill.yaml:1: error: triggers: this list has curly quotes":          {"a": "triggers: [“退款”，“退货”]"},
		`a/skill.yaml:4: error: confirm: "maybe" is not true or false`:         {"a": getTool + "    confirm: maybe"},
		`a/skill.yaml:4: error: confirm has no value`:                          {"a": getTool + "    confirm:"},
		`a/skill.yaml:4: error: timeout: "10" is not a length of time`:         {"a": getTool + "    timeout: 10"},
		`a/skill.yaml:4: error: grounded: tool get has no parameter "id"`:      {"a": getTool + "    grounded: [id]"},
		`a/skill.yaml:4: error: tool get must come after check`:                {"a": getTool + "    preconditions: [check]"},
		`is not a JSON Schema keyword; did you mean "maximum"?`:                {"a": "input: {properties: {n: {maximun: 1}}}"},
		"a/skill.yaml:1: error: tool t reads ${KEY}, which agent.yaml":         {"a": "tools: [{name: t, http: {url: 'http://x.invalid/${KEY}'}}]"},
		"a/skill.yaml:1: error: reply: in {{ reslt }}":                         {"a": "direct: {reply: '{{ reslt }}'}"},
		"a/skill.yaml:2: error: a depends on the skill b, which does not":      {"a": "owner: x\nrequires: [b]"},
		"a/skill.yaml:1: error: a requires b ^2, and the agent has 1.4.0":      {"a": "requires: [b ^2]", "b": "version: 1.4.0"},
		"a/skill.yaml:1: error: a requires the capability pay":                 {"a": "requires: {capabilities: [pay]}"},
		"a/skill.yaml:1: error: the tool get is defined neither":               {"a": "tools: [get]"},
		"a/skill.yaml:1: error: the skills depend on each other in a cycle: a": {"a": "requires: [b]", "b": "requires: [a]"},
		"a -> b -> c -> a": {"a": "requires: [b]", "b": "compose: {steps: [{skill: c}]}", "c": "requires: [a]"},
		"a/skill.yaml:2: error: the skills depend on each other in a cycle":  {"a": "compose:\n  steps: [{skill: a}]"},
		"a/skill.yaml:2: error: a (base) depends on b, which is in a higher": {"a": "layer: base\nrequires: [b]", "b": ""},
		"b/SKILL.md:2: error: the name a has two definitions":                {"a": "", "skills/b/SKILL.md": "---\nname: a\n---\nHelp."},
		"b/skill.yaml:2: error: the tool name get has two definitions":       {"a": getTool, "b": getTool + "    confirm: true"},
		"agent.yaml:1: error: parameters: the type \"Object\" on line 1":     {"a": "", "agent.yaml": "tools: [{name: t, parameters: {type: Object}, grounded: [id]}]"},
		"use ordinary spaces":                                          {"a": "limits:\n\u00a0\u00a0calls: 1\n  retries: 1"},
		"remove the ``` lines":                                         {"a": "Here it is:\n```yaml\nowner: x\n```"},
		"agent.yaml:1: error: timezone":                                {"a": "", "agent.yaml": "timezone: Mars/Base"},
		"agent.yaml:2: error: there is no skill named b":               {"a": "", "agent.yaml": "skills:\n  c: {from: b}"},
		"a/skill.yaml:1: error: parameter most has no default":         {"a": "parameters: {most: }"},
		"agent.yaml:1: error: skills/a has no parameter most":          {"a": "", "agent.yaml": "skills: {a: {parameters: {most: 1}}}"},
		"a/skill.yaml:1: error: {{ params.x }}: the skill declares no": {"a": "role: 'a {{ params.x }}'"},
		"a/skill.yaml:1: error: the file nests deeper":                 {"a": "steps: &a [*a]"},
	} {
		_, problems := load(f)
		if !strings.Contains(fmt.Sprint(problems.Errors()), want) {
			t.Errorf("want %s\n got %v", want, problems)
		}
	}
}

func TestABrokenSkillIsReportedOnceAndTheOthersLoad(t *testing.T) {
	agent, problems := load(files{"a": "requires: [b]", "b": "layer: top"})
	require.Len(t, problems, 1)
	require.NotNil(t, agent.Skill("a"))
	require.Nil(t, agent.Skill("b"))
}

func TestParametersMakeVariants(t *testing.T) {
	agent := mustLoad(t, files{
		"agent.yaml":             "skills:\n  refund: {parameters: {team: shop}}\n  vip: {from: refund, description: For members., triggers: [vip], parameters: {team: club, most: 9}}",
		"skills/refund/SKILL.md": "---\nname: refund\ndescription: Refunds for {{ params.team }}.\n---\nAt most {{ params.most }}. {{ other }}",
		"refund":                 "parameters: {most: 2, team: }\ntriggers: [refund]\nlimits: {calls: '{{ params.most }}'}",
	})
	plain, vip := agent.Skill("refund"), agent.Skill("vip")
	require.Equal(t, []any{"Refunds for shop.", "At most 2. {{ other }}", 2, []string{"refund"}}, []any{plain.Description, plain.Body, plain.Limits.Calls, plain.Triggers})
	require.Equal(t, []any{"For members.", "At most 9. {{ other }}", 9, []string{"vip"}}, []any{vip.Description, vip.Body, vip.Limits.Calls, vip.Triggers})
	require.Equal(t, 3, vip.Limits.Retries, "the other limits stay the agent's")
}

func TestAChangeReachesTheSkillsThatUseIt(t *testing.T) {
	f := files{"a": "requires: [b]", "b": "requires: {capabilities: [pay]}", "c": "provides: [pay]", "d": ""}
	before := mustLoad(t, f)
	f["c"] += "\nowner: x"
	after := mustLoad(t, f)
	require.Equal(t, []string{"c"}, Changed(before, after))
	require.Equal(t, []string{"a", "b", "c"}, after.Dependents("c"))
	f["agent.yaml"] = "instructions: Be brief."
	require.Len(t, Changed(after, mustLoad(t, f)), 4)
}

func TestAFolderPublishesOnlyItsOwnFiles(t *testing.T) {
	dir := t.TempDir()
	own := filepath.Join(dir, "skills", "a")
	require.NoError(t, os.MkdirAll(own, 0o755))
	for _, name := range []string{"skills/a/SKILL.md", "skills/a/.env", "notes.txt"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("text"), 0o600))
	}
	folder, err := ReadDir(dir)
	require.NoError(t, err)
	require.Equal(t, []string{"skills/a/SKILL.md"}, sortedKeys(folder.Files))

	require.NoError(t, os.Symlink("../../notes.txt", filepath.Join(own, "link.md")))
	_, err = ReadDir(dir)
	require.ErrorContains(t, err, "skills/a/link.md")
}

func TestPublishedSkillsLoadUnchanged(t *testing.T) {
	root := filepath.Join("..", "..", "..", "shared", "data", "skills")
	dirs, _ := filepath.Glob(filepath.Join(root, "*", "*", "SKILL.md"))
	if dirs == nil {
		t.Skip("the public data set skills is not beside the checkout")
	}
	require.Len(t, dirs, 85)
	all := &Folder{Name: "all", Files: map[string]File{}}
	for _, name := range dirs {
		dir, one := filepath.Dir(name), &Folder{Name: "one", Files: map[string]File{}}
		require.NoError(t, one.addTree(os.DirFS(dir), "skills/"+filepath.Base(dir)))
		require.NoError(t, all.addTree(os.DirFS(dir), "skills/"+filepath.ToSlash(dir[len(root)+1:])))
		agent, err := LoadValid(one)
		require.NoError(t, err, dir)
		require.Len(t, agent.Routed, 1, dir)
		require.NotEmpty(t, agent.Routed[0].Body, dir)
	}
	agent, problems := Load(all)
	require.Len(t, agent.Skills, 83)
	require.Len(t, problems.Errors(), 2)
	for _, problem := range problems.Errors() {
		require.Contains(t, problem.Message, "has two definitions")
	}
}
