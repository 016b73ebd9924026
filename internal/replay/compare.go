package replay

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"skillbus/internal/session"
	"skillbus/internal/template"
	"skillbus/pkg/events"
)

// Kind is the part of a turn that differs.
type Kind string

// The kinds of difference.
const (
	KindSkill  Kind = "skill"
	KindPrompt Kind = "prompt"
	KindCalls  Kind = "calls"
	KindReply  Kind = "reply"
	KindTokens Kind = "tokens"
	KindState  Kind = "state"
)

// Difference is one way in which a turn has changed.
type Difference struct {
	Kind Kind `json:"kind"`
	// What holds no customer's text, so that like differences share it.
	What   string `json:"what"`
	Before string `json:"before,omitempty"`
	After  string `json:"after,omitempty"`
}

// comparison finds the differences between two outcomes of a turn.
type comparison struct {
	before, after outcome
	live          bool
	found         []Difference
	moreTokens    int
}

func (r *Replayer) compare(before, after outcome) *comparison {
	c := &comparison{before: before, after: after, live: r.Live != nil}
	// Recorded answers are no use to another skill, so nothing more can be said of such a turn.
	if c.skill(before.Route.Skill, after.Route.Skill) {
		return c
	}
	c.prompts()
	c.calls()
	if before.lacking || after.lacking || c.skill(before.Reply.Skill, after.Reply.Skill) {
		return c
	}
	if c.reply(); c.found == nil {
		c.state()
	}
	return c
}

func (c *comparison) add(kind Kind, what, before, after string) {
	c.found = append(c.found, Difference{kind, cmp.Or(c.before.Route.Skill, noSkill) + ": " + what, before, after})
}

func (c *comparison) text(kind Kind, what, before, after string) {
	if before != after {
		c.add(kind, what, before, after)
	}
}

const noSkill = "no skill"

func (c *comparison) skill(before, after string) (differs bool) {
	if before != after {
		c.found = append(c.found, Difference{Kind: KindSkill, What: cmp.Or(before, noSkill) + " → " + cmp.Or(after, noSkill)})
	}
	return before != after
}

// calls reports the first call that differs, as the later ones follow from it.
func (c *comparison) calls() {
	// Parallel calls are recorded as they end.
	byKey := func(a, b events.Call) int { return strings.Compare(a.Key, b.Key) }
	before, after := slices.SortedFunc(slices.Values(c.before.Calls), byKey), slices.SortedFunc(slices.Values(c.after.Calls), byKey)
	show := func(call *events.Call) string { return call.Tool + " " + string(call.Arguments) }
	status := func(call *events.Call) string { return strings.TrimSpace(string(call.Status) + " " + call.ErrorClass) }
	for i := range max(len(before), len(after)) {
		switch {
		case i >= len(after):
			c.add(KindCalls, "no longer calls "+before[i].Tool, show(&before[i]), "")
		case i >= len(before):
			c.add(KindCalls, "now calls "+after[i].Tool, "", show(&after[i]))
		case before[i].Tool != after[i].Tool:
			c.add(KindCalls, fmt.Sprintf("calls %s, not %s", after[i].Tool, before[i].Tool), show(&before[i]), show(&after[i]))
		case string(before[i].Arguments) != string(after[i].Arguments):
			c.add(KindCalls, "other arguments for "+after[i].Tool, show(&before[i]), show(&after[i]))
		case before[i].Status == events.CallUnconfirmed && reached(&after[i]):
			c.add(KindCalls, "calls "+after[i].Tool+" without confirmation", "", show(&after[i]))
		case status(&before[i]) != status(&after[i]):
			c.add(KindCalls, fmt.Sprintf("%s goes from %s to %s", after[i].Tool, status(&before[i]), status(&after[i])), before[i].Error, after[i].Error)
		case before[i].Effect != after[i].Effect:
			c.add(KindCalls, "the effect of "+after[i].Tool, string(before[i].Effect), string(after[i].Effect))
		default:
			continue
		}
		return
	}
}

func (c *comparison) reply() {
	status := func(reply *events.Reply) string {
		if reply.Error != nil {
			return fmt.Sprintf("%s (%s)", reply.Status, reply.Error.Code)
		}
		return string(reply.Status)
	}
	before, after := c.before.Reply, c.after.Reply
	if status(before) != status(after) {
		c.add(KindReply, status(before)+" → "+status(after), before.Text, after.Text)
	} else {
		c.text(KindReply, "other text", before.Text, after.Text)
	}
}

// state compares what the turn leaves for the next.
func (c *comparison) state() {
	before, after := c.before.Session, c.after.Session
	c.fields(before.Fields, after.Fields)
	c.fields(c.before.Profile, c.after.Profile)
	c.text(KindState, "the value that it waits for", before.Awaiting, after.Awaiting)
	if !slices.Equal(before.Recent, after.Recent) || !slices.Equal(before.Mementos, after.Mementos) || !slices.Equal(before.Entities, after.Entities) {
		c.add(KindState, "the history that is kept", history(before), history(after))
	}
	if !slices.Equal(slices.Sorted(slices.Values(before.Proofs)), slices.Sorted(slices.Values(after.Proofs))) {
		c.add(KindState, "the preconditions that are met", "", "")
	}
	if before.NotesDue != after.NotesDue {
		c.add(KindState, "whether a model is to extract fields", "", "")
	}
	c.text(KindState, "how long the confirmation is open", openFor(c.before.Envelope), openFor(c.after.Envelope))
}

func (c *comparison) fields(before, after map[string]events.Field) {
	if reflect.DeepEqual(before, after) {
		return
	}
	show := func(field events.Field) string {
		switch {
		case !session.Known(field):
			return ""
		case field.Scratch:
			return string(field.Value) + " (scratch)"
		}
		return string(field.Value)
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		c.text(KindState, "the field "+name, show(before[name]), show(after[name]))
	}
}

func history(s *events.Session) string { return template.Show([]any{s.Recent, s.Mementos, s.Entities}) }

// openFor leaves out the clock, which like the confirmation's id is new in every run.
func openFor(env *events.Envelope) string {
	for i := range env.Calls {
		if p := env.Session.Pending; p != nil && env.Calls[i].Key == p.Key && env.Calls[i].Status == events.CallUnconfirmed {
			return p.Expires.Sub(env.Calls[i].Start).Round(time.Millisecond).String()
		}
	}
	return ""
}
