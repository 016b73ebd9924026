package mailbox

import (
	"context"
	"errors"
	"strconv"

	"github.com/nats-io/nats.go"

	"skillbus/internal/bus"
	"skillbus/internal/phrase"
	"skillbus/pkg/events"
)

// ensureReply sends a commit's reply unless REPLIES has it, and returns the user's last reply. That is empty if there
// has been none.
func (m *Mailboxes) ensureReply(ctx context.Context, mailbox string, c commit) (*bus.Record, error) {
	for {
		last, err := m.bus.Last(ctx, bus.Replies, "reply."+mailbox)
		if last == nil {
			last = &bus.Record{}
		}
		if err != nil || c.Envelope == nil || c.Reply == nil || sequenceIn(last, commitHeader) >= c.sequence {
			return last, err
		}
		if _, err := m.sendReply(ctx, c, last.Sequence); err != nil && !errors.Is(err, bus.ErrConflict) || err == nil && c.Silent() {
			return last, err
		}
	}
}

// sendReply expects the user's last reply, so that no reply is doubled or overtaken.
func (m *Mailboxes) sendReply(ctx context.Context, c commit, after uint64) (uint64, error) {
	if c.Case != nil {
		if err := m.postCase(ctx, c); err != nil {
			return 0, err
		}
	}
	data, err := bus.Encode(c.Reply)
	if err != nil || c.Silent() {
		return 0, err
	}
	header := nats.Header{commitHeader: {strconv.FormatUint(c.sequence, 10)}, formatHeader: {strconv.Itoa(events.Format)}}
	return m.bus.Append(ctx, &nats.Msg{Subject: "reply." + c.Position.Mailbox, Header: header, Data: data}, after)
}

// fitReply replaces a reply that the broker would refuse for its size, and that would leave its user stuck.
func (m *Mailboxes) fitReply(env *events.Envelope) error {
	const headerRoom, worstEscape = 4 << 10, 6
	limit, reply := int(m.bus.Conn.MaxPayload())-headerRoom, env.Reply
	if reply.Confirmation == nil && len(reply.Text)*worstEscape < limit/2 {
		return nil
	}
	data, err := bus.Encode(reply)
	if len(data) > limit {
		reply.Status, reply.Confirmation = events.StatusError, nil
		reply.Error = events.Errorf(events.CodeSkillFailed, "the reply has %d bytes, and the broker takes %d", len(data), limit)
		reply.Text = phrase.ForError(reply.Error.Code).In(env.Language)
	}
	return err
}

// Deltas returns the way to stream a turn's text. Deltas are not stored, and one that is lost is made good by the reply.
func (m *Mailboxes) Deltas(env *events.Envelope) func(events.Delta) {
	return func(delta events.Delta) {
		if data, err := bus.Encode(delta); err == nil {
			_ = m.bus.Conn.Publish("chat.delta."+env.Position.Mailbox, data)
		}
	}
}
