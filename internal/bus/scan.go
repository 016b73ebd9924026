package bus

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"
)

// scanPatience is how long a scan hears nothing before it asks whether anything is left.
const scanPatience = time.Second

// Scan yields, in order, the messages that a stream holds now on the subjects of a filter. Where a stream keeps one
// message a subject, one that is replaced meanwhile comes in its new form, and may have come in its old one too.
func (b *Bus) Scan(ctx context.Context, stream, filter string) iter.Seq2[*Record, error] {
	return b.ScanSince(ctx, stream, filter, time.Time{})
}

// ScanSince is Scan from a time on.
func (b *Bus) ScanSince(ctx context.Context, stream, filter string, since time.Time) iter.Seq2[*Record, error] {
	return func(yield func(*Record, error) bool) {
		if err := b.scan(ctx, stream, filter, since, yield); err != nil {
			yield(nil, fmt.Errorf("read %s: %w", stream, errors.Join(ctx.Err(), err)))
		}
	}
}

// scan takes the end from the stream's leader: the consumer may be on a replica that is behind, and silence is no end.
func (b *Bus) scan(ctx context.Context, stream, filter string, since time.Time, yield func(*Record, error) bool) error {
	last, err := b.Last(ctx, stream, filter)
	if err != nil || last == nil || last.Time.Before(since) {
		return err
	}
	follower, err := b.Follow(ctx, stream, filter, Start{Since: since})
	if err != nil {
		return err
	}
	defer follower.Stop()
	replaces := b.stream(stream).CachedInfo().Config.MaxMsgsPerSubject > 0
	for at := uint64(0); ; {
		record, err := follower.Next(scanPatience)
		if err != nil {
			return err
		} else if record == nil {
			if more, err := b.Last(ctx, stream, filter); err != nil || more == nil || more.Sequence <= at || more.Time.Before(since) {
				return err // the rest has expired, or has been erased
			}
			continue
		}
		if at = record.Sequence; at > last.Sequence && !replaces || !yield(record, nil) {
			return nil
		}
		if at >= last.Sequence && (!replaces || record.Left == 0) {
			return nil
		}
	}
}
