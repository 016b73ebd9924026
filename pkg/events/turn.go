// Package events is the wire of skillbus: the turns that clients publish, the replies that they read, the envelope
// that passes between workers, and the subjects and JSON Schemas of each.
package events

import (
	"encoding/json"
	"fmt"
)

// DefaultSession is the session of a turn that names none.
const DefaultSession = "default"

// Turn is one message from a user. It needs Text or Confirm.
type Turn struct {
	// ID makes a resend safe: a recent ID gets its first reply again. It is assigned when empty.
	ID      string `json:"id,omitempty"`
	Session string `json:"session,omitempty"`
	Text    string `json:"text,omitempty"`
	// Stream asks for the text as it is generated, on DeltaSubject.
	Stream bool `json:"stream,omitempty"`
	// Metadata is the client's own JSON. The keys "locale" and "timezone" have a meaning.
	Metadata map[string]any `json:"metadata,omitempty"`
	Confirm  *Confirm       `json:"confirm,omitempty"`
	// Traceparent is a W3C trace context, which is passed on to tools.
	Traceparent string `json:"traceparent,omitempty"`
	// History starts a new session from a conversation that began elsewhere. A session that has turns ignores it.
	History []Earlier `json:"history,omitempty"`
}

// Earlier is one exchange of a Turn's History.
type Earlier struct {
	Text  string `json:"text"`
	Reply string `json:"reply"`
}

// Meta returns a metadata value if it is a string.
func (t *Turn) Meta(key string) string {
	value, _ := t.Metadata[key].(string)
	return value
}

// Confirm answers a Confirmation.
type Confirm struct {
	ID      string `json:"id"`
	Approve bool   `json:"approve"`
}

// Status is the outcome of a turn.
type Status string

// The outcomes of a turn.
const (
	StatusOK                Status = "ok"
	StatusNeedsConfirmation Status = "needs_confirmation"
	StatusHandoff           Status = "handoff"
	StatusError             Status = "error"
)

// Reply is the one answer to a Turn. Text is always fit to show a customer.
type Reply struct {
	ID           string        `json:"id"`
	Session      string        `json:"session"`
	Status       Status        `json:"status"`
	Text         string        `json:"text"`
	Skill        string        `json:"skill,omitempty"`
	Version      string        `json:"version,omitempty"`
	Usage        Usage         `json:"usage"`
	Confirmation *Confirmation `json:"confirmation,omitempty"`
	Error        *Error        `json:"error,omitempty"`
	// Operator is set when a person wrote the text. Such a reply answers no turn of the customer's.
	Operator string `json:"operator,omitempty"`
}

// Confirmation is the exact call that waits for the customer's agreement.
type Confirmation struct {
	ID        string          `json:"id"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
}

// Usage counts what the model was asked to do.
type Usage struct {
	PromptTokens     int `json:"prompt_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	CachedTokens     int `json:"cached_tokens,omitempty"`
	ModelCalls       int `json:"model_calls"`
}

// Add counts other in.
func (u *Usage) Add(other Usage) {
	u.PromptTokens += other.PromptTokens
	u.CompletionTokens += other.CompletionTokens
	u.CachedTokens += other.CachedTokens
	u.ModelCalls += other.ModelCalls
}

// Delta is a piece of a reply's text, sent while it is generated. The Reply has the last word.
type Delta struct {
	ID      string `json:"id"`
	Session string `json:"session"`
	Text    string `json:"text"`
	// Reset says to discard the pieces so far, because the answer starts over.
	Reset bool `json:"reset,omitempty"`
}

// Error says why a turn failed. Message is for the developer.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Errorf makes an Error.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Code is the class of an Error.
type Code string

// The classes of error. docs/protocol.md says what to do about each.
const (
	CodeBadJSON        Code = "bad_json"
	CodeInvalidTurn    Code = "invalid_turn"
	CodeTooLarge       Code = "too_large"
	CodeInvalidUser    Code = "invalid_user"
	CodeUnknownAgent   Code = "unknown_agent"
	CodeExpired        Code = "expired"
	CodeTimeout        Code = "timeout"
	CodeCrashed        Code = "crashed"
	CodeNoModel        Code = "no_model"
	CodeModelFailed    Code = "model_failed"
	CodeToolFailed     Code = "tool_failed"
	CodeCallLimit      Code = "call_limit"
	CodeInvalidOutput  Code = "invalid_output"
	CodeSkillFailed    Code = "skill_failed"
	CodeNoConfirmation Code = "no_such_confirmation"
	CodeDeskRefused    Code = "desk_refused"
	CodeBacklog        Code = "backlog"
	CodeSpendingCap    Code = "spending_cap"
	CodeRetryRefused   Code = "retry_refused"
	CodeRestored       Code = "restored"
)
