package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Start is where a Follower begins: after a sequence, or else at a time. The zero Start is the stream's beginning.
type Start struct {
	After uint64
	Since time.Time
}

// Follower reads a stream in order, and carries on over a reconnect. It acks nothing, so no worker notices it. Unlike
// Scan, it has no end.
type Follower struct {
	arrivals <-chan arrival
	// Stop ends the reading.
	Stop func()
}

type arrival struct {
	record *Record
	err    error
}

// Follow starts to read the subjects of a filter, until Stop or the end of ctx.
func (b *Bus) Follow(ctx context.Context, stream, filter string, start Start) (*Follower, error) {
	config := jetstream.OrderedConsumerConfig{FilterSubjects: []string{filter}, InactiveThreshold: time.Minute}
	if start.After != 0 {
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, start.After+1
	} else if !start.Since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &start.Since
	}
	consumer, err := b.JS.OrderedConsumer(brief(ctx), stream, config)
	if err != nil {
		return nil, err
	}
	messages, err := consumer.Messages(jetstream.PullMaxMessages(2*maxPull), jetstream.PullExpiry(2*time.Second))
	if err != nil {
		return nil, err
	}
	reading, stop := context.WithCancel(ctx)
	context.AfterFunc(reading, messages.Stop)
	arrivals := make(chan arrival, maxPull)
	go relay(reading, messages, arrivals)
	return &Follower{arrivals, func() {
		stop()
		messages.Stop()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if info := consumer.CachedInfo(); info != nil {
			_ = b.JS.DeleteConsumer(ctx, stream, info.Name) // it also expires
		}
	}}, nil
}

// relay waits with no time-out. The library replaces a consumer that has gone silent only while one call is waiting.
func relay(ctx context.Context, messages jetstream.MessagesContext, arrivals chan<- arrival) {
	defer close(arrivals)
	for next := (arrival{}); next.err == nil; {
		var message jetstream.Msg
		var metadata *jetstream.MsgMetadata
		if message, next.err = messages.Next(); next.err == nil {
			metadata, next.err = message.Metadata()
		}
		if next.record = nil; next.err == nil {
			next.record = new(recordOf(message, metadata))
		}
		select {
		case arrivals <- next:
		case <-ctx.Done():
			return
		}
	}
}

// Next returns the next message, or nil if none has come within the wait.
func (f *Follower) Next(wait time.Duration) (*Record, error) {
	select {
	case next, open := <-f.arrivals:
		if !open {
			return nil, jetstream.ErrMsgIteratorClosed
		}
		return next.record, next.err
	case <-time.After(wait):
		return nil, nil
	}
}
