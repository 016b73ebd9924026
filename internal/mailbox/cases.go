package mailbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"skillbus/internal/bus"
	"skillbus/internal/webhook"
	"skillbus/pkg/events"
)

// deskHeader marks an input that stands for an operator's action. Its value finds the action in DESK, which clients can
// neither read nor write, so none can pass for an operator.
const deskHeader = "Skillbus-Desk"

// InboxEntry is the latest news of a session's case.
type InboxEntry struct {
	Format  int    `json:"format"`
	Agent   string `json:"agent"`
	User    string `json:"user"`
	Session string `json:"session"`
	events.CaseChange
	// Text is the start of what the customer, or the operator, has just written.
	Text    string    `json:"text,omitempty"`
	Updated time.Time `json:"updated"`
	// Unknown counts the calls that wait to be settled.
	Unknown int    `json:"unknown"`
	Commit  uint64 `json:"commit"`
}

// postCase puts a commit's news into the inbox, and queues its webhook. It comes before the reply, and so is repaired
// along with it.
func (m *Mailboxes) postCase(ctx context.Context, c commit) error {
	subject := "desk.case." + c.Position.Mailbox + "." + events.EncodeToken(c.Turn.Session)
	entry := InboxEntry{events.Format, c.Agent, c.User, c.Turn.Session, *c.Case, c.Turn.Text, c.Received, len(c.Session.Unknown), c.sequence}
	if c.Desk != nil {
		entry.Text = c.Desk.Text
	}
	entry.Text = fmt.Sprintf("%.500s", entry.Text)
	for {
		var known InboxEntry
		sequence, err := m.bus.Load(ctx, bus.Desk, subject, &known)
		if err != nil || known.Commit >= c.sequence {
			return err
		}
		if err := webhook.Enqueue(ctx, m.bus, c.Agent, c.User, fmt.Sprintf("%s-%d", c.Case.ID, c.Position.Input), string(c.Case.Event), entry); err != nil {
			return err
		}
		var lifetime time.Duration
		if c.Case.Event == events.CaseClosed {
			lifetime = time.Hour // it stays only so that a slow worker cannot reopen it
		}
		if err := m.bus.Store(ctx, subject, entry, sequence, lifetime); !errors.Is(err, bus.ErrConflict) {
			return err
		}
	}
}

// Inbox returns the open cases, the oldest first.
func (m *Mailboxes) Inbox(ctx context.Context) (open []InboxEntry, err error) {
	for record, err := range m.bus.Scan(ctx, bus.Desk, "desk.case.>") {
		var entry InboxEntry
		if err == nil {
			err = m.bus.Unpack(ctx, record, &entry)
		}
		if err != nil {
			return nil, err
		}
		if entry.Event != events.CaseClosed {
			open = append(open, entry)
		}
	}
	slices.SortFunc(open, func(a, b InboxEntry) int { return a.Opened.Compare(b.Opened) })
	return open, nil
}

// StoredAction is an operator's action that waits for its place among the user's turns.
type StoredAction struct {
	Format  int               `json:"format"`
	Session string            `json:"session"`
	Action  events.DeskAction `json:"action"`
}

func actionSubject(mailbox, token string) string {
	return "desk.action." + mailbox + "." + events.EncodeToken(token)
}

// Act queues an operator's action behind the user's turns, and returns its commit.
func (m *Mailboxes) Act(ctx context.Context, at Address, action events.DeskAction) (*events.Envelope, error) {
	action.ID = cmp.Or(action.ID, "desk-"+nuid.Next())
	token, subject := rand.Text(), "turn.done."+at.mailbox()
	last, err := m.bus.Last(ctx, bus.Turns, subject)
	if err == nil {
		err = m.bus.Store(ctx, actionSubject(at.mailbox(), token), StoredAction{events.Format, at.Session, action}, 0, 2*m.deadline)
	}
	var input *jetstream.PubAck
	if err == nil {
		input, err = m.bus.JS.PublishMsg(ctx, &nats.Msg{Subject: "chat.in." + at.mailbox(), Header: nats.Header{deskHeader: {token}}})
	}
	// An action may have no reply, so its commit is what is waited for.
	for seen := cmp.Or(last, &bus.Record{}); err == nil; {
		var next *bus.Record
		if next, err = m.bus.Next(ctx, bus.Turns, subject, seen.Sequence); next == nil {
			time.Sleep(10 * time.Millisecond)
			continue
		}
		seen = next
		if env, err := m.Read(ctx, next); err != nil {
			return nil, err
		} else if env.Kind == events.KindCommit && env.Position.Input == input.Sequence {
			_, err = m.ensureReply(ctx, at.mailbox(), commit{env, next.Sequence}) // so that the inbox shows it at once
			return env, err
		}
	}
	return nil, err
}

// readAction takes the turn from the action that an input stands for.
func (m *Mailboxes) readAction(ctx context.Context, env *events.Envelope, token string) error {
	var stored StoredAction
	sequence, err := m.bus.Load(ctx, bus.Desk, actionSubject(env.Position.Mailbox, token), &stored)
	if sequence == 0 {
		env.Failure = events.Errorf(events.CodeInvalidTurn, "the header %s names no operator's action", deskHeader)
		return err
	}
	env.Desk, env.Turn, env.Failure = &stored.Action, events.Turn{ID: stored.Action.ID, Session: stored.Session}, nil
	return err
}
