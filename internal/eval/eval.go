// Package eval runs an agent's cases through the real stages, scores each skill, and compares two versions.
package eval

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"skillbus/internal/eval/evalcase"
	"skillbus/internal/model"
	"skillbus/internal/route"
	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/internal/tokens"
	"skillbus/internal/yamlfile"
)

// concurrency is how many cases may wait for a model at once.
const concurrency = 8

// Suite is the cases of one skill.
type Suite struct {
	Skill string
	Cases []evalcase.Case
}

// Runner runs cases. Equal requests get equal answers for as long as it lives, so that two versions differ only where
// their prompts do.
type Runner struct {
	// Models is the configured model, which need not be available.
	Models *model.Client
	// Live ignores the model answers that were recorded or sampled.
	Live bool
	// Reads, if set, makes the read-only calls that no stub answers.
	Reads task.Tools

	answers answers
}

// Load reads every skill's cases, and the model answers that were recorded for them.
func (r *Runner) Load(agent *skill.Agent) (suites []Suite, problems yamlfile.Problems) {
	for _, s := range agent.Skills {
		cases, faults := evalcase.Load(s)
		suites, problems = append(suites, Suite{s.Name, cases}), append(problems, faults...)
		if !r.Live {
			r.answers.load(s, &problems)
		}
	}
	return suites, problems
}

// Run runs suites against an agent, which may be another version than the one they came from.
func (r *Runner) Run(ctx context.Context, agent *skill.Agent, suites []Suite) (*Report, error) {
	// Training and loading are no part of any turn's time.
	route.Classifier(agent)
	tokens.Count("warm")

	report := &Report{Agent: agent.Name, Release: agent.Folder.Digest()}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for _, suite := range suites {
		s := agent.Skill(suite.Skill)
		if s == nil {
			continue
		}
		scored := &SkillReport{Name: s.Name, Version: s.Version, Targets: targetsOf(suite.Cases), Cases: make([]Result, len(suite.Cases))}
		report.Skills = append(report.Skills, scored)
		seen := map[string]int{}
		for i := range suite.Cases {
			c, result := &suite.Cases[i], &scored.Cases[i]
			*result = Result{Name: c.Title(), Group: c.Group, Kind: c.Kind, File: c.At.File, Line: c.At.Line}
			// A baseline's cases are paired with these by name.
			if seen[c.Title()]++; seen[c.Title()] > 1 {
				result.Name += fmt.Sprintf(" (%d)", seen[c.Title()])
			}
			group.Go(func() error { return r.runCase(ctx, s, c, result) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	report.sumUp(agent)
	return report, nil
}
