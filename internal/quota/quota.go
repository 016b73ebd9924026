// Package quota holds an agent to its caps on the model, across all workers. An agent with none costs nothing here.
package quota

import (
	"context"
	"log/slog"
	"time"

	"skillbus/internal/bus"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// Spending is what an agent's model calls have cost on one day.
type Spending struct {
	Format int     `json:"format"`
	Cost   float64 `json:"cost"`
}

// Keeper is a model.Gate.
type Keeper struct {
	bus      *bus.Bus
	ackWait  time.Duration
	spending *bus.Merger[Spending]
}

// New makes a Keeper. The places of a process that dies are free again after ackWait.
func New(b *bus.Bus, ackWait time.Duration) *Keeper {
	return &Keeper{b, ackWait, bus.NewMerger[Spending](b, bus.Spending)}
}

// Enter implements model.Gate.
func (k *Keeper) Enter(ctx context.Context, agent *skill.Agent, models ...string) (leave func(cost float64), err error) {
	if !agent.Caps.Any() {
		return func(float64) {}, nil
	}
	// Spending is checked on both sides of the wait: the first spares it, and the second sees what was spent during it.
	if err := k.checkSpending(ctx, agent, models); err != nil {
		return nil, err
	}
	release := func() {}
	if size := agent.Caps.ModelConcurrency; size > 0 {
		places, _ := skill.Derive(agent, k, func() (*bus.Semaphore, error) { return k.bus.NewSemaphore(agent.Name, size, k.ackWait), nil }) // it cannot fail
		if release, err = places.Acquire(ctx); err != nil {
			return nil, err
		}
		if err := k.checkSpending(ctx, agent, models); err != nil {
			release()
			return nil, err
		}
	}
	return func(cost float64) {
		defer release()
		if agent.Caps.DailySpend > 0 && cost > 0 {
			k.spend(context.WithoutCancel(ctx), agent, cost)
		}
	}, nil
}

func today(agent *skill.Agent) string {
	return agent.Name + "." + time.Now().In(agent.Location).Format(time.DateOnly)
}

func (k *Keeper) checkSpending(ctx context.Context, agent *skill.Agent, models []string) error {
	limit := agent.Caps.DailySpend
	if limit == 0 {
		return nil
	}
	for _, name := range models {
		if agent.Prices[name] == nil {
			return events.Errorf(events.CodeSpendingCap, "the agent has a cap on spending, and the model %q has no price; add it under prices in agent.yaml", name)
		}
	}
	spent, _, err := k.spending.Get(ctx, today(agent))
	if err == nil && spent.Cost >= limit {
		return events.Errorf(events.CodeSpendingCap, "the agent has spent %.6g today, and caps.daily_spend is %.6g", spent.Cost, limit)
	}
	return err
}

func (k *Keeper) spend(ctx context.Context, agent *skill.Agent, cost float64) {
	_, err := k.spending.Update(ctx, today(agent), func(s *Spending) bool {
		s.Format, s.Cost = events.Format, s.Cost+cost
		return true
	})
	if err != nil {
		slog.Warn("a model call's cost was not counted towards the cap", "agent", agent.Name, "cost", cost, "error", err)
	}
}
