package review

import (
	"testing"

	"github.com/stretchr/testify/require"

	"skillbus/internal/skill"
	"skillbus/internal/terminal"
)

const manifest = "---\nname: a\ndescription: Does a.\n---\nBody.\n"

func load(t testing.TB, files map[string]string) *skill.Agent {
	t.Helper()
	folder := &skill.Folder{Name: "bot", Files: map[string]skill.File{"skills/a/SKILL.md": {Data: []byte(manifest)}}}
	for name, text := range files {
		folder.Files[name] = skill.File{Data: []byte(text)}
	}
	agent, err := skill.LoadValid(folder)
	require.NoError(t, err)
	return agent
}

func TestATriggerKeepsTheFilesLayout(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ file, before, after string }{
		{"skill.yaml", "", "triggers:\n  - \"new\"\n"},
		{"Skill.YML", "owner: x", "owner: x\ntriggers:\n  - \"new\"\n"},
		{"skill.yaml", "triggers: # why\n- one\n# more\n- two\n  lines\n\n# next\nowner: x\n", "triggers: # why\n- one\n# more\n- two\n  lines\n- \"new\"\n\n# next\nowner: x\n"},
		{"skill.yaml", "\uFEFFTriggers:\r\n    - one\r\n", "\uFEFFTriggers:\r\n    - one\r\n    - \"new\"\r\n"},
		{"skill.yaml", "triggers: [\n  one,\n  'two',\n]\nowner: x\n", "triggers:\n  - \"one\"\n  - \"two\"\n  - \"new\"\nowner: x\n"},
		{"skill.yaml", "triggers: [one, two,]\n", "triggers: [one, two, \"new\"]\n"},
		{"skill.yaml", "triggers: one\n", "triggers:\n  - \"one\"\n  - \"new\"\n"},
		{"skill.yaml", "triggers:\nowner: x\n", "triggers:\n  - \"new\"\nowner: x\n"},
		{"SKILL.md", "---\nname: a\ntriggers:\n  - one\n---\n- a list\n", "---\nname: a\ntriggers:\n  - one\n  - \"new\"\n---\n- a list\n"},
	} {
		files, name := map[string]string{}, "skills/a/"+c.file
		if c.before != "" {
			files[name] = c.before
		}
		p := Proposal{Kind: Trigger, Skill: "a", Text: "new"}
		changed, err := p.Apply(load(t, files))
		require.NoError(t, err, c.before)
		require.Equal(t, c.after, string(changed.Folder.Files[name].Data))
		require.ErrorContains(t, p.Refresh(changed), "already")
	}
}

func TestWhatCannotBeEditedIsRefused(t *testing.T) {
	t.Parallel()
	for cause, files := range map[string]map[string]string{
		"cannot edit": {"skills/a/skill.yaml": "{owner: x, triggers: [one]}"},
		"variant":     {"agent.yaml": "skills: {b: {from: a}}"},
	} {
		_, err := (&Proposal{Kind: Trigger, Skill: "a", Text: "new"}).Apply(load(t, files))
		require.ErrorContains(t, err, cause)
	}
}

func FuzzACustomersTextStaysText(f *testing.F) {
	for _, text := range []string{"yes", "x\ndescription: owned", `a\"b' # c`, "{{ params.x }}", "{\x00{ params.x }}", "*a &b !c", "\u202eevil\x1b[2J\u0085", "退款，“好”", "\xff\xfe: x"} {
		f.Add(text)
	}
	agent := load(f, map[string]string{"skills/a/skill.yaml": "parameters: {x: secret}\ntriggers:\n  - first trigger\n"})
	f.Fuzz(func(t *testing.T, text string) {
		p := Proposal{Kind: Trigger, Skill: "a", Text: asTrigger(&lead{Text: text}, agent.Skill("a"))}
		if p.Text == "" || p.fits(agent.Skill("a")) != nil {
			return
		}
		changed, err := p.Apply(agent)
		require.NoError(t, err)
		require.Equal(t, []string{"first trigger", p.Text}, changed.Skill("a").Triggers)
		require.Equal(t, p.Text, terminal.Line(p.Text))
	})
}
