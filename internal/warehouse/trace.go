package warehouse

import (
	"encoding/json"
	"time"

	"skillbus/pkg/events"
)

// Trace is all that is stored about one turn.
type Trace struct {
	Agent    string    `json:"agent"`
	User     string    `json:"user"`
	Session  string    `json:"session"`
	ID       string    `json:"id"`
	Received time.Time `json:"received"`
	// Reused says that the session has earlier turns with this id, which only TraceQuery.At reaches.
	Reused   bool            `json:"reused,omitempty"`
	Turn     int             `json:"turn"`
	Language string          `json:"language,omitempty"`
	Text     string          `json:"text"`
	Metadata json.RawMessage `json:"metadata,omitempty"`

	Status  events.Status `json:"status"`
	Reply   string        `json:"reply"`
	Error   *events.Error `json:"error,omitempty"`
	Handoff string        `json:"handoff,omitempty"`
	Skill   string        `json:"skill,omitempty"`
	Version string        `json:"version,omitempty"`
	Release string        `json:"release,omitempty"`
	Usage   events.Usage  `json:"usage"`
	// Unabridged estimates the prompt tokens had every rule, tool and message been sent.
	Unabridged int              `json:"unabridged_tokens,omitempty"`
	Cost       float64          `json:"cost,omitempty"`
	Fallbacks  []string         `json:"fallbacks,omitempty"`
	Feedback   *events.Feedback `json:"feedback,omitempty"`
	TraceID    string           `json:"trace_id,omitempty"`
	Operator   string           `json:"operator,omitempty"`

	Route         events.Route      `json:"route,omitzero"`
	PreviousSkill string            `json:"previous_skill,omitempty"`
	Latency       time.Duration     `json:"latency_ns"`
	Stages        []Stage           `json:"stages,omitempty"`
	Layers        []events.Layer    `json:"layers,omitempty"`
	Omitted       []events.Omission `json:"omitted,omitempty"`
	ModelCalls    []ModelCall       `json:"model_calls,omitempty"`
	Calls         []Call            `json:"calls,omitempty"`
}

// Stage is one stage's time. Wait is how long the turn stood in a queue before it.
type Stage struct {
	events.Timing
	Wait time.Duration `json:"wait_ns"`
}

// ModelCall is a whole request to a model, and its response or error.
type ModelCall struct {
	Key     string         `json:"key"`
	Purpose events.Purpose `json:"purpose"`
	Skill   string         `json:"skill,omitempty"`
	Model   string         `json:"model"`
	// Prefix is the id of Instructions and Tools, which Messages follow.
	Prefix       string           `json:"prefix,omitempty"`
	Instructions string           `json:"instructions,omitempty"`
	Tools        json.RawMessage  `json:"tools,omitempty"`
	Messages     []events.Message `json:"messages"`
	Response     events.Message   `json:"response,omitzero"`
	Usage        events.Usage     `json:"usage"`
	Cost         float64          `json:"cost,omitempty"`
	Fallback     bool             `json:"fallback,omitempty"`
	Error        string           `json:"error,omitempty"`
	Start        time.Time        `json:"start"`
	Duration     time.Duration    `json:"ns"`
	// Late marks a call that ended after the turn's commit, such as a summary.
	Late bool `json:"late,omitempty"`
}

// Call is a tool call. Late marks a result that came after the turn's commit; it follows the call with the same Key.
type Call struct {
	events.Call
	Late bool `json:"late,omitempty"`
}

// TraceOf returns what a commit's trace will be, without the calls and feedback that come after it. It needs no ClickHouse.
func TraceOf(e *events.Envelope, unmasked bool) *Trace {
	b := batch{hide: masker{off: unmasked}, prefixes: map[string]prefixUse{}, changes: map[agentHour]uint64{}}
	b.add(e)
	var prefixes []prefixRow
	for _, use := range b.prefixes {
		prefixes = append(prefixes, use.row(b.hide))
	}
	t := newTrace(&b.turns[0])
	t.addModelCalls(&b.turns[0], b.modelCalls, prefixes)
	for i := range b.calls {
		t.Calls = append(t.Calls, Call{b.calls[i].call(), b.calls[i].Late})
	}
	return t
}

func newTrace(r *turnRow) *Trace {
	t := &Trace{
		Agent: r.Agent, User: r.User, Session: r.Session, ID: r.ID, Received: r.Time, Turn: int(r.Turn),
		Language: r.Language, Text: r.Text, Metadata: asJSON(r.Metadata),
		Status: events.Status(r.Status), Reply: r.Reply, Handoff: r.HandoffReason,
		Skill: r.Skill, Version: r.Version, Release: r.Release, Usage: r.usage(r.ModelCalls),
		Route:         events.Route{Skill: r.RoutedSkill, Method: events.RouteMethod(r.RouteMethod), Confidence: r.Confidence, Intent: r.Intent},
		PreviousSkill: r.PreviousSkill, Latency: duration(r.Latency),
		Unabridged: int(r.Unabridged), Cost: r.Cost, Fallbacks: r.Fallbacks, TraceID: r.TraceID, Operator: r.Operator,
	}
	t.Route.Alternatives = append(t.Route.Alternatives, r.Alternatives...)
	if r.ErrorClass != "" {
		t.Error = &events.Error{Code: events.Code(r.ErrorClass), Message: r.Error}
	}
	var busyUntil time.Duration
	for i, name := range r.StageNames {
		start, took := duration(r.StageStarts[i]), duration(r.StageTimes[i])
		t.Stages = append(t.Stages, Stage{events.Timing{Stage: name, Start: r.Time.Add(start), Duration: took}, max(start-busyUntil, 0)})
		busyUntil = max(busyUntil, start+took)
	}
	for i, name := range r.LayerNames {
		t.Layers = append(t.Layers, events.Layer{Name: name, Tokens: int(r.LayerSizes[i]), Budget: int(r.LayerLimits[i])})
	}
	for i, layer := range r.OmittedLayers {
		t.Omitted = append(t.Omitted, events.Omission{Layer: layer, What: r.OmittedItems[i], Reason: r.OmittedReasons[i]})
	}
	return t
}

// addModelCalls puts each request together again from the prefix, the turn's prompt and the calls before it.
func (t *Trace) addModelCalls(turn *turnRow, rows []modelCallRow, prefixes []prefixRow) {
	earlier := events.Envelope{Prompt: &events.Prompt{Messages: turn.messages()}}
	for i := range rows {
		r := &rows[i]
		call := ModelCall{
			Key: r.Key, Purpose: events.Purpose(r.Purpose), Skill: r.Skill, Model: r.Model, Prefix: r.Prefix,
			Messages: earlier.Sent(&events.ModelCall{After: r.Follows, Messages: r.messages()}),
			Usage:    r.usage(1), Cost: r.Cost, Fallback: r.Fallback, Error: r.Error, Start: r.Start, Duration: duration(r.Duration), Late: r.Late,
		}
		if r.Error == "" || r.Response != "" || r.ResponseExtra != "" {
			call.Response = message(events.RoleAssistant, r.Response, r.ResponseExtra)
		}
		if call.Prefix == "" && r.Follows == events.AfterPrompt {
			call.Prefix = turn.Prefix
		}
		for _, prefix := range prefixes {
			if prefix.ID == call.Prefix {
				call.Instructions, call.Tools = prefix.Instructions, asJSON(prefix.Tools)
			}
		}
		t.ModelCalls = append(t.ModelCalls, call)
		// Each is kept whole, so that Sent never recurses and a call that follows itself cannot loop.
		if r.Key != "" {
			earlier.ModelCalls = append(earlier.ModelCalls,
				events.ModelCall{Key: r.Key, Messages: call.Messages, Response: call.Response, Error: r.Error})
		}
	}
}
