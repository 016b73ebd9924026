package bus

import (
	"context"
	"errors"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go"
)

// Handover makes a Watermill message that passes a record to the next stage. Its UUID is its subject.
func (b *Bus) Handover(ctx context.Context, subject string, record any) ([]*message.Message, error) {
	packed, err := b.Pack(ctx, subject, record)
	if err != nil {
		return nil, err
	}
	msg := message.NewMessage(subject, packed.Data)
	for name := range packed.Header {
		msg.Metadata.Set(name, packed.Header.Get(name))
	}
	msg.SetContext(ctx)
	return []*message.Message{msg}, nil
}

// Publisher is a Watermill Publisher of handovers. Each is create-only: while one is waiting or being worked on, the
// same again is dropped. A message id would not do, as a remembered id would block the repair of a lost handover.
type Publisher struct{ Bus *Bus }

// Publish implements message.Publisher. The topic is only a label.
func (p Publisher) Publish(_ string, messages ...*message.Message) error {
	for _, msg := range messages {
		out := &nats.Msg{Subject: msg.UUID, Header: nats.Header{}, Data: msg.Payload}
		for name, value := range msg.Metadata {
			out.Header.Set(name, value)
		}
		err := Persist(msg.Context(), func() error {
			_, err := p.Bus.Append(msg.Context(), out, 0)
			return err
		})
		if err != nil && !errors.Is(err, ErrConflict) && !errors.Is(err, ErrForgotten) {
			return err
		}
	}
	return nil
}

// Close implements message.Publisher.
func (Publisher) Close() error { return nil }
