package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
	"skillbus/pkg/events"
)

// Policy is something that a skill does about a failure.
type Policy struct {
	Skill string `json:"skill"`
	What  string `json:"what"`
	File  string `json:"file"`
	Line  int    `json:"line"`
}

func policyAt(s *skill.Skill, at yamlfile.Place, what string) Policy {
	return Policy{s.Name, what, at.File, at.Line}
}

func onFailure(s *skill.Skill, p *skill.Policy) Policy {
	return policyAt(s, p.At, fmt.Sprintf("on_failure (%s, %s)", cmp.Or(p.Tool, "any tool"), cmp.Or(strings.Join(p.Error, " or "), "any error")))
}

func fallback(s *skill.Skill, step *skill.Step) Policy {
	return policyAt(s, step.At.Key("fallback"), "fallback of "+cmp.Or(step.Name, step.Tool, step.Skill, "a step"))
}

func failureReply(s *skill.Skill) Policy {
	return policyAt(s, s.At.Key("failure_reply"), "failure_reply")
}

func policiesOf(s *skill.Skill) (policies []Policy) {
	for _, p := range s.OnFailure {
		policies = append(policies, onFailure(s, p))
	}
	for step := range s.Flow.AllSteps() {
		if step.Fallback != nil {
			policies = append(policies, fallback(s, step))
		}
	}
	if s.FailureReply != nil {
		policies = append(policies, failureReply(s))
	}
	return policies
}

// policiesMet works out from a turn's failed calls which policies dealt with them.
func policiesMet(agent *skill.Agent, env *events.Envelope) (met []Policy) {
	ended := false
	for _, call := range env.Calls {
		s := agent.Skill(call.Skill)
		if s == nil || call.Status != events.CallFailed || strings.Contains(call.Key, session.PrefetchKey) {
			continue
		}
		if step := guardOf(s, &call); step != nil {
			met = append(met, fallback(s, step))
		} else if p := s.PolicyFor(call.Tool, call.ErrorClass); p != nil {
			met, ended = append(met, onFailure(s, p)), p.Reply != nil || p.Handoff
		}
	}
	if s := agent.Skill(env.Reply.Skill); s != nil && !ended && env.Reply.Error != nil && env.Reply.Error.Code != events.CodeNoConfirmation {
		met = append(met, failureReply(s))
	}
	return met
}

// guardOf returns the innermost step that has a fallback for a call, or nil.
func guardOf(s *skill.Skill, call *events.Call) (guard *skill.Step) {
	makes := func(step *skill.Step) bool {
		return step.Tool == call.Tool || step.Callee != nil && step.Callee.Name == call.Tool
	}
	for step := range s.Flow.AllSteps() {
		if step.Fallback == nil {
			continue
		}
		inner := &skill.Flow{Steps: slices.Concat(step.Then, step.Else, step.Parallel)}
		if makes(step) || slices.ContainsFunc(slices.Collect(inner.AllSteps()), makes) {
			guard = step
		}
	}
	return guard
}
