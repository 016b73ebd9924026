package worker

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"time"

	"skillbus/internal/warehouse"
)

// tally keeps the console's hourly sums up to date, off the path of the inserts. Tracers that run it at different
// moments find each other's work done.
func (t *tracer) tally(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(30*time.Second + rand.N(time.Minute)):
		}
		dsn, err := t.config.WarehouseDSN()
		if err != nil {
			continue // the inserts report it
		}
		store, err := warehouse.Open(warehouse.Options{DSN: dsn})
		if err == nil {
			err = store.Tally(ctx)
			_ = store.Close() // it holds nothing unsent
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("the console may be slow over long times", "error", err)
		}
	}
}
