package mailbox

import (
	"cmp"
	"context"
	"iter"
	"time"

	"skillbus/internal/bus"
	"skillbus/internal/session"
	"skillbus/pkg/events"
)

// Address names a session.
type Address struct{ Agent, User, Session string }

func (a Address) mailbox() string { return a.Agent + "." + events.EncodeToken(a.User) }

// Latest returns a session's last commit and its sequence. The commit is nil if the session has none.
func (m *Mailboxes) Latest(ctx context.Context, at Address) (*events.Envelope, uint64, error) {
	record, err := m.bus.Last(ctx, bus.Turns, "turn.done."+at.mailbox())
	if err != nil {
		return nil, 0, err
	}
	last, err := m.commitBehind(ctx, record)
	if err != nil || last.Envelope == nil {
		return nil, 0, err
	}
	ref, err := m.findSession(ctx, advance(last, record.Time), cmp.Or(at.Session, events.DefaultSession))
	if err != nil || ref.Commit == 0 {
		return nil, 0, err
	}
	env, err := m.Commit(ctx, ref.Commit)
	return env, ref.Commit, err
}

// History yields a session's commits, the latest first.
func (m *Mailboxes) History(ctx context.Context, at Address) iter.Seq2[*events.Envelope, error] {
	return func(yield func(*events.Envelope, error) bool) {
		if latest, _, err := m.Latest(ctx, at); (latest != nil || err != nil) && yield(latest, err) && err == nil {
			session.Earlier(ctx, m, latest)(yield)
		}
	}
}

// Rate stores a customer's feedback on a committed turn, for the tracer.
func (m *Mailboxes) Rate(ctx context.Context, of *events.Envelope, feedback events.Feedback) error {
	aside := asideOf(of)
	aside.Feedback, aside.Reply = &feedback, &events.Reply{ID: of.Reply.ID, Session: of.Reply.Session, Skill: of.Reply.Skill, Version: of.Reply.Version}
	return m.storeAside(ctx, aside)
}

// LateResults returns what tools have answered, since a time, to calls that had been given up as unknown.
func (m *Mailboxes) LateResults(ctx context.Context, at Address, since time.Time) (calls []events.Call, err error) {
	for record, err := range m.bus.ScanSince(ctx, bus.Turns, "turn.aside."+at.mailbox(), since) {
		var aside *events.Envelope
		if err == nil {
			aside, err = m.Read(ctx, record)
		}
		if err != nil {
			return nil, err
		}
		if aside.Turn.Session == at.Session {
			calls = append(calls, aside.Calls...)
		}
	}
	return calls, nil
}
