package events

import (
	"encoding/json"
	"slices"
	"time"
)

// Journal records what a turn asked of models and tools. Each entry has a key that a retry of the turn computes
// again, so the retry finds and reuses it.
type Journal struct {
	ModelCalls []ModelCall `json:"model_calls,omitempty"`
	Calls      []Call      `json:"calls,omitempty"`
}

// Usage sums the model calls.
func (j *Journal) Usage() (total Usage) {
	for i := range j.ModelCalls {
		total.Add(j.ModelCalls[i].Usage)
	}
	return total
}

// Purpose says why a model was called.
type Purpose string

// The reasons to call a model.
const (
	PurposeRoute   Purpose = "route"
	PurposeExecute Purpose = "execute"
	PurposeCheck   Purpose = "check"
	PurposeSummary Purpose = "summary"
	PurposeExtract Purpose = "extract"
)

// AfterPrompt is the After of a ModelCall that sends the envelope's Prompt.
const AfterPrompt = "prompt"

// ModelCall is one request to a model, and its response or error.
type ModelCall struct {
	Key     string  `json:"key"`
	Purpose Purpose `json:"purpose"`
	Skill   string  `json:"skill,omitempty"`
	Model   string  `json:"model"`
	Prefix  *Prefix `json:"prefix,omitempty"`
	// After is the key of the call whose request and response come before Messages, or AfterPrompt.
	After    string    `json:"after,omitempty"`
	Messages []Message `json:"messages,omitempty"`
	Response Message   `json:"response,omitzero"`
	Usage    Usage     `json:"usage"`
	// Cost is 0 unless the agent gives the model's price. Second marks an answer from the fallback model.
	Cost     float64       `json:"cost,omitempty"`
	Second   bool          `json:"second,omitempty"`
	Error    string        `json:"error,omitempty"`
	Start    time.Time     `json:"start"`
	Duration time.Duration `json:"ns"`
}

// Sent returns every message that a model call sent after its prefix.
func (e *Envelope) Sent(call *ModelCall) []Message {
	if call.After == AfterPrompt && e.Prompt != nil {
		return slices.Concat(e.Prompt.Messages, call.Messages)
	}
	for i := range e.ModelCalls {
		if earlier := &e.ModelCalls[i]; earlier.Key == call.After && earlier.Error == "" {
			return slices.Concat(e.Sent(earlier), []Message{earlier.Response}, call.Messages)
		}
	}
	return call.Messages
}

// Effect says what repeating a tool call would do.
type Effect string

// The effects of a tool.
const (
	EffectRead       Effect = "read"
	EffectIdempotent Effect = "idempotent"
	EffectWrite      Effect = "write"
)

// CallStatus is how far a tool call got.
type CallStatus string

// The states of a tool call.
const (
	// CallStarted is an intent with no result yet. Only checkpoints hold it.
	CallStarted CallStatus = "started"
	CallOK      CallStatus = "ok"
	CallFailed  CallStatus = "failed"
	// CallRejected never reached the tool.
	CallRejected CallStatus = "rejected"
	// CallUnconfirmed waits for the customer's agreement.
	CallUnconfirmed CallStatus = "unconfirmed"
	// CallUnknown was dispatched, and may or may not have taken effect.
	CallUnknown CallStatus = "unknown"
)

// Call is one call of a tool.
type Call struct {
	Key       string          `json:"key"`
	Skill     string          `json:"skill"`
	Tool      string          `json:"tool"`
	Effect    Effect          `json:"effect,omitempty"`
	Arguments json.RawMessage `json:"arguments"`
	Status    CallStatus      `json:"status"`
	// Result is the tool's whole answer. Text that is not JSON is held as a JSON string.
	Result     json.RawMessage `json:"result,omitempty"`
	ErrorClass string          `json:"error_class,omitempty"`
	Error      string          `json:"error,omitempty"`
	Attempts   int             `json:"attempts,omitempty"`
	// Cached marks an earlier answer, given while the tool's breaker was open.
	Cached bool `json:"cached,omitempty"`
	// Confirmed marks a call that the customer agreed to.
	Confirmed bool      `json:"confirmed,omitempty"`
	Start     time.Time `json:"start"`
	// Deadline is when a started call with no result becomes unknown.
	Deadline time.Time     `json:"deadline,omitzero"`
	Duration time.Duration `json:"ns"`
}
