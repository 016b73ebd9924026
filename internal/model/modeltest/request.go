package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// Request is a request as the provider gets it.
type Request struct {
	Model    string    `json:"model"`
	Stream   bool      `json:"stream"`
	Messages []Message `json:"messages"`
	Tools    []struct {
		Function struct {
			Name        string          `json:"name"`
			Description string          `json:"description"`
			Parameters  json.RawMessage `json:"parameters"`
		} `json:"function"`
	} `json:"tools"`
	ResponseFormat struct {
		JSONSchema struct {
			// Name is the purpose of a call that asks for JSON.
			Name   string          `json:"name"`
			Schema json.RawMessage `json:"schema"`
		} `json:"json_schema"`
	} `json:"response_format"`

	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`
}

// Message is one message of a request.
type Message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
}

// ToolCall is a call in an assistant's message.
type ToolCall struct {
	Index    int      `json:"index"`
	ID       string   `json:"id"`
	Type     string   `json:"type"`
	Function Function `json:"function"`
}

// Function is what a ToolCall calls.
type Function struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// Purpose is "execute" for a request that offers tools, the schema's name for one that asks for JSON, or else "summary".
func (r *Request) Purpose() string {
	if len(r.Tools) > 0 {
		return "execute"
	} else if name := r.ResponseFormat.JSONSchema.Name; name != "" {
		return name
	}
	return "summary"
}

func (r *Request) lastUser() int {
	for i, message := range slices.Backward(r.Messages) {
		if message.Role == "user" {
			return i
		}
	}
	return 0
}

// Said returns the last user message.
func (r *Request) Said() string { return r.Messages[r.lastUser()].Content }

// Results returns the tool results that follow the last user message.
func (r *Request) Results() (results []string) {
	for _, message := range r.Messages[r.lastUser():] {
		if message.Role == "tool" {
			results = append(results, message.Content)
		}
	}
	return results
}

// Step counts the model's responses since the last user message.
func (r *Request) Step() (responses int) {
	for _, message := range r.Messages[r.lastUser():] {
		if message.Role == "assistant" {
			responses++
		}
	}
	return responses
}

// ToolNames lists the tools on offer.
func (r *Request) ToolNames() (names []string) {
	for _, tool := range r.Tools {
		names = append(names, tool.Function.Name)
	}
	return names
}

// Text joins all that the messages show.
func (r *Request) Text() string {
	var text strings.Builder
	for _, message := range r.Messages {
		text.WriteString(message.Content + "\n")
		for _, call := range message.ToolCalls {
			text.WriteString(call.Function.Name + " " + call.Function.Arguments + "\n")
		}
	}
	return text.String()
}

func (r *Request) check() error {
	if r.Model == "" || len(r.Messages) == 0 {
		return errors.New("a request needs a model and messages")
	}
	var open []string
	for i, message := range r.Messages {
		answered := slices.Index(open, message.ToolCallID)
		switch {
		case message.Role == "tool" && answered < 0:
			return fmt.Errorf("messages[%d] answers no open tool call", i)
		case message.Role == "tool":
			open = slices.Delete(open, answered, answered+1)
		case len(open) > 0:
			return fmt.Errorf("messages[%d] comes before the result of %s", i, open[0])
		case message.Role != "user" && message.Role != "assistant" && (message.Role != "system" || i > 0):
			return fmt.Errorf("messages[%d] cannot have the role %q", i, message.Role)
		case message.Content == "" && len(message.ToolCalls) == 0:
			return fmt.Errorf("messages[%d] is empty", i)
		}
		for _, call := range message.ToolCalls {
			if call.ID == "" || slices.Contains(open, call.ID) || !json.Valid([]byte(call.Function.Arguments)) {
				return fmt.Errorf("messages[%d] has a call with no id of its own, or with broken arguments", i)
			}
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 || r.Messages[len(r.Messages)-1].Role == "assistant" {
		return errors.New("the messages must end with the user's, or with the result of every call")
	}
	return nil
}
