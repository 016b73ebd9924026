package bus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Depth is how far behind a queue is.
type Depth struct {
	// Waiting messages have not been delivered, and Held ones have not been acked.
	Waiting, Held uint64
	// Done is the last sequence up to which all are acked.
	Done uint64
}

// Depth asks the broker about a queue. Before its first worker has made it, all of its messages are waiting.
func (b *Bus) Depth(ctx context.Context, q Queue) (Depth, error) {
	consumer, err := b.JS.Consumer(brief(ctx), q.Stream, b.Consumer(q))
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return b.unread(ctx, q)
	} else if err != nil {
		return Depth{}, err
	}
	info := consumer.CachedInfo()
	return Depth{info.NumPending, uint64(max(info.NumAckPending, 0)), info.AckFloor.Stream}, nil
}

func (b *Bus) unread(ctx context.Context, q Queue) (depth Depth, _ error) {
	stream, err := b.JS.Stream(brief(ctx), q.Stream)
	if err != nil {
		return depth, err
	} else if q.Stream != Stages {
		return Depth{Waiting: stream.CachedInfo().State.Msgs}, nil
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(q.Filter))
	if err != nil {
		return depth, err
	}
	return Depth{Waiting: uint64(len(info.State.Subjects))}, nil
}

// CatchUp waits until a queue has dealt with everything that its stream holds now.
func (b *Bus) CatchUp(ctx context.Context, q Queue) error {
	var stream jetstream.Stream
	err := Persist(ctx, func() (err error) {
		stream, err = b.JS.Stream(brief(ctx), q.Stream)
		return err
	})
	if err != nil {
		return err
	}
	for {
		depth, err := b.Depth(ctx, q)
		if err == nil && (depth.Waiting+depth.Held == 0 || depth.Done >= stream.CachedInfo().State.LastSeq) {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
