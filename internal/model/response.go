package model

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"
	"github.com/tmaxmax/go-sse"

	"skillbus/internal/schema"
	"skillbus/pkg/events"
)

// Bounds on what is kept of one answer, so that a model that floods cannot fill the streams.
const (
	maxAnswerBytes = 256 << 10
	maxAnswerCalls = 128
)

var errFlood = fmt.Errorf("the answer is over the limit of %d KiB, or of %d tool calls", maxAnswerBytes>>10, maxAnswerCalls)

// answer gathers a response from one message, or from the deltas of a stream, which have the same shape.
type answer struct {
	Response
	text     strings.Builder
	calls    []*partialCall
	opaque   opaque
	size     int
	finished bool
}

type partialCall struct {
	index     int64
	id, name  string
	arguments strings.Builder
	opaque    opaque
}

// opaque gathers a provider's own fields. Text comes in pieces, lists come in items, and anything else comes whole.
type opaque struct {
	texts  map[string]*strings.Builder
	fields events.Opaque
}

func (o *opaque) add(name string, value gjson.Result) {
	if o.fields == nil {
		o.texts, o.fields = map[string]*strings.Builder{}, events.Opaque{}
	}
	switch {
	case value.Type == gjson.String:
		if o.texts[name] == nil {
			o.texts[name] = &strings.Builder{}
		}
		o.texts[name].WriteString(value.Str)
	case value.IsArray() && o.fields[name] != nil:
		for _, item := range value.Array() {
			o.fields[name], _ = sjson.SetRawBytes(o.fields[name], "-1", []byte(item.Raw)) // the path is always valid
		}
	case value.Type != gjson.Null:
		o.fields[name] = json.RawMessage(value.Raw)
	}
}

// sizeOfNew counts a name once, though a stream repeats it with each piece.
func (o *opaque) sizeOfNew(name string) int {
	if o.texts[name] != nil || o.fields[name] != nil {
		return 0
	}
	return len(name)
}

func (o *opaque) result() events.Opaque {
	for name, text := range o.texts {
		o.fields[name], _ = json.Marshal(text.String()) // a string always encodes
	}
	return o.fields
}

func readWhole(body io.Reader) (Response, error) {
	data, err := io.ReadAll(body)
	if err != nil {
		return Response{}, broken(err)
	}
	var a answer
	if err := a.add(string(data), "message", nil); err != nil {
		return Response{}, err
	}
	if !gjson.GetBytes(data, "choices.0.message").IsObject() {
		return Response{}, fmt.Errorf("%w: its answer has no message", errDown)
	}
	return a.result(), nil
}

func readStream(body io.Reader, stream Stream) (Response, error) {
	var a answer
	// The last event may lack its blank line.
	for event, err := range sse.Read(io.MultiReader(body, strings.NewReader("\n\n")), &sse.ReadConfig{MaxEventSize: 2 * maxAnswerBytes}) {
		if err != nil {
			return Response{}, broken(err)
		}
		if event.Data == "[DONE]" {
			a.finished = true
			break
		}
		if event.Data == "" {
			continue
		}
		if err := a.add(event.Data, "delta", stream); err != nil {
			return Response{}, err
		}
	}
	if !a.finished {
		return Response{}, fmt.Errorf("%w: the stream ended before the answer did", errDown)
	}
	return a.result(), nil
}

func broken(err error) error {
	if tooLarge := (*http.MaxBytesError)(nil); errors.As(err, &tooLarge) {
		return errFlood
	}
	return fmt.Errorf("%w: %w", errDown, err)
}

func (a *answer) add(data, part string, stream Stream) error {
	if schema.TooDeep(data) {
		return schema.ErrTooDeep
	} else if !gjson.Valid(data) {
		return fmt.Errorf("%w: its answer is not JSON: %.80q", errDown, data)
	}
	for key, value := range gjson.Parse(strings.ToValidUTF8(data, "\uFFFD")).ForEach {
		switch {
		case value.Type == gjson.Null:
		case key.Str == "error":
			return refusal(http.StatusOK, []byte(data))
		case key.Str == "usage":
			a.Usage = events.Usage{
				PromptTokens:     int(value.Get("prompt_tokens").Uint()),
				CompletionTokens: int(value.Get("completion_tokens").Uint()),
				CachedTokens:     int(value.Get("prompt_tokens_details.cached_tokens").Uint()),
			}
		case key.Str == "choices":
			a.addMessage(value.Get("0."+part), stream)
			if reason := value.Get("0.finish_reason").Str; reason != "" {
				a.finished, a.Cut = true, reason == "length"
			}
		}
	}
	if a.floods() {
		return errFlood
	}
	return nil
}

func (a *answer) floods() bool { return a.size > maxAnswerBytes || len(a.calls) > maxAnswerCalls }

func (a *answer) addMessage(message gjson.Result, stream Stream) {
	for key, value := range message.ForEach {
		switch key.Str {
		case "content", "refusal":
			parts := []string{value.Str}
			for _, part := range value.Get("#.text").Array() {
				parts = append(parts, part.Str)
			}
			text := strings.Join(parts, "")
			if a.size += len(text); a.floods() {
				return
			}
			a.text.WriteString(text)
			if stream != nil && text != "" {
				stream.Write(text)
			}
		case "tool_calls":
			for _, call := range value.Array() {
				if a.addCall(call); a.floods() {
					return
				}
			}
		case "role", "annotations", "audio", "function_call", "index":
		default:
			if value.Type == gjson.Null {
				continue
			} else if a.size += len(value.Raw) + a.opaque.sizeOfNew(key.Str); a.floods() {
				return
			}
			a.opaque.add(key.Str, value)
		}
	}
}

func (a *answer) addCall(piece gjson.Result) {
	id, name, arguments := piece.Get("id").String(), piece.Get("function.name").Str, piece.Get("function.arguments")
	call := a.callFor(piece.Get("index").Int(), id, name, arguments.String())
	call.arguments.WriteString(arguments.String())
	a.size += len(arguments.Raw) + len(name)
	for key, value := range piece.ForEach {
		if !slices.Contains([]string{"id", "index", "type", "function"}, key.Str) {
			if a.size += len(value.Raw) + call.opaque.sizeOfNew(key.Str); a.floods() {
				return
			}
			call.opaque.add(key.Str, value)
		}
	}
}

// callFor finds the call that a piece continues. Some servers number every call 0, so a new id starts a new call, and
// so does a name that comes with more arguments after a finished one's.
func (a *answer) callFor(index int64, id, name, arguments string) *partialCall {
	for _, call := range slices.Backward(a.calls) {
		if call.index != index || id != "" && call.id != "" && id != call.id {
			continue
		}
		if name != "" && call.name != "" && (name != call.name || arguments != "" && gjson.Valid(call.arguments.String())) {
			break
		}
		if call.name == "" {
			call.name = name
		}
		return call
	}
	a.size += len(id)
	a.calls = append(a.calls, &partialCall{index: index, id: id, name: name})
	return a.calls[len(a.calls)-1]
}

// result trusts the calls over the finish reason, and gives each an id of its own.
func (a *answer) result() Response {
	a.Message = events.Message{Role: events.RoleAssistant, Content: a.text.String(), Opaque: a.opaque.result()}
	used := map[string]bool{"": true}
	for _, call := range a.calls {
		if used[call.id] {
			call.id = "call_" + rand.Text()
		}
		used[call.id] = true
		a.Message.ToolCalls = append(a.Message.ToolCalls, events.ToolCall{
			ID: call.id, Name: call.name, Arguments: strings.TrimSpace(call.arguments.String()), Opaque: call.opaque.result(),
		})
	}
	return a.Response
}
