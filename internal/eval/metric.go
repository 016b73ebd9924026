package eval

import (
	"fmt"
	"math"
	"slices"

	"skillbus/internal/eval/evalcase"
)

// Metric is something that a skill is scored on.
type Metric string

// The metrics. All but P95, which is in milliseconds, are percentages of checks.
const (
	Trigger   Metric = "trigger"
	Arguments Metric = "arguments"
	Execution Metric = "execution"
	Relevance Metric = "relevance"
	Pollution Metric = "pollution"
	P95       Metric = "p95_ms"
)

var (
	rates   = []Metric{Trigger, Arguments, Execution, Relevance, Pollution}
	metrics = append(slices.Clone(rates), P95)
)

// Label names the metric for people.
func (m Metric) Label() string {
	if m == P95 {
		return "P95 time"
	}
	return string(m)
}

// Show writes a value with its unit.
func (m Metric) Show(value float64) string {
	if m == P95 {
		return fmt.Sprintf("%.0f ms", math.Ceil(value))
	}
	return fmt.Sprintf("%g%%", math.Round(value*10)/10)
}

func (m Metric) meets(value, target float64) bool {
	switch m {
	case P95:
		return value <= target
	case Pollution:
		return value < target || value == 0
	}
	return value >= target
}

// Scores holds the metrics that were measured. One that no check speaks of is absent, and not 100%.
type Scores map[Metric]float64

func targetsOf(cases []evalcase.Case) Scores {
	targets := Scores{Trigger: 90, Arguments: 95, Execution: 95, Relevance: 90, Pollution: 5, P95: 800}
	for i := range cases {
		own := &cases[i].Targets
		for metric, value := range map[Metric]*float64{Trigger: own.Trigger, Arguments: own.Arguments, Execution: own.Execution, Relevance: own.Relevance, Pollution: own.Pollution} {
			if value != nil {
				targets[metric] = *value
			}
		}
		if own.P95 > 0 {
			targets[P95] = float64(own.P95.Microseconds()) / 1000
		}
	}
	return targets
}

// Tally counts checks.
type Tally struct {
	Passed int `json:"passed"`
	Total  int `json:"total"`
}

// Tallies counts checks by metric.
type Tallies map[Metric]Tally

func (t Tallies) add(other Tallies) Tallies {
	for metric, tally := range other {
		t[metric] = Tally{t[metric].Passed + tally.Passed, t[metric].Total + tally.Total}
	}
	return t
}

func (t Tallies) scores() Scores {
	scores := Scores{}
	for metric, tally := range t {
		counted := tally.Passed
		if metric == Pollution {
			counted = tally.Total - tally.Passed
		}
		if tally.Total > 0 {
			scores[metric] = float64(100*counted) / float64(tally.Total)
		}
	}
	return scores
}

// percentile95 is by nearest rank. It sorts the values.
func percentile95(values []float64) float64 {
	slices.Sort(values)
	return values[(len(values)*95+99)/100-1]
}
