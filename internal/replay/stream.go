package replay

import (
	"context"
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
		for record, err := range r.Bus.ScanSince(ctx, bus.Turns, subject, since) {
			if err != nil {
				yield(nil, err)
				return
			}
			if read++; mailbox.KindOf(record) != events.KindCommit {
				continue
			}
			if batch, size = append(batch, record), size+sizeOf(record); len(batch) == batchRecords || size > batchBytes {
				if !yield(batch, nil) {
					return
				}
				if batch, size = nil, 0; r.Progress != nil {
					r.Progress(read, read+int(record.Left))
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
