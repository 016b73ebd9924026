package model

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"

	"skillbus/pkg/events"
)

// systemMessages keeps each prefix's message encoded, as it is most of every request.
var systemMessages, _ = lru.New[string, []byte](1024) // fails only for a size below 1

// body builds a request's JSON from parts that are already encoded, and parts that are not.
type body struct {
	bytes.Buffer
	encoder *json.Encoder
	err     error
}

func newBody() *body {
	b := &body{}
	b.encoder = json.NewEncoder(b)
	b.encoder.SetEscapeHTML(false)
	return b
}

func (b *body) add(raw string, value any) {
	b.WriteString(raw)
	if err := b.encoder.Encode(value); err != nil {
		b.err = err
		return
	}
	b.Truncate(b.Len() - 1) // the encoder's newline
}

func (b *body) addOpaque(fields events.Opaque) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		b.add(",", name)
		b.add(":", fields[name])
	}
}

func (b *body) addMessage(message *events.Message) {
	b.add(`{"role":`, message.Role)
	if message.Content == "" && message.ToolCalls != nil {
		b.WriteString(`,"content":null`)
	} else {
		b.add(`,"content":`, message.Content)
	}
	if message.ToolCallID != "" {
		b.add(`,"tool_call_id":`, message.ToolCallID)
	}
	opening := `,"tool_calls":[`
	for _, call := range message.ToolCalls {
		b.add(opening+`{"type":"function","id":`, call.ID)
		b.add(`,"function":{"name":`, call.Name)
		// Servers parse the arguments of earlier calls, and refuse the request over their own model's broken JSON.
		if json.Valid([]byte(call.Arguments)) && call.Arguments[0] == '{' {
			b.add(`,"arguments":`, call.Arguments)
		} else {
			b.WriteString(`,"arguments":"{}"`)
		}
		b.WriteByte('}')
		b.addOpaque(call.Opaque)
		b.WriteByte('}')
		opening = ","
	}
	if len(message.ToolCalls) > 0 {
		b.WriteByte(']')
	}
	b.addOpaque(message.Opaque)
	b.WriteByte('}')
}

func encodeRequest(name string, request *Request) ([]byte, error) {
	b := newBody()
	b.add(`{"model":`, name)
	if options := request.Agent.Models.Options.JSON; len(options) > len("{}") && request.Purpose == events.PurposeExecute {
		b.WriteByte(',')
		b.Write(options[1 : len(options)-1])
	}
	if request.Stream != nil {
		b.WriteString(`,"stream":true,"stream_options":{"include_usage":true}`)
	}
	if request.Schema != nil {
		b.add(`,"response_format":{"type":"json_schema","json_schema":{"strict":true,"name":`, request.Purpose)
		b.add(`,"schema":`, request.Schema)
		b.WriteString("}}")
	}
	prefix := request.Prefix
	system := systemMessage(prefix)
	size := len(system) + len(prefix.Tools)
	for i := range request.Messages {
		size += 96 + len(request.Messages[i].Content)*9/8 // a guess at its framing and escapes
	}
	b.Grow(size)
	if len(prefix.Tools) > 0 {
		b.WriteString(`,"tools":`)
		b.Write(prefix.Tools)
	}
	b.WriteString(`,"messages":[`)
	b.Write(system)
	for i := range request.Messages {
		b.WriteByte(',')
		b.addMessage(&request.Messages[i])
	}
	b.WriteString("]}")
	return b.Bytes(), b.err
}

func systemMessage(prefix *events.Prefix) []byte {
	encoded, ok := systemMessages.Get(prefix.ID)
	if !ok {
		b := newBody()
		b.addMessage(&events.Message{Role: events.RoleSystem, Content: prefix.Instructions})
		encoded = b.Bytes()
		systemMessages.Add(prefix.ID, encoded)
	}
	return encoded
}
