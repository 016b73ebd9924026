package model

import "context"

// StandIn answers in a server's place. The key is the call's key in the journal. It may be used by several goroutines.
type StandIn func(ctx context.Context, key string, request *Request) (Response, error)

// With returns a client whose Call and Structured ask the stand-in. Embeddings still come from the server, if there is
// one.
func (c *Client) With(standIn StandIn) *Client {
	copied := *c
	copied.standIn = standIn
	return &copied
}

func (c *Client) answer(ctx context.Context, key string, request *Request) (Response, error) {
	if c.standIn != nil {
		return c.standIn(ctx, key, request)
	}
	return c.Complete(ctx, request)
}
