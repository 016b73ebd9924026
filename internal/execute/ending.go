package execute

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"skillbus/internal/phrase"
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/internal/template"
	"skillbus/pkg/events"
)

// maxUnknown bounds the unsettled calls that a session remembers.
const maxUnknown = 10

// ending is how a turn ends. It travels as an error, so that it can come from any depth of a composition.
type ending struct {
	text    string
	failure *events.Error
	// handoff is the reason to call a person.
	handoff string
	// asks is a call that waits for the customer's agreement, and awaits a value that they were asked for.
	asks   *events.Call
	awaits string
}

func (*ending) Error() string { return "the turn has ended" }

// switching hands the rest of the turn to another skill.
type switching struct {
	to   *skill.Skill
	done string
}

func (*switching) Error() string { return "the turn passes to another skill" }

// say ends the turn with a template's text, if there is one.
func say(text *template.Text, scope template.Scope, end *ending) error {
	if text != nil {
		var err error
		if end.text, err = text.Render(scope); err != nil && end.handoff == "" {
			return faultOf(err)
		}
	}
	return end
}

// faultOf blames a skill's own expression.
func faultOf(err error) error { return events.Errorf(events.CodeSkillFailed, "%v", err) }

// finish writes the reply, and the session's next state.
func (t *turn) finish(end *ending) {
	task.Settle(t.Env, true)
	if end.failure != nil && end.text == "" && end.failure.Code != events.CodeNoModel && end.failure.Code != events.CodeNoConfirmation {
		end.text = t.failureReply()
	}
	if end.handoff != "" && end.text == "" {
		end.text = t.handoffReply()
	}
	t.reply(end)
	var pending *events.Pending
	if t.Env.Reply.Status == events.StatusNeedsConfirmation {
		pending = t.pending(end.asks)
		t.Env.Reply.Confirmation = &pending.Confirmation
	}
	t.State(func(state *session.State) {
		t.carry(&state.Session, pending)
		if state.Awaiting, state.Unclear = end.awaits, ""; t.Env.Route.Method == events.RouteUnclear {
			state.Unclear = fmt.Sprintf("%.500s", t.Env.Turn.Text)
		}
		t.Env.PreviousSkill = t.Env.Session.Skill
		state.Close(t.Env)
		account(t.Env)
	})
}

// finishBare is finish for a failed turn that has no agent to run, or must not run it.
func (t *turn) finishBare() {
	t.reply(&ending{failure: t.Env.Failure})
	if t.Env.Desk != nil {
		t.Env.Session = nil // an action that failed leaves the conversation as it was
	}
	if t.Env.Session != nil {
		next := *t.Env.Session
		next.Turns++
		t.carry(&next, nil)
		t.Env.Session = &next
	}
}

// failureReply returns the skill's own words for a failure, if it has any that can be filled in.
func (t *turn) failureReply() string {
	if t.skill == nil || t.skill.FailureReply == nil {
		return ""
	}
	text, _ := t.skill.FailureReply.Render(t.Scope(t.skill))
	t.Took(events.FallbackReply)
	return text
}

func (t *turn) handoffReply() (text string) {
	if t.Agent.Handoff.Reply != nil {
		text, _ = t.Agent.Handoff.Reply.Render(t.Scope(t.skill)) // a hand-off goes ahead with the plain words
	}
	return cmp.Or(text, phrase.Handoff.In(t.Env.Language))
}

func (t *turn) reply(end *ending) {
	env := t.Env
	reply := &events.Reply{ID: env.Turn.ID, Session: env.Turn.Session, Status: events.StatusOK, Text: end.text, Skill: env.Route.Skill, Usage: env.Usage()}
	if t.skill != nil {
		reply.Skill, reply.Version = t.skill.Name, t.skill.Version
	}
	switch unknown := task.UnknownWrites(env); {
	case unknown != nil:
		reply.Status, reply.Text = events.StatusHandoff, phrase.Unknown.In(env.Language)
		env.Handoff = fmt.Sprintf("the outcome of %s is unknown: %s", unknown[0].Tool, unknown[0].Error)
	case end.handoff != "":
		reply.Status, env.Handoff = events.StatusHandoff, end.handoff
	case end.failure != nil:
		reply.Status, reply.Error = events.StatusError, end.failure
		if done := written(env); done != nil {
			// "Try again" would have the customer do it twice.
			reply.Text = phrase.Done.In(env.Language, strings.Join(done, ", "))
		}
		reply.Text = cmp.Or(reply.Text, phrase.ForError(end.failure.Code).In(env.Language))
	case end.asks != nil:
		reply.Status = events.StatusNeedsConfirmation
	}
	if reply.Text = strings.TrimSpace(strings.Join(append(t.answered, reply.Text), "\n\n")); reply.Text == "" {
		reply.Status, reply.Error = events.StatusError, events.Errorf(events.CodeSkillFailed, "the skill's reply came out empty")
		reply.Text = phrase.ForError(events.CodeSkillFailed).In(env.Language)
	}
	env.Reply, env.Failure = reply, nil
	t.stream.finish(reply.Text)
}

// written names the writes that the turn has carried out.
func written(env *events.Envelope) (tools []string) {
	for _, call := range env.Calls {
		if call.Effect == events.EffectWrite && call.Status == events.CallOK {
			tools = append(tools, humanize(call.Tool))
		}
	}
	return tools
}

// carry moves on the parts of a session that guard side effects. An answer spends its confirmation, whatever came of it.
func (t *turn) carry(next *events.Session, pending *events.Pending) {
	answered := t.Env.Route.Method == events.RouteConfirmation && t.Env.Route.Skill != ""
	if pending != nil || answered || next.Pending != nil && t.Env.Received.After(next.Pending.Expires) {
		next.Pending = pending
	}
	unknown := slices.Concat(next.Unknown, task.UnknownWrites(t.Env))
	next.Unknown = unknown[max(0, len(unknown)-maxUnknown):]
	followCase(t.Env, next)
}

// pending stores what an approval needs to carry on from a call.
func (t *turn) pending(call *events.Call) *events.Pending {
	p := &events.Pending{
		Confirmation: events.Confirmation{ID: "c-" + strings.ToLower(rand.Text()[:12]), Tool: call.Tool, Arguments: call.Arguments},
		Skill:        t.skill.Name, Turn: t.Env.Session.Turns + 1, Text: t.Scope(nil).Text, Expires: call.Start.Add(t.skill.Limits.Confirmation),
		Key: call.Key, Root: t.root, Input: t.rootInput, Release: t.Env.Release,
	}
	within := func(key string) bool { return key == t.root || strings.HasPrefix(key, t.root+".") }
	for _, journal := range t.Journals() {
		for _, finished := range journal.Calls {
			if within(finished.Key) && finished.Status != events.CallUnconfirmed {
				p.Calls = append(p.Calls, finished)
			}
		}
		for _, answer := range journal.ModelCalls {
			if within(answer.Key) {
				p.ModelCalls = append(p.ModelCalls, events.ModelCall{Key: answer.Key, Response: answer.Response})
			}
		}
	}
	return p
}

// question asks the customer to agree to a call.
func (t *turn) question(s *skill.Skill, called *skill.Tool, call *events.Call) error {
	end := &ending{asks: call}
	if called.Question != nil {
		scope := t.Scope(s)
		scope.Args = template.Object(call.Arguments)
		return say(called.Question, scope, end)
	}
	own := template.Object(session.OwnArguments(called, call.Arguments))
	parts := []string{humanize(called.Name)}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		parts = append(parts, humanize(name)+" "+template.Show(own[name]))
	}
	end.text = phrase.Confirm.In(t.Env.Language, strings.Join(parts, ", "))
	return end
}

func humanize(name string) string { return strings.NewReplacer("_", " ", "-", " ").Replace(name) }
