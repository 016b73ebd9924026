// Package route picks the skill for a turn. It asks a model only when the classifier is unsure and there is no
// conversation to carry on.
package route

import (
	"context"
	"slices"

	"skillbus/internal/classify"
	"skillbus/internal/model"
	"skillbus/internal/phrase"
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

const (
	// shortlist is how many skills a routing model chooses among.
	shortlist = 5
	// The executor's model is told of a few other skills, and of more while its own may yet prove the wrong one.
	fewAlternatives, manyAlternatives = 8, 24
	// Of those, it gets the description of the first few that have some chance.
	mostDescribed, likelyFrom = 2, 0.1
)

// Run is the router's stage: it gives the envelope its route.
func Run(ctx context.Context, models *model.Client, agent *skill.Agent, env *events.Envelope) error {
	if env.Settled() {
		return nil
	}
	if env.Desk != nil || env.Session.Case != nil {
		if env.Route.Method = events.RouteHeld; env.Desk != nil {
			env.Route.Method = events.RouteDesk
		}
		return nil
	}
	seed(agent, env)
	pending, answers := Confirmation(env)
	if answers {
		env.Route = events.Route{Method: events.RouteConfirmation}
		if pending == nil {
			return nil
		}
		env.Route.Skill = pending.Skill
	}
	if len(agent.Routed) == 1 && !answers {
		env.Route = events.Route{Skill: agent.Routed[0].Name, Method: events.RouteOnly, Confidence: 1}
		return nil
	}
	text := env.Turn.Text
	if env.Session.Unclear != "" {
		text = env.Session.Unclear + " " + text
	}
	if answers {
		text = pending.Text // a "yes" says nothing of what else was asked for
	}
	ranking := Rank(ctx, models, agent, text, manyAlternatives)
	if !answers {
		env.Route = decide(ctx, models, agent, env, ranking)
	}
	for _, candidate := range ranking.Candidates {
		if candidate.Name == env.Route.Skill {
			env.Route.Confidence = candidate.Probability
		} else if candidate.Probability >= likelyFrom && env.Route.Likely < mostDescribed {
			env.Route.Likely++
		}
	}
	env.Route.Alternatives = others(agent, env, ranking)
	return ctx.Err()
}

// Confirmation reports whether a turn answers a confirmation, and which. The answer may be to none that is open.
//
// A plain yes or no counts only as the session's very next turn, sent after the question was.
func Confirmation(env *events.Envelope) (pending *events.Pending, answers bool) {
	pending = env.Session.Pending
	if confirm := env.Turn.Confirm; confirm != nil {
		if pending == nil || pending.ID != confirm.ID {
			return nil, true
		}
	} else if _, plain := phrase.Answer(env.Turn.Text); !plain || pending == nil || pending.Turn != env.Session.Turns || !env.Received.After(env.Session.Replied) {
		return nil, false
	}
	if env.Received.After(pending.Expires) {
		return nil, true
	}
	return pending, true
}

func decide(ctx context.Context, models *model.Client, agent *skill.Agent, env *events.Envelope, ranking classify.Ranking) events.Route {
	best := ranking.Candidates[0].Name
	// With no model, a skill that needs one could not switch away.
	stranded := !models.Available() && !ranking.Foreign && agent.Skill(best).AnswersItself()
	if keeps(agent, env, ranking, stranded) {
		return events.Route{Skill: env.Session.Skill, Method: events.RouteKept}
	}
	if ranking.Sure {
		return events.Route{Skill: best, Method: events.RouteSure}
	}
	if models.Available() {
		if route, ok := ask(ctx, models, agent, env, ranking); ok {
			return route
		}
	}
	if ranking.Foreign {
		return outOfScope(agent)
	}
	return events.Route{Skill: best, Method: events.RouteGuess}
}

// keeps reports whether the turn carries on with the current skill.
func keeps(agent *skill.Agent, env *events.Envelope, ranking classify.Ranking, stranded bool) bool {
	if !agent.Routes(env.Session.Skill) || env.Session.Unclear != "" || ranking.Sure {
		return false
	}
	current := agent.Skill(env.Session.Skill)
	if !current.AnswersItself() {
		return !stranded // its model can switch
	}
	// A direct skill cannot switch, so it keeps only a turn that brings one of its values and asks for nothing else.
	if awaited := current.State[env.Session.Awaiting]; awaited != nil && (awaited.Pattern == nil || session.Matches(awaited, env.Turn.Text) != nil) {
		return true
	}
	for _, field := range current.State {
		if session.Matches(field, env.Turn.Text) != nil && (ranking.Foreign || ranking.Candidates[0].Name == current.Name) {
			return true
		}
	}
	return false
}

func outOfScope(agent *skill.Agent) events.Route {
	return events.Route{Skill: agent.Fallback.Skill, Method: events.RouteOutOfScope}
}

// others lists the skills that the turn may turn out to need: the likeliest, those to return to, the likeliest for the
// message before, in case a "yes" is its answer, and then the rest.
func others(agent *skill.Agent, env *events.Envelope, ranking classify.Ranking) (names []string) {
	const likeliest = 3
	add := func(more ...string) {
		for _, name := range more {
			if name != env.Route.Skill && agent.Routes(name) && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	addRanked := func(candidates []classify.Candidate) {
		for _, candidate := range candidates {
			add(candidate.Name)
		}
	}
	addRanked(ranking.Candidates[:min(likeliest, len(ranking.Candidates))])
	add(env.Session.Skill)
	add(env.Session.Earlier...)
	few, settled := len(names)+fewAlternatives-likeliest, ranking.Candidates[0].Name == env.Route.Skill
	if recent := env.Session.Recent; len(recent) > 0 && len(agent.Routed) > fewAlternatives {
		before := Classifier(agent).Rank(recent[len(recent)-1].User, nil, 2).Candidates
		addRanked(before)
		settled = settled || before[0].Name == env.Route.Skill
	}
	addRanked(ranking.Candidates)
	if current := agent.Skill(env.Route.Skill); settled || current != nil && session.HasWorked(env.Session, current) {
		return names[:min(few, len(names))]
	}
	return names
}
