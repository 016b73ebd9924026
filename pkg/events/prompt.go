package events

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// Prompt is what the assembler gives the executor.
type Prompt struct {
	Prefix *Prefix `json:"prefix"`
	// Messages follow the prefix, and end with the user's message.
	Messages []Message  `json:"messages"`
	Layers   []Layer    `json:"layers"`
	Omitted  []Omission `json:"omitted,omitempty"`
}

// Prefix is the part of a request that is byte-identical from turn to turn. Records hold only its ID; the text is
// stored once.
type Prefix struct {
	ID           string          `json:"id"`
	Instructions string          `json:"-"`
	Tools        json.RawMessage `json:"-"`
}

// NewPrefix names instructions and a list of tool definitions by their content.
func NewPrefix(instructions string, tools json.RawMessage) *Prefix {
	sum := sha256.Sum256([]byte(instructions + "\x00" + string(tools)))
	return &Prefix{ID: hex.EncodeToString(sum[:12]), Instructions: instructions, Tools: tools}
}

// Layer is the size of one part of a prompt, in tokens.
type Layer struct {
	Name   string `json:"name"`
	Tokens int    `json:"tokens"`
	Budget int    `json:"budget,omitempty"`
}

// Omission is something that was left out of a prompt.
type Omission struct {
	Layer  string `json:"layer"`
	What   string `json:"what"`
	Reason string `json:"reason"`
}

// The roles of a Message.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
)

// Message is one message to or from a model.
type Message struct {
	Role       string     `json:"role"`
	Content    string     `json:"content,omitempty"`
	ToolCalls  []ToolCall `json:"tool_calls,omitempty"`
	ToolCallID string     `json:"tool_call_id,omitempty"`
	Opaque     Opaque     `json:"opaque,omitempty"`
}

// ToolCall is a model's request for a tool. Arguments is the model's text, which may not be JSON.
type ToolCall struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Opaque    Opaque `json:"opaque,omitempty"`
}

// Opaque holds a provider's own fields, such as reasoning or a thought signature, which it wants to see again.
type Opaque map[string]json.RawMessage
