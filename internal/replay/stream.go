package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"skillbus/internal/bus"
	"skillbus/internal/mailbox"
	"skillbus/pkg/events"
)

// A batch of commits is decoded, and then rerun, on all cores.
const (
	batchRecords = 256
	batchBytes   = 8 << 20
	// storedBytes is taken for the size of a record whose content is in the object store.
	storedBytes = 1 << 20
)

// batches yields the commits on a subject, up to the last one that was there at the start.
func (r *Replayer) batches(ctx context.Context, subject string, since time.Time) iter.Seq2[[]*bus.Record, error] {
	return func(yield func([]*bus.Record, error) bool) {
		var batch []*bus.Record
		size, read := 0, 0
		for record, err := range r.records(ctx, subject, since) {
			if err != nil {
				yield(nil, fmt.Errorf("read the recorded turns: %w", err))
				return
			}
			if read++; mailbox.KindOf(record.Record) != events.KindCommit {
				continue
			}
			if batch, size = append(batch, record.Record), size+sizeOf(record.Record); len(batch) == batchRecords || size > batchBytes {
				if !yield(batch, nil) {
					return
				}
				if batch, size = nil, 0; r.Progress != nil {
					r.Progress(read, read+record.left)
				}
			}
		}
		yield(batch, nil)
	}
}

func sizeOf(record *bus.Record) int {
	if len(record.Data) == 0 {
		return storedBytes
	}
	return bus.Size(record.Data)
}

type delivery struct {
	*bus.Record
	left int
}

// records reads with an ordered consumer, which acks nothing and which no worker notices.
func (r *Replayer) records(ctx context.Context, subject string, since time.Time) iter.Seq2[delivery, error] {
	return func(yield func(delivery, error) bool) {
		last, err := r.Bus.Last(ctx, bus.Turns, subject)
		if err == nil && (last == nil || last.Time.Before(since)) {
			return
		}
		var messages jetstream.MessagesContext
		if err == nil {
			messages, err = r.subscribe(ctx, subject, since)
		}
		if err != nil {
			yield(delivery{}, err)
			return
		}
		defer messages.Stop()
		defer context.AfterFunc(ctx, messages.Stop)()
		for at := uint64(0); at < last.Sequence; {
			d, err := r.next(ctx, messages, subject, at)
			if err == nil && (d.Record == nil || d.Sequence > last.Sequence) || !yield(d, err) || err != nil {
				return
			}
			at = d.Sequence
		}
	}
}

func (r *Replayer) subscribe(ctx context.Context, subject string, since time.Time) (jetstream.MessagesContext, error) {
	config := jetstream.OrderedConsumerConfig{FilterSubjects: []string{subject}, InactiveThreshold: time.Minute}
	if !since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
	}
	consumer, err := r.Bus.JS.OrderedConsumer(ctx, bus.Turns, config)
	if err != nil {
		return nil, err
	}
	return consumer.Messages(jetstream.PullMaxMessages(2 * batchRecords))
}

// next returns no record if the rest have expired or been erased since the start.
func (r *Replayer) next(ctx context.Context, messages jetstream.MessagesContext, subject string, after uint64) (delivery, error) {
	for {
		message, err := messages.Next(jetstream.NextMaxWait(5 * time.Second))
		if errors.Is(err, nats.ErrTimeout) {
			if more, err := r.Bus.Next(ctx, bus.Turns, subject, after); err != nil || more == nil {
				return delivery{}, err
			}
			continue
		} else if err != nil {
			return delivery{}, errors.Join(ctx.Err(), err)
		}
		meta, err := message.Metadata()
		if err != nil {
			return delivery{}, err
		}
		record := &bus.Record{Subject: message.Subject(), Sequence: meta.Sequence.Stream, Time: meta.Timestamp, Header: message.Headers(), Data: message.Data()}
		return delivery{record, int(meta.NumPending)}, nil
	}
}
