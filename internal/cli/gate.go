package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"skillbus/internal/config"
	"skillbus/internal/release"
	"skillbus/internal/skill"
)

// gate runs a folder's cases against a candidate and against the stable release, and refuses a regression. The candidate
// is the folder's agent, unless only a part of that is to go out.
func gate(command *cobra.Command, c *config.Config, releases *release.Store, candidate, agent *skill.Agent, dir string) error {
	ctx, runner := command.Context(), newRunner(c)
	live, err := releases.Current(ctx, agent.Name)
	if err != nil || live == candidate.Folder.Digest() {
		return err
	}
	suites, err := loadSuites(command, runner, agent, dir)
	if err != nil {
		return fmt.Errorf("%w; mend them, or use --force", err)
	} else if !hasCases(suites) {
		return nil
	}
	var before *skill.Agent
	if live != "" {
		if before, err = releases.Load(ctx, live); err != nil && !errors.Is(err, release.ErrInvalid) {
			return err
		}
	}
	report, err := runner.Gate(ctx, before, candidate, suites)
	if err != nil {
		return err
	} else if len(report.Faults) == 0 {
		fmt.Fprintln(notes(command), "evals:", report.Total.Counts())
		return nil
	}
	return errors.Join(report.WriteTable(notes(command), dir), errors.New("the evals fail, so nothing was published; mend the skill or its cases, or use --force"))
}
