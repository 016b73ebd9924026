package bus

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"
)

// Unavailable reports whether an error is the broker's, and will pass: it is out of reach, has no leader, or is full.
func Unavailable(err error) bool {
	const accountFull, noPeers, serverError = 10002, 10005, 500
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.Code >= serverError || refusal.ErrorCode == accountFull || refusal.ErrorCode == noPeers
	}
	for _, passing := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, jetstream.ErrNoStreamResponse,
		nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting, nats.ErrDisconnected,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return false
}

// Persist repeats some work for as long as it fails because the broker is Unavailable, or until ctx ends.
func Persist(ctx context.Context, work func() error) error {
	err := work()
	if err == nil || !Unavailable(err) {
		return err
	}
	pauses := backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 3 * time.Second}
	for ; Unavailable(err); err = work() {
		outage.Do(func() { slog.Warn("turns wait for the broker", "error", err) })
		if err := pause(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
	return err
}

// outage keeps thousands of waiting turns from each saying so.
var outage = rate.Sometimes{Interval: 5 * time.Second}

// brief hides a context's deadline, so that a request under it gets the library's own time-out of seconds. A request
// that a node took with it when it died is never answered, and would otherwise use up all of a turn's ten minutes.
func brief(ctx context.Context) context.Context { return undated{ctx} }

type undated struct {
	context.Context //nolint:containedctx // it is a context
}

func (undated) Deadline() (deadline time.Time, ok bool) { return }
