package execute

import (
	"slices"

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
