package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"skillbus/pkg/events"
)

// ErrForgotten says that work is for a user who has been erased since, and must be dropped.
var ErrForgotten = errors.New("the user has been forgotten")

// Origin is the stored message that some work for a user stems from.
type Origin struct {
	Mailbox, Epoch, Stream string
	Sequence               uint64
}

// OriginOf returns the input of a turn.
func OriginOf(at *events.Position) Origin { return Origin{at.Mailbox, at.Epoch, Input, at.Input} }

// Erased returns the cut that voids some work, or nil. It waits while the work's user is being erased, and otherwise
// answers from memory.
func (b *Bus) Erased(ctx context.Context, origin Origin) (*Cut, error) {
	for age := lease; ; age = lease / 10 {
		known, err := b.erasuresWithin(ctx, age)
		if err != nil || len(known.cuts)+len(known.holds) == 0 {
			return nil, err
		}
		key := MailboxKey(origin.Mailbox)
		if cut := known.cuts[key]; cut != nil && cut.Epoch == b.Epoch() && (origin.Epoch != cut.Epoch || origin.Sequence <= cut.Through[origin.Stream]) {
			return cut, nil
		}
		if known.holds[key] == 0 {
			return nil, nil
		}
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

type fenceKey struct{}

// Fence makes every write under the returned context fail with ErrForgotten once the work's user has been erased.
func Fence(ctx context.Context, origin Origin) context.Context {
	return context.WithValue(ctx, fenceKey{}, &origin)
}

// CheckFence returns ErrForgotten if the context's work is void.
func (b *Bus) CheckFence(ctx context.Context) error {
	origin, fenced := ctx.Value(fenceKey{}).(*Origin)
	if !fenced {
		return nil
	}
	cut, err := b.Erased(ctx, *origin)
	if cut != nil {
		return ErrForgotten
	}
	return err
}

// fenced makes a write between two checks. The second is for a worker that was paused after the first: it takes its
// write back, and so never dispatches on a checkpoint that only an emptied subject let through.
func (b *Bus) fenced(ctx context.Context, write, undo func(context.Context) error) error {
	if err := b.CheckFence(ctx); err != nil {
		return err
	}
	written := write(ctx)
	err := b.CheckFence(ctx)
	if errors.Is(err, ErrForgotten) && written == nil {
		if err := undo(context.WithoutCancel(ctx)); err != nil {
			slog.Warn("a late record of a forgotten user was not removed; run \"skillbus forget\" again", "error", err)
		}
	}
	if err != nil {
		return err
	}
	return written
}

// Put stores a message, whatever its subject holds, and returns its sequence.
func (b *Bus) Put(ctx context.Context, message *nats.Msg) (sequence uint64, err error) {
	var stream string
	err = b.fenced(ctx, func(ctx context.Context) error {
		ack, err := b.JS.PublishMsg(brief(ctx), message)
		if isConflict(err) {
			return ErrConflict
		} else if err != nil {
			return fmt.Errorf("write to the broker: %w", err)
		}
		stream, sequence = ack.Stream, ack.Sequence
		return nil
	}, func(ctx context.Context) error {
		if stream == Stages {
			return nil // its reader drops a handover
		} else if record, err := b.At(ctx, stream, sequence); record == nil {
			return err
		}
		return b.stream(stream).DeleteMsg(brief(ctx), sequence)
	})
	return sequence, err
}
