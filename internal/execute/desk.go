package execute

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skillbus/internal/phrase"
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// followCase opens a case for a turn that hands off, or notes that the customer has written in an open one.
func followCase(env *events.Envelope, next *events.Session) {
	event := events.CaseMessage
	if next.Case == nil && env.Reply.Status == events.StatusHandoff {
		next.Case, event = newCase(env, env.Handoff, env.Reply.Skill), events.CaseOpened
	}
	if next.Case != nil {
		// What the bot had asked is void, as the person may well do it themselves.
		env.Case, next.Pending = &events.CaseChange{Case: *next.Case, Event: event}, nil
	}
}

func newCase(env *events.Envelope, reason, skillName string) *events.Case {
	return &events.Case{ID: fmt.Sprintf("h-%s-%d", env.Position.Epoch, env.Position.Input), Reason: fmt.Sprintf("%.1000s", reason), Skill: skillName, Opened: env.Received}
}

// runDesk carries out an operator's action, wholly or not at all.
func runDesk(agent *skill.Agent, env *events.Envelope) {
	action, state := env.Desk, session.Begin(agent, env)
	env.Reply = &events.Reply{ID: env.Turn.ID, Session: env.Turn.Session, Status: events.StatusHandoff, Text: action.Text, Operator: cmp.Or(action.Operator, "operator")}
	notes, refusal := applyDesk(env, state)
	if refusal != nil {
		// With no session, the commit leaves the conversation as it was.
		env.Reply.Status, env.Reply.Error, env.Session, env.Calls = events.StatusError, refusal, nil, nil
		return
	}
	// The bot reads later what the person said and found, as its own side of an exchange.
	told := *env
	told.Turn.Text = "(A human colleague has the conversation.)"
	told.Reply = &events.Reply{Status: events.StatusError, Text: cmp.Or(strings.TrimSpace(notes+action.Text), phrase.Held.In(env.Language))}
	state.Pending, state.Awaiting, state.Unclear = nil, "", ""
	state.Close(&told)
	env.Session, env.Profile = told.Session, told.Profile
}

func applyDesk(env *events.Envelope, state *session.State) (notes string, _ *events.Error) {
	action, event := env.Desk, events.CaseWorked
	if state.Case == nil && !action.TakeOver {
		return "", events.Errorf(events.CodeDeskRefused, "the session has no open case; take it over first")
	} else if state.Case == nil {
		state.Case, event = newCase(env, "taken over by "+env.Reply.Operator, state.Skill), events.CaseOpened
	}
	for _, settled := range action.Settle {
		i := slices.IndexFunc(state.Unknown, func(call events.Call) bool { return call.Key == settled.Key })
		if settled.Done == nil {
			return "", events.Errorf(events.CodeDeskRefused, `say whether the call %q took effect, with "done": true or false`, settled.Key)
		} else if i < 0 {
			return "", events.Errorf(events.CodeDeskRefused, "the session has no unknown call with the key %q", settled.Key)
		}
		call := state.Unknown[i]
		call.Status, call.ErrorClass, call.Error = events.CallFailed, "settled", env.Reply.Operator+" found that it did not take effect"
		if *settled.Done {
			call.Status, call.ErrorClass, call.Error, call.Result = events.CallOK, "", "", []byte(`"a colleague found that it took effect"`)
		}
		notes += fmt.Sprintf("(Checked: %s %s.) ", humanize(call.Tool), map[bool]string{true: "was carried out", false: "was not carried out"}[*settled.Done])
		env.Calls, state.Unknown = append(env.Calls, call), slices.Delete(state.Unknown, i, i+1)
	}
	open := *state.Case
	open.Operator, state.Case = env.Reply.Operator, &open
	if action.HandBack {
		if len(state.Unknown) > 0 {
			return "", events.Errorf(events.CodeDeskRefused, "settle the call %s (%s) before you hand back", state.Unknown[0].Key, state.Unknown[0].Tool)
		}
		env.Reply.Status, state.Case, event = events.StatusOK, nil, events.CaseClosed
	}
	env.Case = &events.CaseChange{Case: open, Event: event}
	return notes, nil
}
