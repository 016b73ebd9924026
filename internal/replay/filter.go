package replay

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// Filter chooses among an agent's turns. What is not set lets all through.
type Filter struct {
	Agent, User, Session string
	Since, Until         time.Time
	Skills, IDs          []string
	// Share samples that part of the turns, and Count that many. The same turns are drawn every time.
	Share float64
	Count int
}

// Turn is a recorded turn.
type Turn struct {
	*events.Envelope
	Sequence uint64
}

func (f *Filter) subject() string {
	if f.User != "" {
		return "turn.done." + f.Agent + "." + events.EncodeToken(f.User)
	}
	return "turn.done." + f.Agent + ".*"
}

func (f *Filter) admits(env *events.Envelope) bool {
	return !env.Received.Before(f.Since) && (f.Until.IsZero() || env.Received.Before(f.Until)) &&
		(f.Session == "" || env.Turn.Session == f.Session) && (f.IDs == nil || slices.Contains(f.IDs, env.Turn.ID)) &&
		(f.Skills == nil || slices.Contains(f.Skills, env.Route.Skill) || env.Reply != nil && slices.Contains(f.Skills, env.Reply.Skill))
}

// lot is a turn's place in the draw. A sample is the turns with the lowest.
func lot(sequence uint64) uint64 {
	sum := sha256.Sum256(binary.BigEndian.AppendUint64(nil, sequence))
	return binary.BigEndian.Uint64(sum[:]) >> 1
}

// chosen yields the turns that pass the filter, a batch at a time.
func (r *Replayer) chosen(ctx context.Context, f Filter) iter.Seq2[[]Turn, error] {
	highest := uint64(math.MaxUint64)
	if f.Share > 0 {
		highest = uint64(f.Share * (1 << 63))
	}
	if f.Count > 0 {
		var lots []uint64
		for turns, err := range r.decoded(ctx, f, highest) {
			if err != nil {
				return func(yield func([]Turn, error) bool) { yield(nil, err) }
			}
			for _, turn := range turns {
				if unfit(turn.Envelope) == "" {
					lots = append(lots, lot(turn.Sequence))
				}
			}
			if len(lots) > 2*f.Count {
				slices.Sort(lots)
				lots = lots[:f.Count]
			}
		}
		if slices.Sort(lots); len(lots) >= f.Count {
			highest = lots[f.Count-1]
		}
	}
	return r.decoded(ctx, f, highest)
}

func (r *Replayer) decoded(ctx context.Context, f Filter, highest uint64) iter.Seq2[[]Turn, error] {
	return func(yield func([]Turn, error) bool) {
		for records, err := range r.batches(ctx, f.subject(), f.Since) {
			records = slices.DeleteFunc(records, func(record *bus.Record) bool { return lot(record.Sequence) > highest })
			turns := make([]Turn, len(records))
			if err == nil {
				err = inParallel(len(records), runtime.GOMAXPROCS(0), func(i int) (err error) {
					turns[i].Sequence = records[i].Sequence
					if turns[i].Envelope, err = r.archive.Read(ctx, records[i]); errors.Is(err, bus.ErrUnreadable) {
						turns[i].Envelope, err = &events.Envelope{Received: records[i].Time}, nil // it is counted as skipped
					}
					return err
				})
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for i, turn := range turns {
				r.archive.keep(turn, sizeOf(records[i]))
			}
			if !yield(slices.DeleteFunc(turns, func(turn Turn) bool { return !f.admits(turn.Envelope) }), nil) {
				return
			}
		}
	}
}

// inParallel shares out the numbers below n. A goroutine for each would spend its time growing a stack.
func inParallel(n, workers int, do func(i int) error) error {
	var group errgroup.Group
	var next atomic.Int64
	for range min(n, workers) {
		group.Go(func() error {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				if err := do(i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
