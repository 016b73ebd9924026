package mailbox

import (
	"context"
	"time"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// Which commits a process keeps in memory, to spare a user's next turn its reads.
const (
	recentUsers = 4096
	recentBytes = 48 << 10
	recentTime  = time.Hour
)

// recent is a commit that this process made and replied to, after which its user had no input waiting.
type recent struct {
	commit
	reply   uint64
	replied time.Time
}

// remember keeps what the next turn needs of a commit. One with an open confirmation is read back from the broker, since
// a plain "yes" is judged by the broker's own time for the reply.
func (c *Claim) remember(reply uint64) {
	env := c.done.Envelope
	if !c.KeepRecent || c.written == 0 || c.written > recentBytes || env.Session == nil || env.Session.Pending != nil || env.Silent() {
		return
	}
	kept := &events.Envelope{Position: env.Position, Session: env.Session, Profile: env.Profile, Turn: events.Turn{ID: env.Turn.ID, Session: env.Turn.Session}}
	c.recent.Add(c.handed.Mailbox, recent{commit{kept, c.done.sequence}, reply, time.Now()})
}

// recall finds a guard's place from memory, or returns nil. The memory is right if the guard is the very next input,
// since any other commit would have had an input in between. The compare-and-set has the last word all the same.
func (m *Mailboxes) recall(ctx context.Context, guard Guard) (*place, error) {
	last, known := m.recent.Peek(guard.Mailbox)
	// Whoever removes it owns it, as a turn changes its session in place.
	if !known || !m.recent.Remove(guard.Mailbox) || time.Since(last.replied) > recentTime || last.Position.Epoch != guard.Epoch {
		return nil, nil
	}
	head := &guard.First.Record
	if guard.First.Follows != last.Position.Input {
		if next, err := m.head(ctx, guard.Mailbox, guard.Epoch, last.commit); next == nil || next.Sequence != guard.Input {
			return nil, err
		}
	}
	if cut, err := m.bus.Erased(ctx, bus.OriginOf(&last.Position)); cut != nil || err != nil {
		return nil, err
	}
	if !last.replied.Before(head.Time) {
		last.replied = head.Time.Add(-1) // our clock is not the broker's, and the input was not there before the reply
	}
	return &place{last: last.commit, head: head, reply: &bus.Record{Sequence: last.reply, Time: last.replied}}, nil
}

// Forget drops from memory the commits of the user with this bus.UserKey.
func (m *Mailboxes) Forget(key string) {
	for _, mailbox := range m.recent.Keys() {
		if bus.MailboxKey(mailbox) == key {
			m.recent.Remove(mailbox)
		}
	}
}
