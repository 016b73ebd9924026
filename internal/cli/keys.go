package cli

import (
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"skillbus/internal/access"
	"skillbus/internal/bus"
	"skillbus/internal/config"
)

func keysCommand(c *config.Config) *cobra.Command {
	with := func(use func(*cobra.Command, *access.Keyring, []string) error) func(*cobra.Command, []string) error {
		return func(command *cobra.Command, args []string) error {
			return withBroker(command, c, func(b *bus.Bus) error { return use(command, access.NewKeyring(b, ""), args) })
		}
	}
	keys := &cobra.Command{Use: "keys", Short: "List, create and revoke the HTTP keys that are limited to one agent's chat", Args: cobra.NoArgs}
	keys.RunE = with(func(command *cobra.Command, keyring *access.Keyring, _ []string) error {
		list, err := keyring.List(command.Context())
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "ID\tAGENT\tRATE\tCREATED\tNAME")
		for _, key := range list {
			fmt.Fprintf(table, "%s\t%s\t%v/s\t%s\t%s\n", key.ID, key.Agent, key.Rate, key.Created.Format(time.DateOnly), key.Name)
		}
		return table.Flush()
	})

	create := &cobra.Command{Use: "create AGENT", Short: "Print a new key, which is not shown again", Args: cobra.ExactArgs(1)}
	name := create.Flags().String("name", "", "what the key is for")
	rate := create.Flags().Float64("rate", 1000, "the requests a second that each gateway takes from it")
	create.RunE = with(func(command *cobra.Command, keyring *access.Keyring, args []string) error {
		id, secret, err := keyring.Create(command.Context(), args[0], *name, *rate)
		if err == nil {
			fmt.Fprintf(notes(command), "created the key %s for %s\n", id, args[0])
			fmt.Fprintln(command.OutOrStdout(), secret)
		}
		return err
	})

	revoke := &cobra.Command{Use: "revoke ID", Short: "End a key, and the tokens that it issued", Args: cobra.ExactArgs(1)}
	revoke.RunE = with(func(command *cobra.Command, keyring *access.Keyring, args []string) error {
		return keyring.Revoke(command.Context(), args[0])
	})
	keys.AddCommand(create, revoke)
	return keys
}
