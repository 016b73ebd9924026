package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"skillbus/internal/bus"
	"skillbus/internal/config"
)

func setupCommand(c *config.Config) *cobra.Command {
	return &cobra.Command{
		Use: "setup", Short: "Create or update the broker's streams, for workers whose users may not", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return withRunningBroker(command, c, func(b *bus.Bus) error {
				fmt.Fprintf(command.OutOrStdout(), "the streams are ready, and keep turns for %.0f days\n", b.Retention().Hours()/24)
				return nil
			})
		},
	}
}
