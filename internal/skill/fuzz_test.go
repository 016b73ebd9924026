package skill

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzLoad(f *testing.F) {
	f.Add("env: [A]\ntools: [{name: t, http: {url: '${A}/{id}'}, parameters: {properties: {id: {}}}}]\nskills: {b: {from: a}}",
		"---\nname: a\ndescription: b\n---\nc", "tools: [t]\nstate: {id: {from: {t: result}}}\nparameters: {p: 1}\ncompose: {steps: [{tool: t, fallback: {skill: b}}]}")
	f.Add("state: {id: }", "no front matter", "direct: {ask: {id: }, reply: x}\nstate: {id: }\nprefetch: t\non_failure: {}")
	f.Fuzz(func(t *testing.T, agent, header, settings string) {
		loaded, problems := load(files{"agent.yaml": agent, "skills/a/SKILL.md": header, "skills/a/skill.yaml": settings})
		require.True(t, len(loaded.Routed) > 0 || len(problems.Errors()) > 0, "a skill vanished silently")
	})
}
