package mailbox

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nuid"

	"skillbus/internal/bus"
	"skillbus/internal/summarize"
	"skillbus/pkg/events"
)

// How long a write is tried while the broker does not answer. A tool's result is lost when this runs out.
const writePatience = time.Minute

// Claim is an executor's hold on a turn. It is no lock: any write fails with bus.ErrConflict once another executor has
// written, and the turn must then be claimed again.
type Claim struct {
	// Env is the turn to run: the one that was handed over, or its last checkpoint. It is nil if the turn is over.
	Env *events.Envelope

	*Mailboxes
	handed   events.Position
	expected uint64
	// written is the size of the last record that this claim stored in a message of its own.
	written int
	// done is the user's last commit once the turn is over.
	done commit
}

// Claim finds out how far a turn has got.
func (m *Mailboxes) Claim(ctx context.Context, env *events.Envelope) (*Claim, error) {
	c := &Claim{Mailboxes: m, handed: env.Position}
	if env.Position.Sole {
		c.Env, c.expected = env, c.handed.Base
		return c, nil
	}
	last, err := m.bus.Last(ctx, bus.Turns, "turn.done."+c.handed.Mailbox)
	switch {
	case err != nil:
	case last == nil && c.handed.Base == 0, last != nil && last.Sequence == c.handed.Base:
		c.Env, c.expected = env, c.handed.Base
	case last != nil && KindOf(last) == events.KindCheckpoint && sequenceIn(last, baseHeader) == c.handed.Base:
		// The checkpoint's route and prompt stand, as its calls were made on them.
		c.Env, err = m.Read(ctx, last)
		c.Env.Failure, c.expected = env.Failure, last.Sequence
		m.refuseRestored(c.Env)
		if cut, failure := m.bus.Erased(ctx, bus.OriginOf(&c.Env.Position)); err == nil && (cut != nil || failure != nil) {
			c.Env, err = env, failure // it is a late write for the user's forgotten turn
		}
	default:
		c.done, err = m.commitBehind(ctx, last)
	}
	return c, err
}

// Checkpoint implements task.Log.
func (c *Claim) Checkpoint(ctx context.Context, env *events.Envelope) error {
	return c.write(ctx, env, events.KindCheckpoint)
}

// Late implements task.Log.
func (c *Claim) Late(ctx context.Context, env *events.Envelope, call events.Call) error {
	return c.Aside(ctx, env, events.Journal{Calls: []events.Call{call}})
}

// Commit stores the turn's outcome.
func (c *Claim) Commit(ctx context.Context) error {
	if err := c.fitReply(c.Env); err != nil {
		return err
	}
	if err := c.write(ctx, c.Env, events.KindCommit); err != nil {
		return err
	}
	c.done = commit{c.Env, c.expected}
	return nil
}

func (c *Claim) write(ctx context.Context, env *events.Envelope, kind events.Kind) error {
	env.Kind = kind
	message, err := c.pack(ctx, "turn.done."+c.handed.Mailbox, env)
	if err != nil {
		return err
	}
	// This is no message id, which would mask a conflict: it only lets the writer know its own record.
	writer := nuid.Next()
	message.Header.Set(writerHeader, writer)
	message.Header.Set(baseHeader, strconv.FormatUint(c.handed.Base, 10))
	if kind == events.KindCommit && summarize.Due(env) {
		message.Header.Set(DueHeader, "true")
	}
	sequence, err := backoff.Retry(ctx, func() (uint64, error) {
		sequence, err := c.bus.Append(ctx, message, c.expected)
		if err == nil {
			return sequence, nil
		} else if errors.Is(err, bus.ErrForgotten) {
			return 0, backoff.Permanent(err)
		}
		// A write whose ack was lost may have been stored all the same.
		switch next, readErr := c.bus.Next(ctx, bus.Turns, message.Subject, c.expected); {
		case readErr != nil:
			return 0, readErr
		case next != nil && next.Header.Get(writerHeader) == writer:
			return next.Sequence, nil
		case next != nil || errors.Is(err, bus.ErrConflict):
			return 0, backoff.Permanent(bus.ErrConflict)
		}
		return 0, err
	}, backoff.WithMaxElapsedTime(writePatience))
	if err == nil {
		c.expected, c.written = sequence, bus.Size(message.Data)
	}
	return err
}

// Release follows a commit: it sends the reply, and returns the guard if the user has another input to route. With
// none, it acks the guard.
func (c *Claim) Release(ctx context.Context) (*Guard, error) {
	at := c.handed
	// The look comes before the reply, so that a turn sent in answer to the reply is routed once, on its own delivery.
	next, err := c.head(ctx, at.Mailbox, at.Epoch, c.done)
	if err == nil && c.done.Envelope != nil {
		var reply uint64
		if reply, err = c.sendReply(ctx, c.done, c.done.Position.LastReply); errors.Is(err, bus.ErrConflict) {
			_, err = c.ensureReply(ctx, at.Mailbox, c.done)
		} else if err == nil && next == nil {
			c.remember(reply)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case next == nil:
		return nil, c.bus.Ack(at.Guard)
	}
	return &Guard{Format: events.Format, Mailbox: at.Mailbox, Epoch: at.Epoch, AckSubject: at.Guard, Input: next.Sequence}, nil
}
