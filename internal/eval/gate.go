package eval

import (
	"context"
	"slices"

	"skillbus/internal/skill"
)

// Gate runs suites against a new version and the one before it, which may be nil. The report's faults are what must keep
// the new one from users. Cases that cannot run here, as with no model, are counted and block nothing.
func (r *Runner) Gate(ctx context.Context, before, after *skill.Agent, suites []Suite) (report *Report, err error) {
	var baseline *Report
	if before != nil {
		r.Load(before) // for its recorded answers alone
		if baseline, err = r.Run(ctx, before, suites); err != nil {
			return nil, err
		}
	}
	if report, err = r.Run(ctx, after, suites); err != nil {
		return nil, err
	}
	// The workers of an agent that needs a model have one, and do not guess where this process must.
	needsModel := slices.ContainsFunc(after.Routed, func(s *skill.Skill) bool { return !s.AnswersItself() })
	report.Judge(baseline, Rules{SpareGuesses: needsModel})
	return report, nil
}
