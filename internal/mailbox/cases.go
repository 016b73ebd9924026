package mailbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"skillbus/internal/bus"
	"skillbus/internal/webhook"
	"skillbus/pkg/events"
)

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
func (m *Mailboxes) Inbox(ctx context.Context) ([]InboxEntry, error) {
	open := map[string]InboxEntry{} // a case that changes meanwhile comes twice
	for record, err := range m.bus.Scan(ctx, bus.Desk, "desk.case.>") {
		var entry InboxEntry
		if err == nil {
			err = m.bus.Unpack(ctx, record, &entry)
		}
		if err != nil {
			return nil, err
		}
		if open[record.Subject] = entry; entry.Event == events.CaseClosed {
			delete(open, record.Subject)
		}
	}
	return slices.SortedFunc(maps.Values(open), func(a, b InboxEntry) int { return a.Opened.Compare(b.Opened) }), nil
}
