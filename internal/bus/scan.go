package bus

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Scan yields, in order, the messages that a stream holds now on the subjects of a filter.
func (b *Bus) Scan(ctx context.Context, stream, filter string) iter.Seq2[*Record, error] {
	return b.ScanSince(ctx, stream, filter, time.Time{})
}

// ScanSince is Scan from a time on.
func (b *Bus) ScanSince(ctx context.Context, stream, filter string, since time.Time) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		config := jetstream.ConsumerConfig{FilterSubject: filter, AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 5 * time.Minute}
		if !since.IsZero() {
			config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
		}
		consumer, err := b.stream(stream).CreateConsumer(brief(ctx), config)
		if err == nil {
			defer b.stream(stream).DeleteConsumer(context.WithoutCancel(ctx), consumer.CachedInfo().Name) //nolint:errcheck // it also expires
			err = drain(consumer, yield)
		}
		if err != nil {
			yield(nil, fmt.Errorf("read %s: %w", stream, err))
		}
	}
}

func drain(consumer jetstream.Consumer, yield func(*Record, error) bool) error {
	for left, delivered := consumer.CachedInfo().NumPending, uint64(0); left > 0; {
		batch, err := consumer.FetchNoWait(int(min(left, maxPull)))
		if err != nil {
			return err
		}
		before := left
		for message := range batch.Messages() {
			metadata, err := message.Metadata()
			if delivered++; err != nil || metadata.Sequence.Consumer != delivered {
				return errors.Join(errors.New("the connection lost some messages; try again"), err)
			}
			if left--; !yield(new(recordOf(message, metadata)), nil) {
				return nil
			}
		}
		if batch.Error() != nil || left == before { // the rest has been replaced, or has expired
			return batch.Error()
		}
	}
	return nil
}
