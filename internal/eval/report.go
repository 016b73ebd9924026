package eval

import (
	"cmp"
	"slices"
	"strings"

	"skillbus/internal/eval/evalcase"
	"skillbus/internal/skill"
)

// Outcome is what came of a case.
type Outcome string

// The outcomes of a case.
const (
	Passed Outcome = "passed"
	Failed Outcome = "failed"
	NotRun Outcome = "not_run"
)

// Label names the outcome for people.
func (o Outcome) Label() string { return strings.ReplaceAll(string(o), "_", " ") }

// Result is one case's outcome.
type Result struct {
	Name     string         `json:"name"`
	Group    evalcase.Group `json:"group"`
	Kind     evalcase.Kind  `json:"kind"`
	File     string         `json:"file"`
	Line     int            `json:"line"`
	Outcome  Outcome        `json:"outcome"`
	Failures []string       `json:"failures,omitempty"`
	// NotRun says why the case did not reach its end. NeedsModel says that a model would have helped.
	NotRun     string  `json:"not_run,omitempty"`
	NeedsModel bool    `json:"needs_model,omitempty"`
	Checks     Tallies `json:"checks,omitempty"`
	// Judged counts the checks of relevance that a model decided.
	Judged int `json:"judged_by_model,omitempty"`
	Turns  int `json:"turns"`
	Tokens int `json:"tokens"`
	// Times holds the execution time of each turn that ran a skill.
	Times []float64 `json:"ms,omitempty"`

	// guessed says that the first failure was a guess of the router's, for want of a model.
	guessed  bool
	confused []Confusion
	met      []Policy
	asked    []string
}

// Summary sums up cases.
type Summary struct {
	Passed int     `json:"passed"`
	Failed int     `json:"failed"`
	NotRun int     `json:"not_run"`
	Scores Scores  `json:"scores"`
	Checks Tallies `json:"checks"`
	Judged int     `json:"judged_by_model"`
	Turns  int     `json:"turns"`
	Tokens int     `json:"tokens"`
}

// SkillReport is how one skill did on its cases.
type SkillReport struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Summary
	Targets Scores   `json:"targets"`
	Cases   []Result `json:"cases"`
}

// Confusion counts the turns that went to one skill in place of another.
type Confusion struct {
	Wanted string `json:"wanted"`
	Got    string `json:"got"`
	Count  int    `json:"count"`
}

// Report is how one version of an agent did.
type Report struct {
	Agent   string `json:"agent"`
	Release string `json:"release"`
	// Faults are the reasons for which the run fails. Judge fills them in.
	Faults      []string       `json:"faults"`
	Total       Summary        `json:"total"`
	Skills      []*SkillReport `json:"skills"`
	Confused    []Confusion    `json:"confused"`
	Unexercised []Policy       `json:"unexercised"`
	Baseline    *Report        `json:"baseline,omitempty"`
}

func summarize(results []Result) Summary {
	s := Summary{Checks: Tallies{}}
	var times []float64
	for i := range results {
		r := &results[i]
		switch r.Outcome {
		case Passed:
			s.Passed++
		case Failed:
			s.Failed++
		default:
			s.NotRun++
		}
		s.Checks.add(r.Checks)
		s.Judged, s.Turns, s.Tokens, times = s.Judged+r.Judged, s.Turns+r.Turns, s.Tokens+r.Tokens, append(times, r.Times...)
	}
	if s.Scores = s.Checks.scores(); times != nil {
		s.Scores[P95] = percentile95(times)
	}
	return s
}

func (r *Report) sumUp(agent *skill.Agent) {
	var all []Result
	for _, s := range r.Skills {
		s.Summary, all = summarize(s.Cases), append(all, s.Cases...)
	}
	r.Total, r.Confused, r.Unexercised = summarize(all), []Confusion{}, []Policy{}
	pairs, met := map[Confusion]int{}, map[Policy]bool{}
	for i := range all {
		for _, pair := range all[i].confused {
			pairs[pair]++
		}
		for _, policy := range all[i].met {
			met[policy] = true
		}
	}
	for pair, count := range pairs {
		r.Confused = append(r.Confused, Confusion{pair.Wanted, pair.Got, count})
	}
	slices.SortFunc(r.Confused, func(a, b Confusion) int {
		return cmp.Or(b.Count-a.Count, cmp.Compare(a.Wanted, b.Wanted), cmp.Compare(a.Got, b.Got))
	})
	for _, s := range r.Skills {
		r.Unexercised = append(r.Unexercised, slices.DeleteFunc(policiesOf(agent.Skill(s.Name)), func(p Policy) bool { return met[p] })...)
	}
}

// skill returns a skill's report, or nil. A nil report has none.
func (r *Report) skill(name string) *SkillReport {
	if r != nil {
		if i := slices.IndexFunc(r.Skills, func(s *SkillReport) bool { return s.Name == name }); i >= 0 {
			return r.Skills[i]
		}
	}
	return nil
}

// misses reports whether a measured score is short of its target.
func (s *SkillReport) misses(metric Metric) bool {
	value, measured := s.Scores[metric]
	return measured && !metric.meets(value, s.Targets[metric])
}
