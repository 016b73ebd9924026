package mailbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// deskHeader marks an input that stands for an operator's action. Its value finds the action in DESK, which clients can
// neither read nor write, so none can pass for an operator.
const deskHeader = "Skillbus-Desk"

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
