package model

import (
	"context"
	"strings"
)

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

// RecordedError is the error of a recorded call, from its text. An overflow is still one.
type RecordedError string

func (e RecordedError) Error() string { return string(e) }

// Is implements errors.Is.
func (e RecordedError) Is(target error) bool {
	return target == ErrOverflow && strings.Contains(string(e), ErrOverflow.Error())
}
