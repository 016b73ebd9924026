package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/cenkalti/backoff/v5"

	"skillbus/internal/assemble"
	"skillbus/internal/bus"
	"skillbus/internal/config"
	"skillbus/internal/mailbox"
	"skillbus/internal/warehouse"
	"skillbus/pkg/events"
)

const (
	// While ClickHouse takes one batch, the next is read, and a third is gathered.
	traceBatches = 3
	insertTime   = time.Minute
)

// Each insert has a fixed cost of some tens of milliseconds, and leaves parts to merge.
var traceBatch = bus.Batch{Bytes: 48 << 20, Time: 3 * time.Second, Enough: 100, Patience: time.Second}

// trace returns, and so acks, only once ClickHouse has the batch. During an outage the slots fill, and pulling stops.
func (p *Pool) trace(msg *message.Message) ([]*message.Message, error) {
	ctx, parts := msg.Context(), bus.DeliveryOf(msg).Parts
	batch := make([]*events.Envelope, 0, len(parts))
	for _, d := range parts {
		env, err := p.readTrace(ctx, d)
		// An erasure also shows as a payload that is gone.
		switch cut, failure := p.bus.Erased(ctx, originOf(d)); {
		case failure != nil:
			return nil, failure
		case cut != nil:
		case err != nil:
			slog.Error("a record was not traced, and will be tried again", "sequence", d.Sequence, "error", err)
			d.Refuse()
		case env != nil:
			batch = append(batch, env)
		}
	}
	return nil, p.tracer.send(ctx, batch)
}

// readTrace returns nil for a record that is not traced.
func (p *Pool) readTrace(ctx context.Context, d *bus.Delivery) (_ *events.Envelope, err error) {
	defer func() {
		if problem := recover(); problem != nil {
			err = fmt.Errorf("panic: %v", problem) // the router's Recoverer would give back the whole batch, for ever
		}
	}()
	if mailbox.KindOf(&d.Record) == events.KindCheckpoint {
		return nil, nil
	}
	env, err := p.mailboxes.ReadBrief(ctx, &d.Record)
	if err == nil {
		err = p.mailboxes.FillPrefixes(ctx, env)
	}
	if err != nil || env.Resent {
		return nil, dropUnreadable(d, err)
	}
	// The estimate needs the whole agent counted, which is why it is not made on the reply path.
	if agent, _ := p.agent(ctx, &events.Envelope{Release: env.Release}); agent != nil && env.Session != nil {
		env.Unabridged = assemble.Unabridged(agent, env)
	}
	return env, nil
}

// Flush returns once ClickHouse has every turn that was committed before the call.
func Flush(ctx context.Context, b *bus.Bus) error { return b.CatchUp(ctx, TraceQueue) }

// tracer is the way to ClickHouse.
type tracer struct {
	config *config.Config
	bus    *bus.Bus
	// hurried is closed at shutdown, when a batch that fails is given back.
	hurried chan struct{}
	stop    context.CancelFunc
	// failing spares the log a line for each try.
	failing atomic.Bool

	mu    sync.Mutex
	store *warehouse.Warehouse
}

func newTracer(c *config.Config, b *bus.Bus) *tracer {
	ctx, stop := context.WithCancel(context.Background())
	t := &tracer{config: c, bus: b, hurried: make(chan struct{}), stop: stop}
	// The tables are made at once, so that queries work before the first turn.
	go func() { _ = t.send(ctx, nil) }()
	go t.tally(ctx)
	return t
}

func (t *tracer) hurry() { close(t.hurried) }

func (t *tracer) close() {
	t.stop()
	t.disconnect(nil)
}

// send tries until the batch is stored, or the process is stopping.
func (t *tracer) send(ctx context.Context, batch []*events.Envelope) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: 200 * time.Millisecond, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: 5 * time.Second}
	pending := &insertion{batch: batch, late: map[warehouse.Erasure]bool{}}
	for ctx.Err() == nil {
		err := t.insert(ctx, pending)
		if err == nil {
			if t.failing.Swap(false) {
				slog.Info("ClickHouse is taking traces again")
			}
			return nil
		}
		if ctx.Err() == nil && !t.failing.Swap(true) {
			slog.Warn("traces wait in their stream", "error", err)
		}
		hurried := t.hurried
		if len(pending.late) > 0 {
			hurried = nil // no redelivery would take those rows out
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-hurried:
			return errors.Join(context.Canceled, err)
		case <-ctx.Done():
		}
	}
	if len(pending.late) > 0 {
		slog.Warn("late traces of a forgotten user were not removed; run \"skillbus forget\" again")
	}
	return ctx.Err()
}

func (t *tracer) insert(ctx context.Context, pending *insertion) error {
	ctx, cancel := context.WithTimeout(ctx, insertTime)
	defer cancel()
	store, err := t.connect(ctx)
	if err != nil {
		return err
	}
	if err = t.insertUnforgotten(ctx, store, pending); err != nil {
		t.disconnect(store)
	}
	return err
}

func (t *tracer) connect(ctx context.Context) (*warehouse.Warehouse, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.store != nil {
		return t.store, nil
	}
	// A local server's engine has a new address each time that it starts.
	dsn, err := t.config.WarehouseDSN()
	if err != nil {
		return nil, err
	}
	store, err := warehouse.Open(warehouse.Options{DSN: dsn, Retention: t.bus.Retention(), Unmasked: t.config.UnmaskedTraces})
	if err != nil {
		return nil, err
	}
	if err := store.Migrate(ctx); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	t.store = store
	return store, nil
}

// disconnect closes a store, unless another batch has replaced it. Nil stands for any.
func (t *tracer) disconnect(store *warehouse.Warehouse) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.store != nil && (store == nil || store == t.store) {
		_ = t.store.Close() // an insert that it cuts short is made again
		t.store = nil
	}
}
