package model

import (
	"context"

	"skillbus/internal/skill"
)

// Gate is passed on the way to a model and back.
type Gate interface {
	// Enter blocks until the agent may call one of the models, or says why it may not. The caller must leave, once.
	Enter(ctx context.Context, agent *skill.Agent, models ...string) (leave func(cost float64), err error)
}

// Behind returns a client whose Call and Structured pass a gate.
func (c *Client) Behind(gate Gate) *Client {
	copied := *c
	copied.gate = gate
	return &copied
}

func (c *Client) enter(ctx context.Context, request *Request) (leave func(cost float64), err error) {
	if c.gate == nil {
		return func(float64) {}, nil
	}
	name, fallback := c.modelsFor(request)
	return c.gate.Enter(ctx, request.Agent, name, fallback)
}
