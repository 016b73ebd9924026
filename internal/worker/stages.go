package worker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/ThreeDotsLabs/watermill/message"

	"skillbus/internal/assemble"
	"skillbus/internal/bus"
	"skillbus/internal/execute"
	"skillbus/internal/mailbox"
	"skillbus/internal/release"
	"skillbus/internal/route"
	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/pkg/events"
)

// How often an executor looks whether another has stored a call's result.
const pollInterval = 100 * time.Millisecond

// routeInput takes an input from its client. If it routes a turn, the input stays unacked, as its user's guard.
func (p *Pool) routeInput(msg *message.Message) ([]*message.Message, error) {
	ctx, d, start := msg.Context(), bus.DeliveryOf(msg), time.Now()
	name, valid := mailbox.Of(d.Subject)
	if !valid {
		slog.Warn("a turn was dropped, as its subject has a wildcard and names nobody to reply to", "sequence", d.Sequence)
		return nil, nil
	}
	guard := mailbox.Guard{Mailbox: name, Epoch: d.Epoch, AckSubject: d.AckSubject, Input: d.Sequence}
	if isFirstTry(ctx, d) {
		guard.First = d
	}
	env, err := p.mailboxes.Open(ctx, guard, false)
	if errors.Is(err, mailbox.ErrUnseen) {
		d.Keep()
		return nil, nil
	} else if err != nil || env == nil {
		return nil, err
	}
	d.Keep()
	if d.Redelivered {
		if waiting, err := p.mailboxes.InFlight(ctx, env); err != nil || waiting {
			return nil, err
		}
	}
	return p.route(ctx, d, env, start)
}

// routeNext takes a guard from the executor, whose user has another input.
func (p *Pool) routeNext(msg *message.Message) ([]*message.Message, error) {
	ctx, d, start := msg.Context(), bus.DeliveryOf(msg), time.Now()
	var guard mailbox.Guard
	if err := p.bus.Unpack(ctx, &d.Record, &guard); err != nil {
		return nil, dropUnreadable(d, err)
	}
	d.Guard(guard.AckSubject)
	env, err := p.mailboxes.Open(ctx, guard, true)
	if errors.Is(err, mailbox.ErrUnseen) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	} else if env == nil {
		return nil, p.bus.Ack(guard.AckSubject)
	}
	return p.route(ctx, d, env, start)
}

func (p *Pool) route(ctx context.Context, d *bus.Delivery, env *events.Envelope, start time.Time) (_ []*message.Message, err error) {
	if err := p.countAttempt(ctx, d, env); err != nil {
		return nil, err
	}
	if !env.Settled() {
		if env.Release, err = p.releases.For(ctx, env); err != nil {
			return nil, err
		} else if env.Release == "" {
			env.Failure = events.Errorf(events.CodeUnknownAgent, "there is no agent named %q; publish it with \"skillbus publish\"", env.Agent)
		}
	}
	agent, err := p.agent(ctx, env)
	if err == nil {
		err = route.Run(ctx, p.executor.Models, agent, env)
	}
	if err != nil {
		return nil, err
	}
	env.Given.NoModel, env.Given.Vectors = !p.executor.Models.Available(), agent != nil && p.executor.Models.EmbeddingModel(agent) != ""
	env.Time("route", start)
	// A process that has every stage takes an ordinary turn through them itself. The input in its hands is the guard, so
	// a crash is repaired as any lost handover is. Other turns need STAGES, where two copies of one meet.
	if !p.whole || !env.Position.Sole || !p.executing.TryAcquire(1) {
		return p.mailboxes.Handover(ctx, "assemble", env)
	}
	defer p.executing.Release(1)
	if err := p.assemble(ctx, env, time.Now()); err != nil {
		return nil, err
	}
	return p.execute(ctx, env, time.Now())
}

func (p *Pool) assembleHanded(msg *message.Message) ([]*message.Message, error) {
	ctx, d, start := msg.Context(), bus.DeliveryOf(msg), time.Now()
	env, err := p.receive(ctx, d)
	if err != nil {
		return nil, dropUnreadable(d, err)
	}
	if err := p.assemble(ctx, env, start); err != nil {
		return nil, err
	}
	return p.mailboxes.Handover(ctx, "execute", env)
}

func (p *Pool) assemble(ctx context.Context, env *events.Envelope, start time.Time) error {
	agent, err := p.agent(ctx, env)
	if err == nil {
		err = assemble.Run(ctx, p.executor.Services, agent, env)
	}
	if err != nil && !errors.As(err, &env.Failure) {
		return err
	}
	env.Time("assemble", start)
	return nil
}

func (p *Pool) executeHanded(msg *message.Message) ([]*message.Message, error) {
	ctx, d := msg.Context(), bus.DeliveryOf(msg)
	env, err := p.receive(ctx, d)
	if err != nil {
		return nil, dropUnreadable(d, err)
	}
	if err := p.executing.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer p.executing.Release(1)
	return p.execute(ctx, env, time.Now())
}

func (p *Pool) execute(ctx context.Context, env *events.Envelope, start time.Time) ([]*message.Message, error) {
	claim, err := p.commit(ctx, env, start)
	if err != nil {
		return nil, err
	}
	guard, err := claim.Release(ctx)
	if err != nil || guard == nil {
		return nil, err
	}
	return p.bus.Handover(ctx, mailbox.StageSubject("route", guard.Mailbox, guard.Input), guard)
}

// commit returns once the turn has its outcome, from this executor or another.
func (p *Pool) commit(ctx context.Context, handed *events.Envelope, start time.Time) (*mailbox.Claim, error) {
	for {
		// A run sets the fields of its copy. If it meets a conflict, the next claim finds what was written instead.
		env := *handed
		handed.Position.Sole = false
		claim, err := p.mailboxes.Claim(ctx, &env)
		if err != nil || claim.Env == nil {
			return claim, err
		}
		if wait := task.Patience(claim.Env); wait > 0 {
			select {
			case <-time.After(min(wait, pollInterval)):
				continue
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		if err := p.run(ctx, claim, start, claim.Env != &env || handed.Position.Repair); !errors.Is(err, bus.ErrConflict) {
			return claim, err
		}
	}
}

func (p *Pool) run(ctx context.Context, claim *mailbox.Claim, start time.Time, again bool) error {
	env := claim.Env
	agent, err := p.agent(ctx, env)
	if err != nil {
		return err
	}
	deltas := p.mailboxes.Deltas(env)
	if again && env.Turn.Stream {
		deltas(events.Delta{ID: env.Turn.ID, Session: env.Turn.Session, Reset: true})
	}
	running, stop := p.untilForgotten(ctx, env)
	defer stop()
	if err := p.executor.Run(running, execute.Job{Agent: agent, Env: env, Log: claim, Deltas: deltas}); err != nil {
		return err
	}
	env.Time("execute", start)
	return claim.Commit(ctx)
}

// receive reads a handover, and looks after its guard.
func (p *Pool) receive(ctx context.Context, d *bus.Delivery) (*events.Envelope, error) {
	env, err := p.mailboxes.Read(ctx, &d.Record)
	if err != nil {
		return nil, err
	}
	d.Guard(env.Position.Guard)
	return env, p.countAttempt(ctx, d, env)
}

// agent loads an envelope's release. It is nil for a turn that has none, or must not run it.
func (p *Pool) agent(ctx context.Context, env *events.Envelope) (*skill.Agent, error) {
	if env.Release == "" || env.Failure != nil && env.Failure.Code == events.CodeCrashed {
		return nil, nil
	}
	agent, err := p.releases.Load(ctx, env.Release)
	if errors.Is(err, release.ErrInvalid) {
		env.Failure = events.Errorf(events.CodeSkillFailed, "%v", err)
		return nil, nil
	}
	return agent, err
}

// dropUnreadable acks a message that will never be readable. If it was a handover, its guard makes another.
func dropUnreadable(d *bus.Delivery, err error) error {
	if !errors.Is(err, bus.ErrUnreadable) {
		return err
	}
	slog.Error("a message was dropped", "stream", d.Stream, "sequence", d.Sequence, "error", err)
	return nil
}
