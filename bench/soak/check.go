package main

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"skillbus/pkg/events"
)

// rule is a promise that the checker holds a run to.
type rule string

const (
	lost      rule = "lost"
	doubled   rule = "doubled"
	reordered rule = "reordered"
	// misanswered is a reply that is not its commit's, and failed an outcome that is not the one its turn should have.
	misanswered rule = "misanswered"
	failed      rule = "failed"
	rerun       rule = "write run twice"
	misreported rule = "write misreported"
	mistraced   rule = "traces inexact"
	unhealthy   rule = "workers unhealthy"
)

var rules = []rule{lost, doubled, reordered, misanswered, failed, rerun, misreported, mistraced, unhealthy}

type violation struct {
	rule   rule
	detail string
}

type checker struct {
	*evidence
	found []violation
	// outcomes has each turn's first commit, by its id.
	outcomes map[string]commit
}

func (c *checker) breaks(r rule, format string, args ...any) {
	c.found = append(c.found, violation{r, fmt.Sprintf(format, args...)})
}

func check(e *evidence) []violation {
	c := &checker{evidence: e, outcomes: map[string]commit{}}
	for box := range e.commits {
		c.checkCommits(box)
	}
	for box, inputs := range e.inputs {
		for _, in := range inputs {
			if !slices.ContainsFunc(e.commits[box], func(done commit) bool { return done.input == in.sequence && done.reply.ID == in.id }) {
				c.breaks(lost, "%s: the input %d (%s) has no commit", box, in.sequence, in.id)
			}
		}
		c.checkReplies(box)
	}
	for _, turn := range e.sent {
		if !slices.Contains(e.inputs[turn.mailbox], input{turn.input, turn.id}) {
			c.breaks(lost, "%s: %s was acknowledged as %d, and INPUT lacks it", turn.mailbox, turn.id, turn.input)
		}
		if done, has := c.outcomes[turn.id]; has {
			c.checkOutcome(turn, done)
		}
	}
	for id, calls := range e.ledger {
		c.checkLedger(id, calls)
	}
	c.checkTraces()
	for _, mishap := range e.mishaps {
		c.breaks(unhealthy, "%s", mishap)
	}
	return c.found
}

// checkCommits wants a user's commits in the order of their inputs, each turn run once, on the state of the one before.
func (c *checker) checkCommits(box string) {
	numbers, seen, last := map[string]int{}, map[uint64]bool{}, uint64(0)
	for _, done := range c.commits[box] {
		id, session := done.reply.ID, done.reply.Session
		first, ran := c.outcomes[id]
		switch {
		case seen[done.input] || ran && !done.resent:
			c.breaks(doubled, "%s: %s was committed again, for the input %d", box, id, done.input)
		case done.input < last:
			c.breaks(reordered, "%s: the input %d was committed after %d", box, done.input, last)
		case done.resent && !reflect.DeepEqual(done.reply, first.reply):
			c.breaks(misanswered, "%s: the resent %s did not get its first reply", box, id)
		case !done.resent && done.number != numbers[session]+1:
			c.breaks(reordered, "%s: %s is turn %d of its session, after turn %d", box, id, done.number, numbers[session])
		}
		if seen[done.input], last = true, done.input; !done.resent {
			numbers[session] = done.number
		}
		if !ran {
			c.outcomes[id] = done
		}
	}
}

// checkReplies wants one reply for each commit, in the same order.
func (c *checker) checkReplies(box string) {
	commits, replies := c.commits[box], c.replies[box]
	switch {
	case len(replies) < len(commits):
		c.breaks(lost, "%s has %d commits, and only %d replies", box, len(commits), len(replies))
	case len(replies) > len(commits):
		c.breaks(doubled, "%s has %d replies, and only %d commits", box, len(replies), len(commits))
	default:
		for i, stored := range replies {
			if stored.ID != commits[i].reply.ID {
				c.breaks(reordered, "%s: the reply to %s stands where that to %s should", box, stored.ID, commits[i].reply.ID)
			} else if !reflect.DeepEqual(stored.Reply, commits[i].reply) {
				c.breaks(misanswered, "%s: the reply to %s is not the one that was committed", box, stored.ID)
			}
		}
	}
}

func (done commit) unknownWrite() (events.Call, bool) {
	i := slices.IndexFunc(done.calls, func(call events.Call) bool { return call.Status == events.CallUnknown })
	if i < 0 {
		return events.Call{}, false
	}
	return done.calls[i], true
}

// checkOutcome lets no fault cost another turn an error. An abrupt one may send a write that it caught to a person.
func (c *checker) checkOutcome(turn sent, done commit) {
	want, got := kinds[turn.kind], done.reply
	call, unknown := done.unknownWrite()
	switch {
	case unknown && got.Status != events.StatusHandoff:
		c.breaks(misreported, "%s: %s has an unknown write, and did not go to a person", turn.mailbox, turn.id)
	case unknown && want.status != events.StatusHandoff:
		if !slices.ContainsFunc(c.rounds, func(r round) bool { return r.abrupt() && call.Start.Before(r.end) && done.at.After(r.start) }) {
			c.breaks(failed, "%s: the write of %s became unknown with no abrupt fault about: %s", turn.mailbox, turn.id, call.Error)
		}
	case done.held && slices.ContainsFunc(c.commits[turn.mailbox], func(earlier commit) bool {
		_, unknown := earlier.unknownWrite()
		return unknown && earlier.input < done.input && earlier.reply.Session == got.Session
	}): // the person still has its session
	case got.Status != want.status || got.Error != nil && got.Error.Code != want.code:
		c.breaks(failed, "%s: the %s turn %s ended at %s as %s: %v", turn.mailbox, turn.kind, turn.id, done.at.Format("15:04:05"), got.Status, got.Error)
	case got.Status == events.StatusOK && !strings.HasPrefix(got.Text, "done "+turn.id+" "):
		c.breaks(misanswered, "%s: %s was answered %q", turn.mailbox, turn.id, got.Text)
	case got.Status == events.StatusOK && want.tool != "" && want.tool != "look" && len(c.ledger[turn.id]) == 0:
		c.breaks(misreported, "%s: %s succeeded, and its tool never ran", turn.mailbox, turn.id)
	}
}

// checkLedger wants a write run once, a repeatable call repeated under one key, and the commit to own up to both.
func (c *checker) checkLedger(id string, calls []entry) {
	if len(calls) > 1 && (calls[0].tool == "pay" || slices.ContainsFunc(calls, func(e entry) bool { return e != calls[0] })) {
		c.breaks(rerun, "the tools ran %v for %s", calls, id)
	}
	done, committed := c.outcomes[id]
	if committed && !slices.ContainsFunc(done.calls, func(call events.Call) bool { return call.Status == events.CallOK || call.Status == events.CallUnknown }) {
		c.breaks(misreported, "%s ran for %s, whose commit says that nothing did: %v", calls[0].tool, id, done.calls)
	}
}

func (c *checker) checkTraces() {
	for id, done := range c.outcomes {
		if !slices.Equal(c.rows[id], []events.Status{done.reply.Status}) {
			c.breaks(mistraced, "%s was committed as %s, and ClickHouse has %v", id, done.reply.Status, c.rows[id])
		}
	}
	if c.traced != c.committed {
		c.breaks(mistraced, "TURNS adds up to %+v, and ClickHouse to %+v", c.committed, c.traced)
	}
}
