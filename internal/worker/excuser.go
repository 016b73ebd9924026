package worker

import (
	"context"
	"log/slog"
	"time"

	"skillbus/internal/bus"
	"skillbus/internal/mailbox"
	"skillbus/internal/model"
	"skillbus/internal/skill"
)

// excuser is a model.Gate that takes the blame off a turn while it waits for a slow model. Such a turn is the least
// likely to kill its worker, and meets more restarts than any other.
type excuser struct {
	model.Gate
	mailboxes *mailbox.Mailboxes
	// patience is how long a call goes on before it is slow.
	patience time.Duration
}

// Enter implements model.Gate.
func (e excuser) Enter(ctx context.Context, agent *skill.Agent, models ...string) (func(cost float64), error) {
	a, _ := ctx.Value(attemptKey{}).(*attempt)
	if a == nil || a.repair == nil || !a.waiting.TryLock() {
		return e.Gate.Enter(ctx, agent, models...)
	}
	answered, resumed := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(resumed)
		defer a.waiting.Unlock()
		if err := e.excuse(ctx, a, answered); err != nil && ctx.Err() == nil {
			slog.Warn("a turn's count of attempts was not changed", "error", err)
		}
	}()
	resume := func() {
		close(answered)
		<-resumed
	}
	leave, err := e.Gate.Enter(ctx, agent, models...)
	if err != nil {
		resume()
		return nil, err
	}
	return func(cost float64) {
		leave(cost)
		resume()
	}, nil
}

func (e excuser) excuse(ctx context.Context, a *attempt, answered <-chan struct{}) error {
	select {
	case <-answered:
		return nil
	case <-time.After(e.patience):
	}
	if err := bus.Persist(ctx, func() error { return e.mailboxes.Excuse(ctx, a.repair) }); err != nil {
		return err
	}
	lane := a.leave()
	if <-answered; lane != nil {
		// The turn's own clock is running, so it goes on without a place if none comes soon.
		waiting, cancel := context.WithTimeout(ctx, e.patience)
		_ = a.enter(waiting, lane)
		cancel()
	}
	return bus.Persist(ctx, func() error { return e.mailboxes.Resume(ctx, a.repair) })
}
