package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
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
	messages jetstream.MessagesContext
	release  func()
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
	unhook := context.AfterFunc(ctx, messages.Stop)
	return &Follower{messages, func() {
		unhook()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		if info := consumer.CachedInfo(); info != nil {
			_ = b.JS.DeleteConsumer(ctx, stream, info.Name) // it also expires
		}
	}}, nil
}

// Next returns the next message, or nil if none has come within the wait.
func (f *Follower) Next(wait time.Duration) (*Record, error) {
	message, err := f.messages.Next(jetstream.NextMaxWait(wait))
	if errors.Is(err, nats.ErrTimeout) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	metadata, err := message.Metadata()
	if err != nil {
		return nil, err
	}
	return new(recordOf(message, metadata)), nil
}

// Stop ends the reading.
func (f *Follower) Stop() {
	f.messages.Stop()
	f.release()
}
