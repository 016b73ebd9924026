package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	maxPull = 256
	// A pull that a restarted broker has forgotten is given up after this long.
	pullTime = 3 * time.Second
)

// Queue is a durable consumer that a worker's processes share.
type Queue struct {
	Stream, Name, Filter string
	HeadersOnly          bool
	// OnlyWith, if set, is a header. A message without it is acked unseen.
	OnlyWith string
	// MaxPending, if set, stops new deliveries while so many are unacked.
	MaxPending int
	// Batch, if set, makes each Watermill message, and so each slot, a batch of the broker's.
	Batch *Batch
}

// Consumer returns the consumer's name. INPUT's holds the epoch, so that no ack reaches a stream that replaced its own.
func (b *Bus) Consumer(q Queue) string {
	if q.Stream == Input {
		return q.Name + "-" + b.Epoch()
	}
	return q.Name
}

// Subscriber is a Watermill Subscriber for one Queue. It pulls only as many messages as it has free slots, and keeps
// extending the deadlines of those it holds.
type Subscriber struct {
	bus     *Bus
	queue   Queue
	ackWait time.Duration
	slots   chan struct{}
	held    sync.Map
	trail   trail
	// busy counts the pulling loop, and each message until it is settled.
	busy sync.WaitGroup

	pulling context.Context //nolint:containedctx // Drain ends the pulling, and leaves the handlers running
	stop    context.CancelFunc
}

// NewSubscriber makes a Subscriber that holds at most slots messages.
func (b *Bus) NewSubscriber(queue Queue, slots int, ackWait time.Duration) *Subscriber {
	s := &Subscriber{bus: b, queue: queue, ackWait: ackWait, slots: make(chan struct{}, slots)}
	s.pulling, s.stop = context.WithCancel(context.Background())
	return s
}

// Subscribe implements message.Subscriber. It may be called once, and the topic is only a label.
func (s *Subscriber) Subscribe(ctx context.Context, _ string) (<-chan *message.Message, error) {
	consumer, epoch, err := s.consumer(ctx)
	if err != nil {
		return nil, err
	}
	out := make(chan *message.Message)
	context.AfterFunc(ctx, s.stop)
	s.busy.Go(func() { s.pull(ctx, consumer, epoch, out) })
	go func() {
		defer close(out)
		s.heartbeat(ctx)
		s.busy.Wait()
	}()
	return out, nil
}

// Drain stops pulling, and returns once every message that was pulled is settled.
func (s *Subscriber) Drain() {
	s.stop()
	s.busy.Wait()
}

// Close implements message.Subscriber.
func (s *Subscriber) Close() error {
	s.stop()
	return nil
}

func (s *Subscriber) consumer(ctx context.Context) (_ jetstream.Consumer, epoch string, err error) {
	// The broker never gives up on a message, which would leave some user stuck.
	epoch = s.bus.Epoch()
	consumer, err := s.bus.JS.CreateOrUpdateConsumer(ctx, s.queue.Stream, jetstream.ConsumerConfig{
		Durable: s.bus.Consumer(s.queue), FilterSubject: s.queue.Filter, HeadersOnly: s.queue.HeadersOnly,
		AckPolicy: jetstream.AckExplicitPolicy, AckWait: s.ackWait, MaxDeliver: -1, MaxAckPending: cmp.Or(s.queue.MaxPending, -1),
	})
	return consumer, epoch, err
}

func (s *Subscriber) pull(ctx context.Context, consumer jetstream.Consumer, epoch string, out chan<- *message.Message) {
	reconnects, logged := s.bus.Conn.Stats().Reconnects, false
	for s.pulling.Err() == nil {
		// A pull that times out is only slow. Setting everything up again would slow the broker further.
		err, now := s.fetch(ctx, consumer, epoch, out), s.bus.Conn.Stats().Reconnects
		if (err == nil || errors.Is(err, context.DeadlineExceeded)) && now == reconnects {
			continue
		}
		// The broker may have come back without its memory streams and their consumers. If that cannot be found out,
		// as when some other stream has no leader, the old consumer is tried meanwhile.
		if err = s.bus.Ensure(s.pulling); err == nil {
			var fresh jetstream.Consumer
			var freshEpoch string
			if fresh, freshEpoch, err = s.consumer(s.pulling); err == nil {
				consumer, epoch, reconnects = fresh, freshEpoch, now
			}
		}
		if err != nil && !logged && s.pulling.Err() == nil {
			slog.Warn("waiting for the broker", "queue", s.queue.Name, "error", err)
		}
		logged = err != nil
		_ = pause(s.pulling, 100*time.Millisecond) // the loop sees its end
	}
}

// fetch makes one pull, for the slots that are free.
func (s *Subscriber) fetch(ctx context.Context, consumer jetstream.Consumer, epoch string, out chan<- *message.Message) error {
	select {
	case s.slots <- struct{}{}:
		<-s.slots // only this loop takes slots, so it stays free
	case <-s.pulling.Done():
		return nil
	}
	deliver := func(d *Delivery) {
		s.slots <- struct{}{}
		s.busy.Go(func() { s.deliver(ctx, d, out) })
	}
	if s.queue.Batch != nil {
		return s.gather(consumer, epoch, deliver)
	}
	waiting, cancel := context.WithTimeout(s.pulling, pullTime)
	defer cancel()
	return s.take(consumer, epoch, min(maxPull, cap(s.slots)-len(s.slots)), jetstream.FetchContext(waiting), func(d *Delivery) {
		s.held.Store(d, nil)
		deliver(d)
	})
}

// take is one request for messages.
func (s *Subscriber) take(consumer jetstream.Consumer, epoch string, most int, until jetstream.FetchOpt, each func(*Delivery)) error {
	batch, err := consumer.Fetch(most, until)
	if err != nil {
		return err
	}
	for raw := range batch.Messages() {
		if s.queue.OnlyWith != "" && raw.Headers().Get(s.queue.OnlyWith) == "" {
			_ = raw.Ack() // one that is lost only causes a redelivery
		} else if metadata, err := raw.Metadata(); err == nil {
			d := &Delivery{
				Record: recordOf(raw, metadata), raw: raw, deliveries: metadata.NumDelivered,
				Stream: s.queue.Stream, AckSubject: raw.Reply(), Epoch: epoch, Redelivered: metadata.NumDelivered > 1,
			}
			if s.queue.Stream == Input && !d.Redelivered {
				d.Follows = s.trail.follow(d.Subject, d.Sequence)
			}
			each(d)
		}
	}
	if errors.Is(batch.Error(), context.Canceled) {
		return nil
	}
	return batch.Error()
}

func (s *Subscriber) deliver(ctx context.Context, d *Delivery, out chan<- *message.Message) {
	defer func() {
		s.held.Delete(d)
		<-s.slots
	}()
	msg := message.NewMessage(fmt.Sprintf("%s:%d", d.Stream, d.Sequence), nil) // Watermill logs it, so it must name no user
	msg.SetContext(context.WithValue(ctx, deliveryKey{}, d))
	select {
	case out <- msg:
	case <-ctx.Done():
		msg.Nack()
	}
	select {
	case <-msg.Acked():
		d.settle(true, s.ackWait)
	case <-msg.Nacked():
		d.settle(false, s.ackWait)
	case <-ctx.Done():
		d.settle(false, 0)
	}
}

func (s *Subscriber) heartbeat(ctx context.Context) {
	ticker := time.NewTicker(s.ackWait / 3)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		for key := range s.held.Range {
			d, _ := key.(*Delivery)
			for _, subject := range d.ackSubjects() {
				_ = s.bus.Conn.Publish(subject, []byte("+WPI")) // a missed beat only risks a duplicate, which is safe
			}
		}
	}
}
