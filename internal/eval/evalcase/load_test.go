package evalcase

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/internal/skill"
)

func load(t *testing.T, text string) ([]Case, string) {
	t.Helper()
	agent, err := skill.LoadValid(&skill.Folder{Name: "bot", Files: map[string]skill.File{
		"skills/track/SKILL.md":        {Data: []byte("---\ndescription: Tracks.\nstate: {id: the order}\ntools: [{name: get, http: {url: 'http://shop.invalid'}}]\n---\nTrack.")},
		"skills/track/Evals/Cases.YML": {Data: []byte(text)},
	}})
	require.NoError(t, err)
	cases, problems := Load(agent.Skills[0])
	var said []string
	for _, problem := range problems {
		said = append(said, problem.String())
	}
	return cases, strings.Join(said, "\n")
}

const sample = `kind: sampled
tools:
  get: {result: {id: "1001", total: 1.50, note: "yes", items: [a, null]}}
positive:
  - where is it
negative:
  - {say: 你好, skill: none, kind: Golden}
edge:
  - name: lost
    now: 2026-03-02
    state: {id: 1001}
    tools: {get: not_found}
    turns:
      - where is it
      - {confirm: yes, after: 20m, calls: [{tool: get, with: {id: 1001}}], reply: sorry}
`

func TestShortAndLongFormsLoadHoweverTheFileIsSaved(t *testing.T) {
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n")} {
		cases, problems := load(t, text)
		require.Empty(t, problems)
		require.Len(t, cases, 3)
		require.True(t, cases[0].RoutingOnly())
		require.Equal(t, []any{"where is it", Sampled, 5}, []any{cases[0].Title(), cases[0].Kind, cases[0].At.Line})
		require.Equal(t, []any{Negative, Golden}, []any{cases[1].Group, cases[1].Kind})
		require.Equal(t, "not_found", cases[2].Tools["get"][0].Error)
		require.Equal(t, []string{"sorry"}, cases[2].Turns[1].Reply.Contains)
	}
}

func TestAWrittenFileReadsBackTheSame(t *testing.T) {
	cases, _ := load(t, sample)
	data, err := (&File{Tools: cases[2].Shared, Edge: cases[2:]}).Marshal()
	require.NoError(t, err)
	again, problems := load(t, string(data))
	require.Empty(t, problems)
	require.Equal(t, string(cases[2].Shared["get"][0].Result), string(again[0].Shared["get"][0].Result))
	require.Equal(t, cases[2].Now, again[0].Now)
	require.Equal(t, cases[2].Turns[1].After, again[0].Turns[1].After)
}

func TestMistakesAreReportedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"positiv: [a]":                                `:1: error: unknown key "positiv"; did you mean "positive"?`,
		"edge:\n- {say: a, never: gte}":               `:2: error: no skill has a tool named "gte"`,
		"edge:\n- {say: a, skill: trak}":              `:2: error: there is no skill named "trak"`,
		"edge:\n- {say: a, state: {di: 1}}":           `has no field "di"`,
		"edge:\n- {name: a}":                          `needs "say" or "confirm"`,
		"edge:\n- {say: a, reply: {}}":                "reply checks nothing",
		"edge:\n- {reply: a, turns: [b]}":             "reply belongs to one of them",
		"edge:\n- {say: a, tools: {get: {once: on}}}": "either result or error",
		"negative:\n- {say: a, skill: track}":         "cannot expect its own skill",
		"# nothing yet":                               "warning: the file has no cases",
	} {
		cases, problems := load(t, text)
		require.Empty(t, cases)
		require.Contains(t, problems, want)
	}
}
