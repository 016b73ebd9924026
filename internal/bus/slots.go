package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// Slots is the stream of the tickets of every Semaphore. It is in memory.
const Slots = "SLOTS"

// Semaphore bounds something across processes. Each place is a ticket on a consumer: pulling it takes the place, a nak
// gives it back, and the broker takes back the tickets of a process that has died.
type Semaphore struct {
	bus     *Bus
	name    string
	size    int
	ackWait time.Duration
	// turnstile lets one goroutine pull at a time, in the order of arrival. Its holder owns consumer.
	turnstile chan struct{}
	consumer  jetstream.Consumer
}

// NewSemaphore opens the semaphore of a name and a size. The name must be one token of a subject.
func (b *Bus) NewSemaphore(name string, size int, ackWait time.Duration) *Semaphore {
	return &Semaphore{bus: b, name: fmt.Sprintf("%s-%d", name, size), size: size, ackWait: ackWait, turnstile: make(chan struct{}, 1)}
}

// Acquire waits for a place, through any outage of the broker, until ctx ends.
func (s *Semaphore) Acquire(ctx context.Context) (release func(), err error) {
	select {
	case s.turnstile <- struct{}{}:
		defer func() { <-s.turnstile }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for ctx.Err() == nil {
		if s.consumer == nil {
			if s.consumer, err = s.open(ctx); err != nil {
				_ = pause(ctx, 100*time.Millisecond) // the loop looks at ctx
				continue
			}
		}
		// The pull is not cancelled with ctx, since a ticket on its way would be lost until its deadline.
		ticket, err := s.consumer.Next(jetstream.FetchMaxWait(time.Second))
		if err == nil {
			return s.hold(ticket), nil
		}
		s.consumer = nil // a broker that has restarted no longer has it
	}
	return nil, errors.Join(ctx.Err(), err)
}

func (s *Semaphore) open(ctx context.Context) (jetstream.Consumer, error) {
	consumer, err := s.bus.JS.Consumer(brief(ctx), Slots, s.name)
	if !errors.Is(err, jetstream.ErrConsumerNotFound) {
		return consumer, err
	}
	for i := range s.size {
		if _, err := s.bus.Append(ctx, &nats.Msg{Subject: fmt.Sprintf("slot.%s.%d", s.name, i)}, 0); err != nil && !errors.Is(err, ErrConflict) {
			return nil, err
		}
	}
	return s.bus.JS.CreateOrUpdateConsumer(ctx, Slots, jetstream.ConsumerConfig{
		Durable: s.name, FilterSubject: "slot." + s.name + ".*", InactiveThreshold: day,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: s.ackWait, MaxDeliver: -1, MaxAckPending: -1,
	})
}

func (s *Semaphore) hold(ticket jetstream.Msg) (release func()) {
	ctx, release := context.WithCancel(context.Background())
	go func() {
		// If either message is lost, the ticket comes back at its deadline.
		for pause(ctx, s.ackWait/3) == nil {
			_ = ticket.InProgress()
		}
		_ = ticket.Nak()
	}()
	return release
}
