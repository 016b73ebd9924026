package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"skillbus/internal/config"
	"skillbus/internal/eval"
	"skillbus/internal/release"
	"skillbus/internal/skill"
)

// gate runs an agent's cases against it and against the live release, and refuses a regression. Cases that cannot run
// here, as with no model, are counted and block nothing.
func gate(command *cobra.Command, c *config.Config, releases *release.Store, agent *skill.Agent, dir string) error {
	ctx, runner := command.Context(), newRunner(c)
	live, err := releases.Current(ctx, agent.Name)
	if err != nil || live == agent.Folder.Digest() {
		return err
	}
	suites, err := loadSuites(command, runner, agent, dir)
	if err != nil {
		return fmt.Errorf("%w; mend them, or use --force", err)
	} else if !hasCases(suites) {
		return nil
	}
	var baseline *eval.Report
	if live != "" {
		before, err := releases.Load(ctx, live)
		if err == nil {
			runner.Load(before) // for its recorded answers alone
			baseline, err = runner.Run(ctx, before, suites)
		}
		if err != nil && !errors.Is(err, release.ErrInvalid) {
			return err
		}
	}
	report, err := runner.Run(ctx, agent, suites)
	if err != nil {
		return err
	}
	// The workers of an agent that needs a model have one, and do not guess where this process must.
	needsModel := slices.ContainsFunc(agent.Routed, func(s *skill.Skill) bool { return !s.AnswersItself() })
	if report.Judge(baseline, eval.Rules{SpareGuesses: needsModel}); len(report.Faults) == 0 {
		fmt.Fprintln(notes(command), "evals:", report.Total.Counts())
		return nil
	}
	return errors.Join(report.WriteTable(notes(command), dir), errors.New("the evals fail, so nothing was published; mend the skill or its cases, or use --force"))
}
