// Package review learns from an agent's traces: what fails, what nobody takes or uses, and what could be changed. It
// changes nothing by itself.
package review

import (
	"context"
	"fmt"
	"time"

	"skillbus/internal/skill"
)

const (
	// DefaultPeriod is how far back a review looks.
	DefaultPeriod = 7 * 24 * time.Hour
	// Idleness is how long a skill must have gone unused, whatever the period.
	Idleness = 30 * 24 * time.Hour
	// listed is the length of each list.
	listed = 20
)

// Traces is a warehouse.Warehouse.
type Traces interface {
	Select(ctx context.Context, rows any, sql string, args ...any) error
}

// Report is a review. Its texts are masked, and come from customers and tools: show them as text.
type Report struct {
	Agent string    `json:"agent"`
	Since time.Time `json:"since"`
	Turns uint64    `json:"turns"`
	// FirstTrace is the agent's earliest turn on record. Nothing is known of a skill's use before it.
	FirstTrace time.Time  `json:"first_trace,omitzero"`
	Failures   []Cause    `json:"failures"`
	Untaken    []Untaken  `json:"untaken"`
	Unused     []Unused   `json:"unused"`
	Overlaps   []Overlap  `json:"overlaps"`
	Chains     []Chain    `json:"chains"`
	Proposals  []Proposal `json:"proposals"`
}

// Seen is how often something happened, and the id of the latest turn in which it did.
type Seen struct {
	Turns uint64 `ch:"n"       json:"turns"`
	Users uint64 `ch:"users"   json:"users"`
	Turn  string `ch:"latest"  json:"turn"`
}

// Cause is one of a skill's three most frequent ways to go wrong.
type Cause struct {
	Skill string `ch:"of" json:"skill"`
	// Cause is an error's code, "handoff", "thumb down", or a tool and its class of error.
	Cause   string `ch:"cause"   json:"cause"`
	Example string `ch:"example" json:"example"`
	Seen
}

// Untaken is a text that no skill was for.
type Untaken struct {
	Text string `ch:"said" json:"text"`
	// Route is out_of_scope or unclear.
	Route string `ch:"route" json:"route"`
	Seen
}

// Unused is a skill that has had no turn and no call for Idleness.
type Unused struct {
	Skill string `ch:"of" json:"skill"`
	// Last is zero if no trace shows it.
	Last time.Time `ch:"last" json:"last,omitzero"`
}

// Overlap is two skills that get each other's turns, or are worded so alike that they will.
type Overlap struct {
	A string `ch:"a" json:"a"`
	B string `ch:"b" json:"b"`
	// Passed counts the turns that were routed to one, and passed whole to the other.
	Passed uint64 `ch:"n" json:"passed"`
	// Similarity is from 0 to 1, and is 0 unless it is high.
	Similarity float64 `json:"similarity,omitempty"`
}

// Chain is a sequence that may be worth a composed skill.
type Chain struct {
	// Skill is set if Steps are tools that its model called in one turn. Otherwise they are skills, in turn after turn.
	Skill string   `ch:"of"    json:"skill,omitempty"`
	Steps []string `ch:"steps" json:"steps"`
	Seen
}

// reviewer is one review under way.
type reviewer struct {
	*Report
	traces Traces
	agent  *skill.Agent
}

// Run reviews an agent's traces from a time on. The proposals are changes to the agent that it is given.
func Run(ctx context.Context, traces Traces, agent *skill.Agent, since time.Time) (*Report, error) {
	r := &reviewer{traces: traces, agent: agent, Report: &Report{
		Agent: agent.Name, Since: since.UTC(),
		Failures: []Cause{}, Untaken: []Untaken{}, Unused: []Unused{}, Overlaps: []Overlap{}, Chains: []Chain{}, Proposals: []Proposal{},
	}}
	for _, part := range []func(context.Context) error{r.count, r.failures, r.untaken, r.unused, r.overlaps, r.chains, r.propose} {
		if err := part(ctx); err != nil {
			return nil, fmt.Errorf("review the traces: %w", err)
		}
	}
	return r.Report, nil
}
