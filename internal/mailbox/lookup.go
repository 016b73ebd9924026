package mailbox

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"skillbus/internal/bus"
	"skillbus/internal/session"
	"skillbus/pkg/events"
)

// Address names a session.
type Address struct{ Agent, User, Session string }

func (a Address) mailbox() string { return a.Agent + "." + events.EncodeToken(a.User) }

// Latest returns a session's last commit, or nil if it has none.
func (m *Mailboxes) Latest(ctx context.Context, at Address) (*events.Envelope, error) {
	record, err := m.bus.Last(ctx, bus.Turns, "turn.done."+at.mailbox())
	if err != nil {
		return nil, err
	}
	last, err := m.commitBehind(ctx, record)
	if err != nil || last.Envelope == nil {
		return nil, err
	}
	ref, err := m.findSession(ctx, advance(last, record.Time), cmp.Or(at.Session, events.DefaultSession))
	if err != nil || ref.Commit == 0 {
		return nil, err
	}
	return m.Commit(ctx, ref.Commit)
}

// History yields a session's commits, the latest first. It starts at the commit of a sequence, or with 0 at the last.
func (m *Mailboxes) History(ctx context.Context, at Address, from uint64) iter.Seq2[*events.Envelope, error] {
	return func(yield func(*events.Envelope, error) bool) {
		if first, err := m.startOfHistory(ctx, at, from); (first != nil || err != nil) && yield(first, err) && err == nil {
			session.Earlier(ctx, m, first)(yield)
		}
	}
}

// startOfHistory does not trust from, which is a client's word, and may name any record in TURNS.
func (m *Mailboxes) startOfHistory(ctx context.Context, at Address, from uint64) (*events.Envelope, error) {
	if from == 0 {
		return m.Latest(ctx, at)
	}
	record, err := m.bus.At(ctx, bus.Turns, from)
	if record == nil || record.Subject != "turn.done."+at.mailbox() || KindOf(record) != events.KindCommit {
		return nil, err
	}
	env, err := m.Read(ctx, record)
	if err != nil || env.Session == nil || env.Turn.Session != cmp.Or(at.Session, events.DefaultSession) {
		return nil, err
	}
	return env, nil
}

// Rate stores a customer's feedback on a committed turn, for the tracer.
func (m *Mailboxes) Rate(ctx context.Context, of *events.Envelope, feedback events.Feedback) error {
	aside := asideOf(of)
	aside.Feedback, aside.Reply = &feedback, &events.Reply{ID: of.Reply.ID, Session: of.Reply.Session, Skill: of.Reply.Skill, Version: of.Reply.Version}
	return m.storeAside(ctx, aside)
}

// LateResults returns what tools have answered to a session's calls after they were given up as unknown.
func (m *Mailboxes) LateResults(ctx context.Context, at Address, unknown []events.Call) (calls []events.Call, err error) {
	if len(unknown) == 0 {
		return nil, nil
	}
	since := unknown[0].Start.Add(-time.Hour) // the broker's clock is not the executor's
	for record, err := range m.bus.ScanSince(ctx, bus.Turns, "turn.aside."+at.mailbox(), since) {
		var aside *events.Envelope
		if err == nil {
			aside, err = m.Read(ctx, record)
		}
		if err != nil {
			return nil, err
		}
		for _, call := range aside.Calls {
			if slices.ContainsFunc(unknown, func(open events.Call) bool { return open.Key == call.Key }) {
				calls = append(calls, call)
			}
		}
	}
	return calls, nil
}
