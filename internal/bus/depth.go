package bus

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Depth is how far behind a queue is.
type Depth struct {
	// Waiting messages have not been delivered, and Held ones have not been acked.
	Waiting, Held uint64
	// Done is the last sequence up to which all are acked, and Delivered the last that was sent to a worker.
	Done, Delivered uint64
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
	return Depth{info.NumPending, uint64(max(info.NumAckPending, 0)), info.AckFloor.Stream, info.Delivered.Stream}, nil
}

func (b *Bus) unread(ctx context.Context, q Queue) (Depth, error) {
	if q.Stream == Stages {
		subjects, err := b.Subjects(ctx, q.Stream, q.Filter)
		return Depth{Waiting: uint64(len(subjects))}, err
	}
	stream, err := b.JS.Stream(brief(ctx), q.Stream)
	if err != nil {
		return Depth{}, err
	}
	return Depth{Waiting: stream.CachedInfo().State.Msgs}, nil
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
		done, err := b.hasDone(ctx, q, stream.CachedInfo().State.LastSeq)
		if done {
			return nil
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (b *Bus) hasDone(ctx context.Context, q Queue, through uint64) (bool, error) {
	depth, err := b.Depth(ctx, q)
	if err != nil || depth.Done >= through || depth.Waiting+depth.Held > 0 {
		return err == nil && depth.Done >= through, err
	}
	// A consumer hears of a message only after its publisher has, so it may not know that it has work.
	next, err := b.Next(ctx, q.Stream, cmp.Or(q.Filter, ">"), depth.Delivered)
	return err == nil && (next == nil || next.Sequence > through), err
}
