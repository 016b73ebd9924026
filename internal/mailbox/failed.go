package mailbox

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"skillbus/internal/bus"
	"skillbus/internal/phrase"
	"skillbus/pkg/events"
)

// retryHeader marks an input that repeats a failed turn, and gives the sequence of that turn's commit.
const retryHeader = "Skillbus-Retry"

// Failed is a turn whose outcome was an error.
type Failed struct {
	Agent    string       `json:"agent"`
	User     string       `json:"user"`
	Received time.Time    `json:"received"`
	Turn     events.Turn  `json:"turn"`
	Error    events.Error `json:"error"`
	// Retried is the id of the turn that repeated this one. Obstacle says why none may.
	Retried  string `json:"retried,omitempty"`
	Obstacle string `json:"obstacle,omitempty"`

	mailbox string
	commit  uint64
}

// RetryID is the id of the turn that repeats this one.
func (f *Failed) RetryID() string { return fmt.Sprintf("retry-%d", f.commit) }

// failedOf returns nil for a record that is no failed turn of a customer's.
func failedOf(env *events.Envelope, sequence uint64) *Failed {
	if env.Kind != events.KindCommit || env.Reply.Error == nil || env.Resent || env.Desk != nil {
		return nil
	}
	f := &Failed{Agent: env.Agent, User: env.User, Received: env.Received, Turn: env.Turn, Error: *env.Reply.Error, mailbox: env.Position.Mailbox, commit: sequence}
	_, plain := phrase.Answer(env.Turn.Text)
	switch tool := changedBy(env); {
	case tool != "":
		f.Obstacle = "it called " + tool + ", which may have taken effect"
	case f.Error.Code == events.CodeRestored:
		f.Obstacle = "it may have run after the backup"
	case f.Error.Code == events.CodeRetryRefused:
		f.Obstacle = "it is a retry that was refused"
	case slices.Contains([]events.Code{events.CodeBadJSON, events.CodeInvalidTurn, events.CodeTooLarge, events.CodeInvalidUser}, f.Error.Code):
		f.Obstacle = "it is not a valid turn"
	case env.Turn.Confirm != nil || plain:
		f.Obstacle = "it is a yes or a no, which only the customer may give again"
	}
	return f
}

// changedBy names a tool with a side effect that a turn may have carried out, or is "".
func changedBy(env *events.Envelope) string {
	for i := range env.Calls {
		switch call := &env.Calls[i]; {
		case call.Effect == "" || call.Effect == events.EffectRead:
		case call.Status == events.CallRejected || call.Status == events.CallUnconfirmed:
		case call.Status == events.CallFailed && call.Effect == events.EffectWrite: // in any doubt it is unknown
		default:
			return call.Tool
		}
	}
	return ""
}

// follow takes in a later record of the same user, who may well have asked again themselves.
func (f *Failed) follow(later *events.Envelope) {
	if later.Turn.ID == f.RetryID() {
		f.Retried = later.Turn.ID
	} else if tool := changedBy(later); tool != "" && f.Obstacle == "" && f.Retried == "" {
		f.Obstacle = fmt.Sprintf("the user's later turn %q called %s, which it could repeat", later.Turn.ID, tool)
	}
}

// Failures returns an agent's failed turns since a time, the oldest first. With no user, it returns every user's.
func (m *Mailboxes) Failures(ctx context.Context, agent, user string, since time.Time) (all []*Failed, err error) {
	byUser := map[string][]*Failed{}
	for record, err := range m.bus.ScanSince(ctx, bus.Turns, "turn.done."+agent+".*", since) {
		if err != nil {
			return nil, err
		}
		if user != "" && bus.UserOf(record.Subject[len("turn.done."+agent+"."):]) != user {
			continue
		}
		env, err := m.Read(ctx, record)
		if err != nil {
			return nil, err
		}
		for _, earlier := range byUser[env.User] {
			earlier.follow(env)
		}
		if f := failedOf(env, record.Sequence); f != nil {
			all, byUser[env.User] = append(all, f), append(byUser[env.User], f)
		}
	}
	return all, nil
}

// Resubmit queues a failed turn again, behind its user's others, under its RetryID.
func (m *Mailboxes) Resubmit(ctx context.Context, f *Failed) error {
	turn := f.Turn
	turn.ID, turn.Stream = f.RetryID(), false
	data, err := bus.Encode(turn)
	if err == nil {
		ctx = bus.Fence(ctx, bus.Origin{Mailbox: f.mailbox, Epoch: m.bus.Epoch(), Stream: bus.Turns, Sequence: f.commit})
		_, err = m.bus.Put(ctx, &nats.Msg{Subject: "chat.in." + f.mailbox, Header: nats.Header{retryHeader: {strconv.FormatUint(f.commit, 10)}}, Data: data})
	}
	return err
}

// admitRetry judges a retry again when it is about to run, since other turns may have been queued ahead of it.
func (m *Mailboxes) admitRetry(ctx context.Context, env *events.Envelope, input *bus.Record) error {
	of := sequenceIn(input, retryHeader)
	if of == 0 || env.Settled() {
		return nil
	}
	var f *Failed
	for after := of - 1; after < env.Position.Base; {
		record, err := m.bus.Next(ctx, bus.Turns, "turn.done."+env.Position.Mailbox, after)
		if err != nil {
			return err
		} else if record == nil || record.Sequence > env.Position.Base { // the retry's own checkpoints are not held against it
			break
		}
		later, err := m.Read(ctx, record)
		if err != nil {
			return err
		}
		if after = record.Sequence; after == of {
			f = failedOf(later, of)
		} else if f != nil {
			f.follow(later)
		}
	}
	switch {
	case f == nil:
		env.Failure = events.Errorf(events.CodeRetryRefused, "the header %s names no failed turn of this user", retryHeader)
	case f.Retried != "":
		env.Failure = events.Errorf(events.CodeRetryRefused, "the turn %s has been retried already", f.Turn.ID)
	case f.Obstacle != "":
		env.Failure = events.Errorf(events.CodeRetryRefused, "the turn %s was not run again: %s", f.Turn.ID, f.Obstacle)
	}
	return nil
}
