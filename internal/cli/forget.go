package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/forget"
)

func dataCommands(c *config.Config) []*cobra.Command {
	return []*cobra.Command{failedCommand(c), retryCommand(c), forgetCommand(c), backupCommand(c), restoreCommand(c)}
}

func forgetCommand(c *config.Config) *cobra.Command {
	command := &cobra.Command{Use: "forget AGENT USER", Short: "Erase a user from every stream, store and table, and print a receipt", Args: cobra.ExactArgs(2)}
	asJSON := command.Flags().Bool("json", false, "print JSON")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		var receipt *forget.Receipt
		err := withBroker(command, c, func(b *bus.Bus) (err error) {
			receipt, err = forget.FromBroker(ctx, b, args[0], args[1])
			return err
		})
		if err != nil {
			return err
		}
		if _, none := c.WarehouseDSN(); none == nil || receipt.Traced {
			err = withServer(command, c, true, func(c *config.Config, _ bool) error {
				dsn, err := c.WarehouseDSN()
				if err != nil {
					return err
				}
				return receipt.FromTraces(ctx, dsn)
			})
		}
		if err != nil {
			return forget.Unfinished(err)
		} else if *asJSON {
			return printJSON(command.OutOrStdout(), receipt)
		}
		return printReceipt(command.OutOrStdout(), receipt)
	}
	return command
}

func printReceipt(out io.Writer, r *forget.Receipt) error {
	table, total := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), uint64(0)
	fmt.Fprintf(table, "forgot the user %q of %s at %s\n", r.User, r.Agent, r.Time.Format(time.RFC3339))
	list := func(counts map[string]uint64, unit string) {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Fprintf(table, "  %s\t%d %s\n", name, counts[name], unit)
			total += counts[name]
		}
	}
	list(r.Records, "records")
	if list(r.Rows, "rows"); r.Rows == nil {
		fmt.Fprintln(table, "  ClickHouse\tnone: no tracer has run on this broker")
	}
	if total == 0 {
		fmt.Fprintln(table, "nothing was stored under these names; give the user as they are, not percent-encoded")
	}
	return table.Flush()
}
