// Package modeltest is an OpenAI-compatible server for tests and benchmarks. Like a real provider, it refuses a
// malformed message list. No product code may import it.
package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync/atomic"
)

// Answer is what the model says.
type Answer struct {
	Text  string
	Calls []Call
	// Raw, if set, writes the HTTP response instead, for faults and for providers' oddities.
	Raw http.HandlerFunc
}

// Call asks for a tool.
type Call struct{ Name, Arguments string }

// Say answers with text.
func Say(text string) Answer { return Answer{Text: text} }

// Use answers with one tool call.
func Use(name, arguments string) Answer { return Answer{Calls: []Call{{name, arguments}}} }

// Fail answers with an HTTP error.
func Fail(status int, message string) Answer {
	return Answer{Raw: func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		fmt.Fprintf(w, `{"error":{"message":%s}}`, quote(message))
	}}
}

// Model decides each answer. It is called from many goroutines.
type Model func(*Request) Answer

var callIDs atomic.Int64

// ServeHTTP serves /chat/completions, whole or streamed. It reports a quarter of the request's bytes as its tokens.
func (m Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	request := &Request{Header: r.Header}
	var err error
	if request.Body, err = io.ReadAll(r.Body); err == nil {
		err = json.Unmarshal(request.Body, request)
	}
	if err == nil {
		err = request.check()
	}
	if err != nil {
		Fail(http.StatusBadRequest, err.Error()).Raw(w, r)
		return
	}
	answer := m(request)
	if answer.Raw != nil {
		answer.Raw(w, r)
		return
	}
	message := Message{Role: "assistant", Content: answer.Text}
	for i, call := range answer.Calls {
		message.ToolCalls = append(message.ToolCalls, ToolCall{i, fmt.Sprintf("call_%d", callIDs.Add(1)), "function", Function(call)})
	}
	usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d}`, len(request.Body)/4, len(answer.Text)/4+1)
	if !request.Stream {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"choices":[{"message":%s,"finish_reason":"stop"}],%s}`, quote(message), usage)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for piece := range slices.Chunk([]rune(answer.Text), 8) {
		fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%s}}]}\n\n", quote(string(piece)))
	}
	fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"tool_calls\":%s},\"finish_reason\":\"stop\"}],%s}\n\ndata: [DONE]\n\n", quote(message.ToolCalls), usage)
}

func quote(value any) []byte {
	encoded, _ := json.Marshal(value) // strings and messages always encode
	return encoded
}
