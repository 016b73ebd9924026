package lint

import (
	"path"
	"strings"

	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
)

// checkCommand finds what would keep a tool's program from starting.
func checkCommand(agent *skill.Agent, t *skill.Tool, problems *yamlfile.Problems) {
	argv, at := t.Command, t.At.Key("command")
	if t.MCP != nil {
		argv, at = t.MCP.Command, t.At.Key("mcp")
	}
	exists := func(name string) bool {
		name = path.Join(t.Dir, name)
		for file := range agent.Folder.Files {
			if file == name || strings.HasPrefix(file, name+"/") {
				return true
			}
		}
		return false
	}
	if len(argv) == 1 && strings.Contains(argv[0], " ") && !path.IsAbs(argv[0]) && !exists(argv[0]) {
		problems.Warnf(at, "tool %s runs with no shell, so write its command as a list: [%s]", t.Name, strings.Join(strings.Fields(argv[0]), ", "))
		return
	}
	for _, word := range argv {
		if strings.HasPrefix(path.Clean(word), "scripts/") && !exists(word) {
			problems.Warnf(at, "tool %s runs %s, and there is no file %s", t.Name, word, path.Join(t.Dir, word))
		}
	}
}
