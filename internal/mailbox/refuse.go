package mailbox

import (
	"context"
	"time"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// unlessForgotten leaves only the place of a commit whose user has been erased since, wherever the commit came from:
// its state must reach no prompt, and its reply must not be sent again.
func (m *Mailboxes) unlessForgotten(ctx context.Context, c commit) (commit, error) {
	if c.Envelope == nil {
		return c, nil
	}
	cut, err := m.bus.Erased(ctx, bus.OriginOf(&c.Position))
	if cut != nil {
		// The cursor moves to the cut, in case the erasure stopped before it had purged the inputs.
		c.Envelope = &events.Envelope{Position: events.Position{Mailbox: c.Position.Mailbox, Epoch: cut.Epoch, Input: cut.Through[bus.Input]}}
	}
	return c, err
}

// limitBacklog refuses a turn that too many of its user's were waiting ahead of. It asks the broker nothing: the inputs
// that arrived before one of the user's replies, and are served after it, were all waiting at that moment, and are
// counted as they come up. The first to have arrived later starts a new count.
func (m *Mailboxes) limitBacklog(env *events.Envelope, last commit, replied time.Time) {
	switch at := &env.Position; {
	case last.Envelope == nil || !env.Received.Before(replied):
	case env.Received.Before(last.Position.Backlog.At):
		at.Backlog = events.Backlog{At: last.Position.Backlog.At, Count: last.Position.Backlog.Count + 1}
	default:
		at.Backlog = events.Backlog{At: replied.UTC(), Count: 1}
	}
	if env.Position.Backlog.Count > m.MaxBacklog && m.MaxBacklog > 0 && env.Desk == nil && !env.Settled() {
		env.Failure = events.Errorf(events.CodeBacklog, "%d of this user's turns were waiting at once, and the limit is %d, so this one was not run", env.Position.Backlog.Count, m.MaxBacklog)
	}
}

// refuseRestored fails a turn that was unfinished in the backup that the broker was restored from. It may have gone on
// to make a write that the backup does not show.
func (m *Mailboxes) refuseRestored(env *events.Envelope) {
	if env.Position.Input <= m.bus.Restored() && env.Position.Epoch == m.bus.Epoch() && !env.Resent {
		env.Failure = events.Errorf(events.CodeRestored, "the turn was unfinished in the backup that was restored, and may have run since, so it was not run again")
	}
}
