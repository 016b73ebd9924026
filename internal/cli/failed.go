package cli

import (
	"errors"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/daemon"
	"skillbus/internal/mailbox"
	"skillbus/pkg/events"
)

// failedFilter chooses among an agent's failed turns.
type failedFilter struct {
	user, since string
	codes, ids  []string
}

func newFailedFilter(command *cobra.Command) *failedFilter {
	f, flags := &failedFilter{}, command.Flags()
	flags.StringVar(&f.user, "user", "", "only this user's turns")
	flags.StringVar(&f.since, "since", "24h", "only turns that failed from this `TIME` on: an age such as 2h or 7d, a date, or RFC 3339")
	flags.StringSliceVar(&f.codes, "code", nil, "only turns with these error codes, such as model_failed")
	flags.StringArrayVar(&f.ids, "turn", nil, "only the turn of this `ID`; may be repeated")
	return f
}

func (f *failedFilter) with(command *cobra.Command, c *config.Config, agent string, use func(*mailbox.Mailboxes, []*mailbox.Failed) error) error {
	since, err := parseMoment(f.since, time.Now())
	if err != nil {
		return fmt.Errorf("--since: %w", err)
	} else if err := events.CheckAgent(agent); err != nil {
		return err
	}
	return withBroker(command, c, func(b *bus.Bus) error {
		mailboxes := mailbox.New(b, c.InputDeadline)
		all, err := mailboxes.Failures(command.Context(), agent, f.user, since)
		if err != nil {
			return err
		}
		return use(mailboxes, slices.DeleteFunc(all, func(failed *mailbox.Failed) bool {
			return f.codes != nil && !slices.Contains(f.codes, string(failed.Error.Code)) || f.ids != nil && !slices.Contains(f.ids, failed.Turn.ID)
		}))
	})
}

func failedCommand(c *config.Config) *cobra.Command {
	command := &cobra.Command{Use: "failed AGENT", Short: "List the turns that ended in an error, and whether each can be retried", Args: cobra.ExactArgs(1)}
	filter, asJSON := newFailedFilter(command), command.Flags().Bool("json", false, "print JSON")
	command.RunE = func(command *cobra.Command, args []string) error {
		return filter.with(command, c, args[0], func(_ *mailbox.Mailboxes, all []*mailbox.Failed) error {
			if *asJSON {
				return printJSON(command.OutOrStdout(), append([]*mailbox.Failed{}, all...))
			} else if len(all) == 0 {
				fmt.Fprintf(notes(command), "no such turn of %s has failed since %s\n", args[0], filter.since)
				return nil
			}
			// Quoting keeps a customer's text from reaching the terminal as commands.
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "TIME\tUSER\tTURN\tERROR\tTEXT\tRETRY")
			for _, f := range all {
				state := "possible"
				if f.Retried != "" {
					state = "done, as " + f.Retried
				} else if f.Obstacle != "" {
					state = "no: " + f.Obstacle
				}
				fmt.Fprintf(table, "%s\t%q\t%q\t%s\t%.40q\t%s\n", f.Received.Format(time.RFC3339), f.User, f.Turn.ID, f.Error.Code, f.Turn.Text, state)
			}
			return table.Flush()
		})
	}
	return command
}

func retryCommand(c *config.Config) *cobra.Command {
	command := &cobra.Command{Use: "retry AGENT", Short: "Run failed turns again, except those that could repeat a write", Args: cobra.ExactArgs(1)}
	filter := newFailedFilter(command)
	command.Flags().Bool("all", false, "every failed turn within --since")
	command.MarkFlagsOneRequired("all", "user", "code", "turn")
	command.RunE = func(command *cobra.Command, args []string) error {
		return filter.with(command, c, args[0], func(mailboxes *mailbox.Mailboxes, all []*mailbox.Failed) (refused error) {
			if len(all) == 0 {
				return fmt.Errorf("no such turn of %s has failed since %s; see \"skillbus failed\"", args[0], filter.since)
			}
			for _, f := range all {
				outcome := "queued as " + f.RetryID()
				if f.Retried != "" {
					outcome = "already retried, as " + f.Retried
				} else if f.Obstacle != "" {
					outcome, refused = "not retried: "+f.Obstacle, daemon.ErrReported
				} else if err := mailboxes.Resubmit(command.Context(), f); errors.Is(err, bus.ErrForgotten) {
					continue
				} else if err != nil {
					return err
				}
				fmt.Fprintf(command.OutOrStdout(), "%q of %q: %s\n", f.Turn.ID, f.User, outcome)
			}
			return refused
		})
	}
	return command
}
