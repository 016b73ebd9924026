package worker

import (
	"context"
	"runtime"
	"sync"

	"github.com/ThreeDotsLabs/watermill/message"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// lanes says how many turns a process runs at once, among those that have been taken up again once, twice, and more.
//
// A turn that kills its worker takes every other turn there with it, and they all come back together. Only a turn that
// has its place in a lane counts an attempt, so the lanes sift out the one to blame, and the others get their answers.
type lanes []chan struct{}

func newLanes() lanes {
	return lanes{make(chan struct{}, 256), make(chan struct{}, 16), make(chan struct{}, 1)}
}

// attempt is one delivery's try at its turn, however often the broker makes its handler start over.
type attempt struct {
	again, counted bool
	failure        *events.Error
	lane           chan struct{}
	// repair is the turn, if some worker has begun it before. waiting is held during one of its model calls.
	repair  *events.Envelope
	waiting sync.Mutex
}

func (a *attempt) enter(ctx context.Context, lane chan struct{}) error {
	select {
	case lane <- struct{}{}:
		a.lane = lane
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// leave gives up the attempt's place, and returns the lane that it was in, or nil.
func (a *attempt) leave() (lane chan struct{}) {
	if lane, a.lane = a.lane, nil; lane != nil {
		<-lane
	}
	return lane
}

type attemptKey struct{}

// persist keeps a turn in hand while the broker is unavailable. Giving it back would count against it, as a crash does.
func persist(handle message.HandlerFunc) message.HandlerFunc {
	return func(msg *message.Message) (out []*message.Message, err error) {
		growStack()
		a := &attempt{}
		defer a.leave()
		msg.SetContext(context.WithValue(msg.Context(), attemptKey{}, a))
		err = bus.Persist(msg.Context(), func() error {
			out, err = handle(msg)
			a.again = true
			return err
		})
		return out, err
	}
}

// isFirstTry reports whether nothing has been done yet about a delivery.
func isFirstTry(ctx context.Context, d *bus.Delivery) bool {
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	return !d.Redelivered && !a.again
}

// countAttempt notes that a turn has been begun before, and fails one that has been too often.
func (p *Pool) countAttempt(ctx context.Context, d *bus.Delivery, env *events.Envelope) error {
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	if env.Position.Repair = env.Position.Repair || !isFirstTry(ctx, d); env.Position.Repair {
		a.repair = env
	}
	if a.counted && !env.Settled() {
		env.Failure = a.failure
	}
	if a.counted || !d.Redelivered {
		return nil
	}
	before, err := p.mailboxes.Attempts(ctx, env)
	if err != nil {
		return err
	}
	if before > 0 && a.lane == nil {
		if err := a.enter(ctx, p.lanes[min(before, len(p.lanes))-1]); err != nil {
			return err
		}
	}
	if err := p.mailboxes.Retry(ctx, env); err != nil {
		return err
	}
	a.counted, a.failure = true, env.Failure
	return nil
}

// growStack gives a new goroutine the stack that a turn needs, while there is little of it to copy.
//
//go:noinline
func growStack() {
	var frame [26 << 10]byte
	runtime.KeepAlive(&frame)
}
