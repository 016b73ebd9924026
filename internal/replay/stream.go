package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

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

// records yields what a subject holds now, each with the number that are left.
func (r *Replayer) records(ctx context.Context, subject string, since time.Time) iter.Seq2[delivery, error] {
	return func(yield func(delivery, error) bool) {
		last, err := r.Bus.Last(ctx, bus.Turns, subject)
		if err == nil && (last == nil || last.Time.Before(since)) {
			return
		}
		var follower *bus.Follower
		if err == nil {
			follower, err = r.Bus.Follow(ctx, bus.Turns, subject, bus.Start{Since: since})
		}
		if err != nil {
			yield(delivery{}, err)
			return
		}
		defer follower.Stop()
		for at := uint64(0); at < last.Sequence; {
			d, err := r.next(ctx, follower, subject, at)
			if err == nil && (d.Record == nil || d.Sequence > last.Sequence) || !yield(d, err) || err != nil {
				return
			}
			at = d.Sequence
		}
	}
}

// next returns no record if the rest have expired or been erased since the start.
func (r *Replayer) next(ctx context.Context, follower *bus.Follower, subject string, after uint64) (delivery, error) {
	for {
		if record, err := follower.Next(5 * time.Second); err != nil {
			return delivery{}, errors.Join(ctx.Err(), err)
		} else if record != nil {
			return delivery{record, int(follower.Left)}, nil
		}
		if more, err := r.Bus.Next(ctx, bus.Turns, subject, after); err != nil || more == nil {
			return delivery{}, err
		}
	}
}
