package worker

import (
	"context"
	"errors"
	"log/slog"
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

// A batch is sent when it is full, or this long after its first turn. A turn makes about three rows.
const (
	batchTurns = 2000
	batchTime  = time.Second
	insertTime = time.Minute
)

// trace returns, and so acks, only once ClickHouse has the turn. During an outage the slots fill, and pulling stops.
func (p *Pool) trace(msg *message.Message) ([]*message.Message, error) {
	ctx, d := msg.Context(), bus.DeliveryOf(msg)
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
	return nil, p.tracer.add(ctx, env)
}

// Flush returns once ClickHouse has every turn that was committed before the call.
func Flush(ctx context.Context, b *bus.Bus) error { return b.CatchUp(ctx, TraceQueue) }

// tracer gathers envelopes into batches.
type tracer struct {
	config  *config.Config
	bus     *bus.Bus
	entries chan entry
	// hurried is closed at shutdown: batches go at once, and one that fails is given back.
	hurried chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}
	store   *warehouse.Warehouse
	// late holds the users who were erased while their rows were being inserted.
	late map[warehouse.Erasure]bool
}

type entry struct {
	env    *events.Envelope
	stored chan error
}

func newTracer(c *config.Config, b *bus.Bus) *tracer {
	ctx, stop := context.WithCancel(context.Background())
	t := &tracer{config: c, bus: b, entries: make(chan entry, batchTurns), hurried: make(chan struct{}), stop: stop, stopped: make(chan struct{})}
	go t.run(ctx)
	go t.tally(ctx)
	return t
}

func (t *tracer) hurry() { close(t.hurried) }

func (t *tracer) close() {
	t.stop()
	<-t.stopped
}

func (t *tracer) add(ctx context.Context, env *events.Envelope) error {
	e := entry{env, make(chan error, 1)}
	for entries := t.entries; ; entries = nil {
		select {
		case entries <- e:
		case err := <-e.stored:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *tracer) run(ctx context.Context) {
	defer close(t.stopped)
	defer t.disconnect()
	_ = t.send(ctx, nil) // the tables are made at once, so that queries work before the first turn
	for ctx.Err() == nil {
		batch := t.gather(ctx)
		envelopes := make([]*events.Envelope, len(batch))
		for i, e := range batch {
			envelopes[i] = e.env
		}
		err := t.send(ctx, envelopes)
		for _, e := range batch {
			e.stored <- err
		}
	}
}

func (t *tracer) gather(ctx context.Context) (batch []entry) {
	var full <-chan time.Time
	var hurried <-chan struct{}
	for len(batch) < batchTurns {
		select {
		case e := <-t.entries:
			if batch = append(batch, e); len(batch) == 1 {
				full, hurried = time.After(batchTime), t.hurried
			}
		case <-hurried:
			full, hurried = time.After(batchTime/50), nil
		case <-full:
			return batch
		case <-ctx.Done():
			return batch
		}
	}
	return batch
}

// send tries until the batch is stored, or the process is stopping.
func (t *tracer) send(ctx context.Context, batch []*events.Envelope) error {
	pauses := backoff.ExponentialBackOff{InitialInterval: 200 * time.Millisecond, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: 5 * time.Second}
	for failures := 0; ctx.Err() == nil; failures++ {
		err := t.insert(ctx, batch)
		if err == nil {
			if failures > 0 {
				slog.Info("ClickHouse is taking traces again")
			}
			return nil
		}
		if t.disconnect(); failures == 0 && ctx.Err() == nil {
			slog.Warn("traces wait in their stream", "error", err)
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-t.hurried:
			return errors.Join(context.Canceled, err)
		}
	}
	return ctx.Err()
}

func (t *tracer) insert(ctx context.Context, batch []*events.Envelope) error {
	ctx, cancel := context.WithTimeout(ctx, insertTime)
	defer cancel()
	if t.store == nil {
		// A local server's engine has a new address each time that it starts.
		dsn, err := t.config.WarehouseDSN()
		if err != nil {
			return err
		}
		if t.store, err = warehouse.Open(warehouse.Options{DSN: dsn, Retention: t.bus.Retention(), Unmasked: t.config.UnmaskedTraces}); err != nil {
			return err
		}
		if err := t.store.Migrate(ctx); err != nil {
			return err
		}
	}
	return t.insertUnforgotten(ctx, batch)
}

func (t *tracer) disconnect() {
	if t.store != nil {
		_ = t.store.Close() // it holds nothing unsent
		t.store = nil
	}
}
