package cli

import (
	"fmt"
	"io"
	"slices"

	"skillbus/internal/config"
	"skillbus/internal/skill"
)

// warnUnready says what this process lacks for an agent's tools, before a customer's turn finds out.
func warnUnready(out io.Writer, c *config.Config, agent *skill.Agent) {
	for _, name := range agent.Env {
		if c.Environment[name] == "" {
			fmt.Fprintf(out, "warning: %s lists %s under env, and it is not set here\n", agent.Name, name)
		}
	}
	for _, s := range agent.Skills {
		i := slices.IndexFunc(s.Tools, func(t *skill.Tool) bool { return t.Command != nil || t.MCP != nil && t.MCP.Command != nil })
		if i >= 0 && !c.AllowCommands {
			fmt.Fprintf(out, "warning: the tool %s of %s runs a program, and will fail until you set SKILLBUS_ALLOW_COMMANDS=true\n", s.Tools[i].Name, agent.Name)
			return
		}
	}
}
