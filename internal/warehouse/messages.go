package warehouse

import (
	"encoding/json"

	"skillbus/internal/mask"
	"skillbus/pkg/events"
)

// masker masks text unless it is off.
type masker struct{ off bool }

func (m masker) text(text string) string {
	if m.off {
		return text
	}
	return mask.Text(text)
}

func (m masker) json(value []byte) string {
	if m.off {
		return string(value)
	}
	return mask.JSON(string(value))
}

// messageColumns hold messages. The text has a column of its own, so that it needs no encoding and SQL can search it.
type messageColumns struct {
	Roles  []string `ch:"message_roles"`
	Texts  []string `ch:"message_texts"`
	Extras []string `ch:"message_extras"`
}

// extra is the rest of a message, which few have. Its JSON decodes into an events.Message.
type extra struct {
	ToolCalls  []events.ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string            `json:"tool_call_id,omitempty"`
	Opaque     events.Opaque     `json:"opaque,omitempty"`
}

func newMessageColumns(messages []events.Message, hide masker) messageColumns {
	n := len(messages)
	all := make([]string, 3*n)
	c := messageColumns{all[:n], all[n : 2*n], all[2*n:]}
	for i := range messages {
		c.Roles[i], c.Texts[i], c.Extras[i] = messages[i].Role, hide.text(messages[i].Content), extraOf(&messages[i], hide)
	}
	return c
}

func extraOf(m *events.Message, hide masker) string {
	if len(m.ToolCalls) == 0 && m.ToolCallID == "" && len(m.Opaque) == 0 {
		return ""
	}
	x := extra{ToolCallID: m.ToolCallID, Opaque: maskOpaque(m.Opaque, hide)}
	for _, call := range m.ToolCalls {
		call.Arguments, call.Opaque = hide.text(call.Arguments), maskOpaque(call.Opaque, hide)
		x.ToolCalls = append(x.ToolCalls, call)
	}
	encoded, _ := json.Marshal(x) // maskOpaque has made the only raw values valid
	return string(encoded)
}

func maskOpaque(fields events.Opaque, hide masker) events.Opaque {
	if len(fields) == 0 {
		return nil
	}
	masked := make(events.Opaque, len(fields))
	for name, value := range fields {
		masked[name] = asJSON(hide.json(value))
	}
	return masked
}

// asJSON holds text that is not JSON as a JSON string.
func asJSON(text string) json.RawMessage {
	if text == "" {
		return nil
	}
	if json.Valid([]byte(text)) {
		return json.RawMessage(text)
	}
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}

func (c messageColumns) messages() (messages []events.Message) {
	for i, role := range c.Roles {
		messages = append(messages, message(role, c.Texts[i], c.Extras[i]))
	}
	return messages
}

func message(role, text, extra string) events.Message {
	m := events.Message{Role: role, Content: text}
	if extra != "" {
		_ = json.Unmarshal([]byte(extra), &m) // extraOf wrote it
	}
	return m
}
