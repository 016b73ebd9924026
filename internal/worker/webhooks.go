package worker

import (
	"github.com/ThreeDotsLabs/watermill/message"

	"skillbus/internal/bus"
	"skillbus/internal/release"
	"skillbus/internal/webhook"
)

// notify posts a notice to the agent's webhook as it is now, so that mending a wrong address lets the backlog through.
func (p *Pool) notify(msg *message.Message) ([]*message.Message, error) {
	ctx, d := msg.Context(), bus.DeliveryOf(msg)
	var notice webhook.Notice
	if err := p.bus.Unpack(ctx, &d.Record, &notice); err != nil {
		return nil, dropUnreadable(d, err)
	}
	stable, err := p.releases.Current(ctx, notice.Agent)
	if err != nil || stable == "" {
		return nil, err
	}
	agent, err := p.releases.Load(ctx, stable)
	// A canary may be the first release to name a webhook.
	if canary := release.CanaryOf(&notice); err == nil && agent.Webhook == nil && canary != "" {
		agent, err = p.releases.Load(ctx, canary)
	}
	if err != nil || agent.Webhook == nil {
		return nil, err
	}
	return nil, webhook.Post(ctx, agent.Webhook, p.config.Environment, &notice)
}
