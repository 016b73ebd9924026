package worker

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/ThreeDotsLabs/watermill/message"

	"skillbus/internal/bus"
	"skillbus/internal/warehouse"
	"skillbus/pkg/events"
)

// fence is the middleware that drops the work of a forgotten user, before a handler or at its next write.
func (p *Pool) fence(handle message.HandlerFunc) message.HandlerFunc {
	return func(msg *message.Message) (out []*message.Message, err error) {
		d := bus.DeliveryOf(msg)
		if d.Parts != nil {
			return handle(msg) // it has many users, and looks at each
		}
		origin := originOf(d)
		msg.SetContext(bus.Fence(msg.Context(), origin))
		if err = p.bus.CheckFence(msg.Context()); err == nil {
			if out, err = handle(msg); err == nil {
				return out, nil
			}
		}
		// An erasure also shows as a payload that is gone, or a call that was cut short.
		if errors.Is(p.bus.CheckFence(msg.Context()), bus.ErrForgotten) {
			p.dropMemory(bus.MailboxKey(origin.Mailbox))
			return nil, nil
		}
		return nil, err
	}
}

func originOf(d *bus.Delivery) bus.Origin {
	kind, rest, _ := strings.Cut(d.Subject, ".")
	if kind == "hook" {
		return bus.Origin{Mailbox: rest[:strings.LastIndexByte(rest, '.')], Epoch: d.Epoch, Stream: bus.Hooks, Sequence: d.Sequence}
	}
	step, rest, _ := strings.Cut(rest, ".")
	origin := bus.Origin{Mailbox: rest, Epoch: d.Epoch, Stream: bus.Input, Sequence: d.Sequence}
	if last := strings.LastIndexByte(rest, '.'); step == "done" || step == "aside" {
		origin.Stream = bus.Turns
	} else if kind == "turn" && last > 0 {
		origin.Mailbox = rest[:last]
		origin.Sequence, _ = strconv.ParseUint(rest[last+1:], 10, 64) // StageSubject wrote it
	}
	return origin
}

// untilForgotten ends a turn's calls to models and tools when its user is erased.
func (p *Pool) untilForgotten(ctx context.Context, env *events.Envelope) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	turn := &runningTurn{bus.OriginOf(&env.Position), cancel}
	p.running.Store(turn, nil)
	return ctx, func() {
		p.running.Delete(turn)
		cancel()
	}
}

type runningTurn struct {
	origin bus.Origin
	cancel context.CancelFunc
}

// watchErasures removes from this process's memory each user who is erased, until ctx ends.
func (p *Pool) watchErasures(ctx context.Context) {
	p.bus.WatchErasures(ctx, func(key string) {
		p.dropMemory(key)
		for entry := range p.running.Range {
			if turn, _ := entry.(*runningTurn); bus.MailboxKey(turn.origin.Mailbox) == key {
				if cut, _ := p.bus.Erased(ctx, turn.origin); cut != nil { // it fails only at shutdown
					turn.cancel()
				}
			}
		}
	})
}

func (p *Pool) dropMemory(key string) {
	p.mailboxes.Forget(key)
	p.tools.Forget(func(agent, user string) bool { return bus.UserKey(agent, user) == key })
}

// insertion is a batch on its way to ClickHouse, over any number of tries.
type insertion struct {
	batch []*events.Envelope
	// begun says that some of its rows may be stored, even by an insert that failed.
	begun bool
	// late holds the users who have been erased since then.
	late map[warehouse.Erasure]bool
}

// insertUnforgotten leaves forgotten users out of a batch, and takes out again those who were erased during its insert.
func (t *tracer) insertUnforgotten(ctx context.Context, store *warehouse.Warehouse, pending *insertion) error {
	if err := t.sift(ctx, pending); err != nil {
		return err
	}
	pending.begun = true
	err := store.Insert(ctx, pending.batch)
	if err := t.sift(ctx, pending); err != nil {
		return err
	}
	for erasure := range pending.late {
		if _, err := store.Forget(ctx, erasure); err != nil {
			return err
		}
		delete(pending.late, erasure)
	}
	return err
}

func (t *tracer) sift(ctx context.Context, pending *insertion) (err error) {
	pending.batch = slices.DeleteFunc(pending.batch, func(env *events.Envelope) bool {
		var cut *bus.Cut
		if err == nil {
			cut, err = t.bus.Erased(ctx, bus.OriginOf(&env.Position))
		}
		if cut != nil && pending.begun {
			pending.late[warehouse.Erasure{Agent: env.Agent, User: env.User, Epoch: cut.Epoch, Input: cut.Through[bus.Input]}] = true
		}
		return cut != nil
	})
	return err
}
