package guard

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"skillbus/internal/release"
	"skillbus/pkg/events"
)

// The chance of rolling back a version that is no worse is shared out ahead of time: among rounds, among a round's
// looks, and among a look's comparisons. So it holds however long the guard watches.
const (
	falseAlarms = 0.05
	// The first look comes when the smaller side should have this many turns, and each later one at a quarter more.
	firstLook, lookGrowth, looks = 10, 1.25, 30
	// The parts for failures overall, for the other metrics overall, and for all segments.
	failuresPart, overallPart, segmentsPart = 0.4, 0.3, 0.3
	// A segment of fewer users is not compared, and takes no part.
	fewestUsers = 2 * fewestHarmed
	// doubt is the evidence that holds back a step.
	doubt = 0.4
)

// judge weighs one round of a rollout. Its looks depend on the turns alone, so every guard, and one that starts again,
// makes the same ones.
type judge struct {
	*tally
	rollout *release.Rollout
	// reshaped says that the versions have different skills.
	reshaped bool
	looked   int
}

// finding is a comparison, and whether the canary's value is past the tolerance.
type finding struct {
	release.Comparison
	beyond bool
}

// take counts a commit or a thumb in. It returns the evidence if the canary must go.
func (j *judge) take(env *events.Envelope, side int) *release.Comparison {
	if env.Feedback != nil {
		j.rate(env.User, env.Position.Input, env.Feedback.Rating)
	} else if turn, ran := measure(env); ran && env.Kind == events.KindCommit {
		j.add(env.User, side, &turn)
	}
	smaller := float64(min(j.rollout.Share, 100-j.rollout.Share)) / 100
	if j.over() || j.progress*smaller < firstLook*math.Pow(lookGrowth, float64(j.looked)) {
		return nil
	}
	j.looked++
	// All turns come first, so that harm everywhere is not put down to one segment.
	findings := j.compare()
	if i := slices.IndexFunc(findings, func(f finding) bool { return f.Evidence >= 1 }); i >= 0 {
		return &findings[i].Comparison
	}
	return nil
}

// over reports whether the round has had all its looks.
func (j *judge) over() bool { return j.looked == looks }

func (j *judge) watches(name string) bool { return !slices.Contains(j.rollout.Rules.Ignore, name) }

// compare returns each metric overall, and whatever else is past its tolerance.
func (j *judge) compare() []finding {
	var findings []finding
	var overall, segmented int
	for _, s := range j.segments {
		if s.name != "" && len(s.cells) < fewestUsers {
			continue
		}
		found, made := j.compareIn(s)
		if findings = append(findings, found...); s.name == "" {
			overall += made
		} else {
			segmented += made
		}
	}
	round := float64(j.rollout.Round)
	chance := falseAlarms / (round * (round + 1)) / looks
	for i := range findings {
		f, part := &findings[i], overallPart/float64(overall)
		if f.Segment != "" {
			part = segmentsPart / float64(segmented)
		} else if f.Metric == names[failures] {
			part = failuresPart
		}
		f.Evidence /= -math.Log(chance * part)
	}
	return findings
}

// compareIn gives its findings their raw surprise, and counts the comparisons that it made.
func (j *judge) compareIn(s *segment) (findings []finding, made int) {
	sides, tolerances := s.means(), &j.rollout.Rules.Tolerances
	if sides[stable].users == 0 || sides[canary].users == 0 {
		return nil, 0
	}
	// weigh tests whether the canary's values are still the higher ones, once they are excused their tolerance.
	weigh := func(f finding, was, is float64, value func(*cell) float64, excuse func(float64) float64) {
		made++
		if f.Segment, f.Users, f.beyond = s.name, sides[canary].users, excuse(is) > was+1e-9; f.beyond {
			f.Evidence = surprise(s.cells, func(c *cell) float64 {
				if c.side == canary {
					return excuse(value(c))
				}
				return value(c)
			})
		}
		if f.beyond || s.name == "" && f.Skill == "" {
			findings = append(findings, f)
		}
	}
	for m := range metrics {
		if f, was, is := (finding{}), sides[stable].values[m], sides[canary].values[m]; j.watches(names[m]) {
			f.Metric = names[m]
			f.Stable, f.Unit = m.show(was)
			f.Canary, _ = m.show(is)
			weigh(f, was, is, func(c *cell) float64 { return c.sums[m] / c.turns }, func(v float64) float64 { return m.excuse(v, tolerances) })
		}
	}
	if !s.given || !j.watches(selection) {
		return findings, made
	}
	tolerance := tolerances.Selection
	if j.reshaped {
		tolerance = max(tolerance, tolerances.NewSkill)
	}
	skills := maps.Clone(sides[stable].skills)
	maps.Copy(skills, sides[canary].skills)
	for _, name := range slices.Sorted(maps.Keys(skills)) {
		was, is := sides[stable].skills[name], sides[canary].skills[name]
		f := finding{Comparison: release.Comparison{Metric: selection, Skill: name, Stable: 100 * was, Canary: 100 * is, Unit: "%"}}
		for _, sign := range []float64{1, -1} {
			if sign > 0 || name != noSkill {
				weigh(f, sign*was, sign*is, func(c *cell) float64 { return sign * c.share(name) }, func(v float64) float64 { return v - tolerance/100 })
			}
		}
	}
	return findings, made
}

// report sums up the round so far, and says what in it speaks against the next step.
func (j *judge) report() *release.Report {
	const mostSuspects = 5
	r := &release.Report{
		Format: events.Format, Rollout: j.rollout.ID, Round: j.rollout.Round,
		Stable: j.samples[stable], Canary: j.samples[canary], Comparisons: []release.Comparison{},
	}
	var suspects []release.Comparison
	for _, f := range j.compare() {
		if f.Segment == "" && f.Skill == "" {
			r.Comparisons = append(r.Comparisons, f.Comparison)
		} else if f.Evidence >= doubt/2 {
			suspects = append(suspects, f.Comparison)
		}
		if r.Waiting == "" && (f.Evidence >= doubt || f.beyond && f.Segment == "") {
			r.Waiting = "it looks worse, though not yet beyond doubt: " + f.String()
		}
	}
	slices.SortStableFunc(suspects, func(a, b release.Comparison) int { return cmp.Compare(b.Evidence, a.Evidence) })
	r.Comparisons = append(r.Comparisons, suspects[:min(len(suspects), mostSuspects)]...)
	rules := &j.rollout.Rules
	for side, name := range []string{"the stable release", "the canary"} {
		if users := j.samples[side].Users; users < rules.MinUsers || j.counted[side] < rules.MinTurns {
			r.Waiting = fmt.Sprintf("too little data: %s has %d of %d turns, from %d of %d users", name, j.counted[side], rules.MinTurns, users, rules.MinUsers)
		}
	}
	return r
}
