package main

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/pkg/events"
)

const box = "shop.ann"

// soundEvidence is of three turns that went well. The second pays.
func soundEvidence() *evidence {
	e := &evidence{
		ledger: map[string][]entry{"t2": {{"pay", "key"}}},
		inputs: map[string][]input{}, commits: map[string][]commit{}, replies: map[string][]reply{}, rows: map[string][]events.Status{},
	}
	for i, kind := range []string{"chat", "pay", "chat"} {
		id, sequence := fmt.Sprint("t", i+1), uint64(i+1)
		answer := events.Reply{ID: id, Session: "s", Status: events.StatusOK, Text: "done " + id + " now"}
		e.sent = append(e.sent, sent{mailbox: box, id: id, kind: kind, input: sequence})
		e.inputs[box] = append(e.inputs[box], input{sequence, id})
		e.commits[box] = append(e.commits[box], commit{input: sequence, at: time.Unix(20, 0), reply: answer, number: i + 1})
		e.replies[box] = append(e.replies[box], reply{Reply: answer})
		e.rows[id] = []events.Status{events.StatusOK}
	}
	e.commits[box][1].calls = []events.Call{{Effect: events.EffectWrite, Status: events.CallOK, Start: time.Unix(10, 0)}}
	return e
}

// endAs changes the payment's outcome wherever that is recorded.
func (e *evidence) endAs(status events.Status, call events.CallStatus) {
	e.commits[box][1].reply.Status, e.replies[box][1].Status, e.rows["t2"] = status, status, []events.Status{status}
	e.commits[box][1].calls[0].Status = call
}

func TestTheCheckerFindsEachKindOfDamage(t *testing.T) {
	t.Parallel()
	require.Empty(t, check(soundEvidence()))
	during := func(f fault) func(*evidence) {
		return func(e *evidence) {
			e.endAs(events.StatusHandoff, events.CallUnknown)
			e.rounds = []round{{[]fault{f}, time.Unix(11, 0), time.Unix(30, 0)}}
		}
	}
	excused := soundEvidence()
	during(fault{abrupt: true})(excused)
	require.Empty(t, check(excused))

	for name, damage := range map[string]struct {
		want rule
		do   func(*evidence)
	}{
		"no input":  {lost, func(e *evidence) { e.inputs[box] = e.inputs[box][1:] }},
		"no commit": {lost, func(e *evidence) { e.commits[box], e.replies[box] = e.commits[box][:2], e.replies[box][:2] }},
		"no reply":  {lost, func(e *evidence) { e.replies[box] = e.replies[box][:2] }},
		"two commits": {doubled, func(e *evidence) {
			e.commits[box], e.replies[box] = append(e.commits[box], e.commits[box][2]), append(e.replies[box], e.replies[box][2])
		}},
		"two replies":      {doubled, func(e *evidence) { e.replies[box] = append(e.replies[box], e.replies[box][2]) }},
		"commits reversed": {reordered, func(e *evidence) { slices.Reverse(e.commits[box]); slices.Reverse(e.replies[box]) }},
		"replies reversed": {reordered, func(e *evidence) { slices.Reverse(e.replies[box]) }},
		"stale state":      {reordered, func(e *evidence) { e.commits[box][2].number = 2 }},
		"another text":     {misanswered, func(e *evidence) { e.replies[box][0].Text = "other" }},
		"an error":         {failed, func(e *evidence) { e.endAs(events.StatusError, events.CallOK) }},
		"a drain's loss":   {failed, during(fault{name: "rolling-restart"})},
		"paid twice":       {rerun, func(e *evidence) { e.ledger["t2"] = append(e.ledger["t2"], e.ledger["t2"]...) }},
		"two keys":         {rerun, func(e *evidence) { e.ledger["t2"] = []entry{{"note", "a"}, {"note", "b"}} }},
		"never paid":       {misreported, func(e *evidence) { delete(e.ledger, "t2") }},
		"paid in secret":   {misreported, func(e *evidence) { e.commits[box][1].calls = nil }},
		"unknown and ok":   {misreported, func(e *evidence) { e.endAs(events.StatusOK, events.CallUnknown) }},
		"no row":           {mistraced, func(e *evidence) { delete(e.rows, "t1") }},
		"two rows":         {mistraced, func(e *evidence) { e.rows["t1"] = append(e.rows["t1"], events.StatusOK) }},
		"a token too many": {mistraced, func(e *evidence) { e.traced.PromptTokens++ }},
		"a panic":          {unhealthy, func(e *evidence) { e.mishaps = []string{"router-1 ended by itself"} }},
	} {
		e := soundEvidence()
		damage.do(e)
		found := check(e)
		require.True(t, slices.ContainsFunc(found, func(v violation) bool { return v.rule == damage.want }), "%s: %v", name, found)
	}
}
