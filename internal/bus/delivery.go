package bus

import (
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go/jetstream"
)

// Delivery is the broker's side of a Watermill message.
type Delivery struct {
	Record
	Stream      string
	AckSubject  string
	Epoch       string
	Redelivered bool
	// Follows is the input before this one on its subject, if that is known.
	Follows uint64
	// Parts are the messages of a batch, which is no message itself.
	Parts []*Delivery

	raw           jetstream.Msg
	deliveries    uint64
	kept, refused bool
	// mu is for guard, and for Parts while they are gathered.
	mu    sync.Mutex
	guard string
}

type deliveryKey struct{}

// DeliveryOf returns the delivery of a message from a Subscriber.
func DeliveryOf(msg *message.Message) *Delivery {
	delivery, _ := msg.Context().Value(deliveryKey{}).(*Delivery)
	return delivery
}

// Keep leaves the message unacked when its handler succeeds. Someone else will ack it by its subject.
func (d *Delivery) Keep() { d.kept = true }

// Refuse has one part delivered again, even if its batch succeeds.
func (d *Delivery) Refuse() { d.refused = true }

// Guard has another message's deadline extended for as long as this one is held.
func (d *Delivery) Guard(ackSubject string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.guard = ackSubject
}

// ackSubjects names every message whose deadline must be extended.
func (d *Delivery) ackSubjects() (subjects []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, subject := range []string{d.AckSubject, d.guard} {
		if subject != "" {
			subjects = append(subjects, subject)
		}
	}
	for _, part := range d.Parts {
		subjects = append(subjects, part.AckSubject)
	}
	return subjects
}

// settle acks a delivery, or asks for it again after a pause. An answer that is lost only causes a later redelivery.
func (d *Delivery) settle(done bool, longestPause time.Duration) {
	switch {
	case d.raw == nil:
		for _, part := range d.Parts {
			part.settle(done && !part.refused, longestPause)
		}
	case !done:
		_ = d.raw.NakWithDelay(min(50*time.Millisecond<<min(d.deliveries, 10), longestPause))
	case !d.kept:
		_ = d.raw.Ack()
	}
}
