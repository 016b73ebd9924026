package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"skillbus/internal/schema"
	"skillbus/internal/tokens"
	"skillbus/pkg/events"
)

var (
	thinking  = regexp.MustCompile(`(?s)\A\s*<think>.*?(</think>|\z)`)
	codeFence = regexp.MustCompile("(?s)\\A```(?:json)?\\s*(.*?)\\s*```\\z")
)

// Text returns an answer without the reasoning that some models put first.
func Text(message events.Message) string {
	return strings.TrimSpace(message.Content[len(thinking.FindString(message.Content)):])
}

// JSON returns an answer's JSON, if it has the given shape.
func JSON(message events.Message, shape *schema.Schema) (json.RawMessage, error) {
	text := codeFence.ReplaceAllString(Text(message), "$1")
	if schema.TooDeep(text) {
		return nil, schema.ErrTooDeep
	}
	value, err := schema.Decode([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("it is not JSON: %w", err)
	}
	return json.RawMessage(text), shape.Check(value)
}

// Call is Complete with a record of the call for the journal, which there is after an error too.
func (c *Client) Call(ctx context.Context, key string, request *Request) (call events.ModelCall, err error) {
	var response Response
	leave, err := c.enter(ctx, request)
	start := time.Now()
	if err == nil {
		defer func() { leave(request.Agent.Prices[call.Model].Of(call.Usage)) }()
		response, err = c.answer(ctx, key, request)
	}
	if err == nil && response.Cut && request.Purpose != events.PurposeExecute {
		err = errors.New("the answer was cut off")
	}
	call = events.ModelCall{
		Key: key, Purpose: request.Purpose, Model: response.Model, Prefix: request.Prefix, Messages: request.Messages,
		Response: response.Message, Usage: response.Usage, Start: start.UTC(), Duration: time.Since(start),
	}
	if err != nil {
		call.Error = err.Error()
		return call, err
	}
	if call.Usage.ModelCalls = 1; call.Usage.PromptTokens == 0 {
		// The server reported no usage, so it is counted here.
		call.Usage.PromptTokens = PromptTokens(request.Prefix, request.Messages)
		call.Usage.CompletionTokens = size(response.Message)
	}
	call.Cost, call.Second = request.Agent.Prices[call.Model].Of(call.Usage), response.Second
	return call, nil
}

// PromptTokens counts a request.
func PromptTokens(prefix *events.Prefix, messages []events.Message) int {
	return tokens.Count(prefix.Instructions) + tokens.Count(string(prefix.Tools)) + size(messages...)
}

func size(messages ...events.Message) (total int) {
	for _, message := range messages {
		total += tokens.PerMessage + tokens.Count(message.Content)
		for _, call := range message.ToolCalls {
			total += tokens.Count(call.Name + call.Arguments)
		}
	}
	return total
}

// shapes keeps the schemas of recent requests, since compiling one costs more than the rest of a turn.
var shapes, _ = lru.New[string, *schema.Schema](1024) // fails only for a size below 1

func compiled(document json.RawMessage) (shape *schema.Schema, err error) {
	shape, known := shapes.Get(string(document))
	if !known {
		if shape, err = schema.Compile(document); err == nil {
			shapes.Add(string(document), shape)
		}
	}
	return shape, err
}

// again ends the key of a structured call's second try.
const again = ".again"

// Reuse reads what Structured got before under a key, and reports whether there is such an answer.
func Reuse(recorded func(key string) (events.ModelCall, bool), key string, target any) bool {
	call, ok := recorded(key + again)
	if !ok {
		call, ok = recorded(key)
	}
	return ok && json.Unmarshal([]byte(codeFence.ReplaceAllString(Text(call.Response), "$1")), target) == nil
}

// Structured asks for JSON of the request's schema, and once more, with the reason, if the answer does not fit.
func (c *Client) Structured(ctx context.Context, key string, request Request, target any) (calls []events.ModelCall, err error) {
	shape, err := compiled(request.Schema)
	if err != nil {
		return nil, err
	}
	for _, suffix := range []string{"", again} {
		var call events.ModelCall
		call, err = c.Call(ctx, key+suffix, &request)
		if calls = append(calls, call); err != nil {
			return calls, err
		}
		var answer json.RawMessage
		if answer, err = JSON(call.Response, shape); err == nil {
			return calls, json.Unmarshal(answer, target)
		}
		request.Messages = slices.Concat(request.Messages, []events.Message{
			{Role: events.RoleAssistant, Content: tokens.Clip(call.Response.Content+" ", 200).Text},
			{Role: events.RoleUser, Content: fmt.Sprintf("That does not fit (%v). Answer again, with only JSON of this schema: %s", err, request.Schema)},
		})
	}
	return calls, err
}
