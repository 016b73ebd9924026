package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"skillbus/internal/config"
	"skillbus/internal/skill"
)

// authorCommands are the commands that work on an agent's folder, with no server.
func authorCommands(c *config.Config) []*cobra.Command {
	return []*cobra.Command{initCommand(), newSkillCommand(), lintCommand(), affectedCommand(), routeCommand(c), runCommand(c)}
}

func skillNames(agent *skill.Agent) []string {
	names := make([]string, len(agent.Skills))
	for i, s := range agent.Skills {
		names[i] = s.Name
	}
	return names
}

func findSkill(agent *skill.Agent, name string) (*skill.Skill, error) {
	if s := agent.Skill(name); s != nil {
		return s, nil
	}
	const listed = 20
	names := skillNames(agent)
	if len(names) > listed {
		names = append(names[:listed], "...")
	}
	return nil, fmt.Errorf("%s has no skill named %q; its skills are %v", agent.Name, name, names)
}
