package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/warehouse"
	"skillbus/internal/worker"
)

// How long a query waits for a running server's tracer, so that it sees the turn that has just been answered.
const tracerPatience = 5 * time.Second

func sqlCommand(c *config.Config) *cobra.Command {
	return &cobra.Command{
		Use: "sql QUERY", Short: "Ask ClickHouse about the traces (a table, or bare TSV when piped; - reads the query)", Args: cobra.ExactArgs(1),
		Example: `  skillbus sql "SELECT skill, status, count() FROM turns GROUP BY ALL"`,
		RunE: func(command *cobra.Command, args []string) error {
			query := args[0]
			if query == "-" {
				text, err := io.ReadAll(decoded(command.InOrStdin()))
				if query = string(text); err != nil {
					return err
				}
			}
			if strings.TrimSpace(query) == "" {
				return errors.New("the query is empty")
			}
			return withTraces(command, c, func(store *warehouse.Warehouse) error {
				return store.Query(command.Context(), query, command.OutOrStdout(), isTerminal(command.OutOrStdout()))
			})
		},
	}
}

func traceCommand(c *config.Config) *cobra.Command {
	var query warehouse.TraceQuery
	command := &cobra.Command{Use: "trace TURN", Short: "Show one turn's stages, exact prompts and calls", Args: cobra.ExactArgs(1)}
	command.Flags().StringVar(&query.Agent, "agent", "", "the agent, if several turns have this id")
	command.Flags().StringVar(&query.User, "user", "", "the user, likewise")
	command.Flags().StringVar(&query.Session, "session", "", "the session, likewise")
	asJSON := command.Flags().Bool("json", false, "print JSON")
	command.RunE = func(command *cobra.Command, args []string) error {
		query.ID = args[0]
		return withTraces(command, c, func(store *warehouse.Warehouse) error {
			trace, err := store.Trace(command.Context(), query)
			if err != nil {
				return err
			} else if *asJSON {
				return printJSON(command.OutOrStdout(), trace)
			}
			return trace.Render(command.OutOrStdout())
		})
	}
	return command
}

// withTraces opens the traces once they are up to date.
func withTraces(command *cobra.Command, c *config.Config, use func(*warehouse.Warehouse) error) error {
	return withServer(command, c, true, func(c *config.Config, private bool) error {
		dsn, err := c.WarehouseDSN()
		if err != nil {
			return err
		}
		if b, err := daemon.Connect(command.Context(), c, "skillbus sql"); err == nil { // ClickHouse answers without a broker
			catchUp(command, b, private)
			b.Close()
		}
		store, err := warehouse.Open(warehouse.Options{DSN: dsn})
		if err != nil {
			return err
		}
		return errors.Join(use(store), store.Close())
	})
}

func catchUp(command *cobra.Command, b *bus.Bus, private bool) {
	patience := tracerPatience
	if private {
		patience = time.Hour // nothing new arrives, so the backlog ends
	}
	ctx, cancel := context.WithTimeout(command.Context(), patience)
	defer cancel()
	if worker.Flush(ctx, b) != nil {
		fmt.Fprintln(notes(command), "the latest turns may be missing: the tracer is behind, or is not running")
	}
}
