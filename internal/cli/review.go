package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"skillbus/internal/config"
	"skillbus/internal/eval"
	"skillbus/internal/review"
	"skillbus/internal/skill"
	"skillbus/internal/terminal"
	"skillbus/internal/warehouse"
)

// reviewing is a review of one folder.
type reviewing struct {
	command *cobra.Command
	runner  *eval.Runner
	dir     string
	// agent is the folder with the proposals accepted so far.
	agent *skill.Agent
}

func reviewCommand(c *config.Config) *cobra.Command {
	command := &cobra.Command{
		Use: "review AGENT_DIR", Short: "Learn from the traces, and propose changes to the skills' files", Args: cobra.ExactArgs(1),
		Example: "  skillbus review shop --since 30d\n  skillbus review shop --accept 3fa9c1d2\n  skillbus review shop --interactive",
	}
	flags, since := command.Flags(), time.Now().Add(-review.DefaultPeriod)
	flags.Func("since", "look at the turns from this `TIME` on: an age such as 30d, or a date (default 7d)", func(text string) (err error) {
		since, err = parseMoment(text, time.Now())
		return err
	})
	asJSON := flags.Bool("json", false, "print JSON")
	accepted := flags.StringSlice("accept", nil, "write the proposal of this `ID` into the folder, if the evals pass with it")
	interactive := flags.BoolP("interactive", "i", false, "ask about each proposal")
	command.MarkFlagsMutuallyExclusive("json", "accept", "interactive")
	command.RunE = func(_ *cobra.Command, args []string) error {
		agent, err := loadAgent(args[0], notes(command), false)
		if err != nil {
			return err
		}
		var report *review.Report
		if err := withTraces(command, c, func(store *warehouse.Warehouse) (err error) {
			report, err = review.Run(command.Context(), store, agent, since)
			return err
		}); err != nil {
			return err
		}
		r, out := &reviewing{command, newRunner(c), args[0], agent}, command.OutOrStdout()
		switch {
		case report.FirstTrace.IsZero():
			return fmt.Errorf("there are no traces of the agent %s yet", agent.Name)
		case *asJSON:
			return printJSON(out, report)
		case flags.Changed("accept"):
			return r.acceptEach(report.Proposals, *accepted)
		}
		if fmt.Fprint(out, report.Findings()); len(report.Proposals) == 0 {
			fmt.Fprintln(out, "\nProposals: none")
			return nil
		} else if *interactive {
			return r.ask(report.Proposals)
		}
		for _, p := range report.Proposals {
			fmt.Fprint(out, "\n", p.String())
		}
		fmt.Fprintln(notes(command), "\nAdd --accept ID to take one, or --interactive to be asked about each. Names and addresses are not masked, so read each first.")
		return nil
	}
	return command
}

func (r *reviewing) acceptEach(proposals []review.Proposal, ids []string) (outcome error) {
	for _, id := range ids {
		i := slices.IndexFunc(proposals, func(p review.Proposal) bool { return strings.EqualFold(p.ID, id) })
		if i < 0 {
			outcome = errors.Join(outcome, fmt.Errorf("this review has no proposal %q; it may be in the folder already, or need the same --since", id))
		} else if err := r.accept(&proposals[i]); err != nil {
			outcome = errors.Join(outcome, err)
		}
	}
	return outcome
}

// ask takes anything but a yes for a no.
func (r *reviewing) ask(proposals []review.Proposal) error {
	ctx, stop := context.WithCancel(r.command.Context())
	defer stop()
	lines := readLines(ctx, r.command.InOrStdin())
	for _, p := range proposals {
		if p.Refresh(r.agent) != nil {
			continue // an earlier one has made it needless
		}
		fmt.Fprint(r.command.OutOrStdout(), "\n", p.String())
		fmt.Fprint(notes(r.command), "accept? [y]es, [n]o, [q]uit: ")
		var line string
		select {
		case <-ctx.Done():
		case line = <-lines:
		}
		switch answer := strings.ToLower(strings.TrimSpace(line)); {
		case line == "" || answer == "q" || answer == "quit":
			return nil
		case answer == "y" || answer == "yes":
			if err := r.accept(&p); err != nil {
				fmt.Fprintln(notes(r.command), err)
			}
		}
	}
	return nil
}

// accept writes a proposal into the folder, if the evals pass with it.
func (r *reviewing) accept(p *review.Proposal) error {
	changed, report, err := p.Try(r.command.Context(), r.runner, r.agent)
	if err != nil {
		return fmt.Errorf("%s: %w", p.ID, err)
	} else if len(report.Faults) > 0 {
		return fmt.Errorf("%s was not accepted, as the evals fail with it:\n  %s", p.ID, terminal.Text(strings.Join(report.Faults, "\n  ")))
	}
	path := filepath.Join(r.dir, p.File)
	if now, _ := os.ReadFile(path); !bytes.Equal(now, r.agent.Folder.Files[p.File].Data) { // a file that is missing is empty
		return fmt.Errorf("%s was not accepted, as %s has changed meanwhile; review again", p.ID, path)
	}
	if err = saveFile(path, changed.Folder.Files[p.File].Data); err == nil {
		r.agent = changed
		fmt.Fprintf(r.command.OutOrStdout(), "accepted %s into %s; evals: %s\n", p.ID, path, report.Total.Counts())
	}
	return err
}
