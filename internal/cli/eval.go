package cli

import (
	"github.com/spf13/cobra"

	"skillbus/internal/config"
)

// testCommands find regressions.
func testCommands(*config.Config) []*cobra.Command { return nil }
