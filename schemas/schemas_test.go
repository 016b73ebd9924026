package schemas

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/internal/schema"
	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
)

var update = flag.Bool("update", false, "write the schemas again")

func TestTheSchemasAreThoseOfTheTypes(t *testing.T) {
	for name, root := range map[string]reflect.Type{"skill": reflect.TypeFor[skill.Skill](), "agent": reflect.TypeFor[skill.Agent]()} {
		made := generate(t, name+".yaml", root)
		require.Contains(t, string(made), "The customer must agree to the exact call first.", "comments become descriptions")
		if *update {
			require.NoError(t, os.WriteFile(name+".schema.json", made, 0o644))
		}
		kept, err := os.ReadFile(name + ".schema.json")
		require.NoError(t, err)
		require.JSONEq(t, string(made), string(kept), "run: go test ./schemas -update")
	}
}

func validate(t *testing.T, kind, text string) error {
	t.Helper()
	document, err := os.ReadFile(kind + ".schema.json")
	require.NoError(t, err)
	var problems yamlfile.Problems
	node := yamlfile.Parse(kind, text, &problems)
	require.Empty(t, problems)
	data, err := yamlfile.JSON(node)
	require.NoError(t, err)
	value, err := schema.Decode(data)
	require.NoError(t, err)
	return schema.MustCompile(document).Check(value)
}

func TestTheExamplesAreValid(t *testing.T) {
	for kind, pattern := range map[string]string{"agent": "../examples/*/agent.yaml", "skill": "../examples/*/skills/*/skill.yaml"} {
		names, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, names)
		for _, name := range names {
			text, err := os.ReadFile(name)
			require.NoError(t, err)
			require.NoError(t, validate(t, kind, string(text)), name)
		}
	}
}

func TestShortFormsPassAndSlipsDoNot(t *testing.T) {
	for text, valid := range map[string]bool{
		"requires: [refund ^1]":                         true,
		"triggers: hello":                               true,
		"version: 1.0":                                  true,
		"state: {id: , size: the size}":                 true,
		"parameters: {most: 3}":                         true,
		"limits: {calls: '{{ params.most }}'}":          true,
		"tools: [a, {name: b, preconditions: a}]":       true,
		"on_failure: [{error: timeout, handoff: true}]": true,
		"trigers: [hello]":                              false,
		"layer: top":                                    false,
		"budgets: {result: 5}":                          false,
		"parameters: {most: {fallback: 3}}":             false,
		"tools: [{name: b, effect: maybe}]":             false,
		"tools: [{name: b, timeout: soon}]":             false,
		"on_failure: [{error: [oops]}]":                 false,
		"compose: {steps: [{then: [{tol: a}]}]}":        false,
	} {
		err := validate(t, "skill", text)
		require.Equal(t, valid, err == nil, "%s: %v", text, err)
	}
}

func TestTheManualIsValidAndNamesEveryKey(t *testing.T) {
	manual, err := os.ReadFile("../docs/skills.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```yaml\n# (\\w+)\\.yaml\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	require.NotEmpty(t, blocks)
	for _, block := range blocks {
		require.NoError(t, validate(t, block[1], block[2]), block[2])
	}
	for _, part := range []any{skill.Skill{}, skill.Tool{}, skill.Step{}, skill.Field{}, skill.Budgets{}, skill.Limits{}} {
		for _, field := range yamlfile.Fields(reflect.TypeOf(part)) {
			key := "`" + field.Tag.Get("yaml") + "`"
			require.True(t, bytes.Contains(manual, []byte(key)), "docs/skills.md lacks %s", key)
		}
	}
}
