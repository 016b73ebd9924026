package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"time"

	"golang.org/x/time/rate"

	"skillbus/internal/breaker"
	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// board keeps the circuit breakers in the broker. While it cannot be reached, they count as closed.
type board struct {
	table      *bus.Merger[breaker.State]
	complaints *rate.Sometimes
}

func newBoard(b *bus.Bus) board {
	return board{bus.NewMerger[breaker.State](b, bus.Breakers), &rate.Sometimes{Interval: time.Minute}}
}

// sourceKey hides the source, whose host may come from a secret.
func sourceKey(source string) string {
	sum := sha256.Sum256([]byte(source))
	return hex.EncodeToString(sum[:12])
}

func (b board) Peek(ctx context.Context, source string) breaker.State {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	state, _ := b.table.Recent(ctx, sourceKey(source))
	return state
}

func (b board) Update(ctx context.Context, source string, change func(*breaker.State) bool) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	changed, err := b.table.Update(ctx, sourceKey(source), func(state *breaker.State) bool {
		defer func() { state.Format = events.Format }()
		return change(state)
	})
	if err != nil {
		b.complaints.Do(func() {
			slog.Warn("a circuit breaker was not updated in time; this is logged once a minute at most", "error", err)
		})
	}
	return changed
}
