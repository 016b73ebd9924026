package eval

import (
	"fmt"
	"strings"

	"skillbus/internal/eval/evalcase"
)

// maxFall is how many points a skill's score may be below its baseline's.
const maxFall = 2

// Rules says what fails a run, beside a failed golden case and a fall from the baseline.
type Rules struct {
	// Targets fails a score that misses its target, and Complete a case that did not run.
	Targets, Complete bool
	// SpareGuesses lets off a golden case that only a routing model could pass, unless the baseline passed it.
	SpareGuesses bool
}

// Judge finds the report's faults. The baseline may be nil.
func (r *Report) Judge(baseline *Report, rules Rules) {
	r.Baseline, r.Faults = baseline, []string{}
	for _, s := range r.Skills {
		fault := func(format string, args ...any) {
			r.Faults = append(r.Faults, s.Name+": "+fmt.Sprintf(format, args...))
		}
		before := baseline.skill(s.Name).byName()
		// Scores are compared over the checks that both versions had, so that adding a hard case is no fall.
		was, is := Tallies{}, Tallies{}
		for _, c := range s.Cases {
			old := before[c.Name]
			switch {
			case rules.SpareGuesses && c.guessed && old.Outcome != Passed:
			case c.Kind == evalcase.Golden && c.Outcome == Failed:
				fault("the golden case %q failed", c.Name)
			case c.Kind == evalcase.Golden && c.Outcome == NotRun && !c.NeedsModel && old.Outcome == Passed:
				fault("the golden case %q no longer runs", c.Name)
			}
			for metric, tally := range c.Checks {
				if earlier, both := old.Checks[metric]; both && (c.Outcome != NotRun || tally.Total == earlier.Total) {
					was.add(Tallies{metric: earlier})
					is.add(Tallies{metric: tally})
				}
			}
		}
		from, to := was.scores(), is.scores()
		for _, metric := range rates {
			if fall := from[metric] - to[metric]; metric != Pollution && fall > maxFall+1e-9 || metric == Pollution && -fall > maxFall+1e-9 {
				fault("%s went from %s to %s", metric, metric.Show(from[metric]), metric.Show(to[metric]))
			}
		}
		for _, metric := range metrics {
			if rules.Targets && s.misses(metric) {
				fault("%s is %s, and its target is %s", metric.Label(), metric.Show(s.Scores[metric]), metric.Show(s.Targets[metric]))
			}
		}
		if rules.Complete && s.NotRun > 0 {
			fault("%d of its cases did not run", s.NotRun)
		}
	}
}

func (s *SkillReport) byName() map[string]Result {
	results := map[string]Result{}
	if s != nil {
		for _, c := range s.Cases {
			results[c.Name] = c
		}
	}
	return results
}

// Counts says how many cases came to each outcome.
func (s *Summary) Counts() string {
	return fmt.Sprintf("%d passed, %d failed, %d not run", s.Passed, s.Failed, s.NotRun)
}

// Reason says why a case did not pass.
func (r *Result) Reason() string {
	if r.Outcome == NotRun {
		return r.NotRun
	}
	return strings.Join(r.Failures, "; ")
}
