package cli

import (
	"github.com/spf13/cobra"

	"skillbus/internal/config"
)

// authorCommands are the commands that work on an agent's folder, with no server.
func authorCommands(*config.Config) []*cobra.Command { return nil }
