package execute

import (
	"maps"
	"slices"
	"time"

	"skillbus/pkg/events"
)

// account adds what traces say of a finished turn: the second choices that its journal shows, and the session's volume.
func account(env *events.Envelope) {
	if slices.ContainsFunc(env.Calls, func(call events.Call) bool { return call.Cached }) {
		env.Fallbacks = append(env.Fallbacks, events.FallbackCache)
	}
	if slices.ContainsFunc(env.ModelCalls, func(call events.ModelCall) bool { return call.Second }) {
		env.Fallbacks = append(env.Fallbacks, events.FallbackModel)
	}
	if env.Route.Method == events.RouteOutOfScope {
		env.Fallbacks = append(env.Fallbacks, events.FallbackScope)
	}
	timeRecovery(env)
	if recent := env.Session.Recent; len(recent) > 0 {
		env.Session.Volume += recent[len(recent)-1].Tokens
	}
	// What a prompt grew by from one call to the next is the calls and results between, already counted by the provider.
	sizes := map[string]int{}
	for _, call := range env.ModelCalls {
		if sizes[call.Key] = call.Usage.PromptTokens; sizes[call.After] > 0 {
			env.Session.Volume += max(0, call.Usage.PromptTokens-sizes[call.After])
		}
	}
}

// timeRecovery follows a skill's failures in the session, since SQL could only pair them with a join over all turns.
func timeRecovery(env *events.Envelope) {
	name, state := env.Reply.Skill, env.Session
	switch since, failing := state.Failing[name]; {
	case name == "":
	case env.Reply.Status == events.StatusError && !failing:
		next := map[string]time.Time{name: env.Received}
		maps.Copy(next, state.Failing)
		state.Failing = next
	case env.Reply.Status != events.StatusError && failing:
		env.Recovery, state.Failing = env.Received.Sub(since), maps.Clone(state.Failing)
		delete(state.Failing, name)
	}
}
