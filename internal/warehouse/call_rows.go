package warehouse

import (
	"time"

	"skillbus/pkg/events"
)

// callKey tells the calls of one turn apart. Key alone would not: a late result, or a retry, repeats it.
type callKey struct {
	turnKey
	Late     bool      `ch:"late"`
	Position uint32    `ch:"position"`
	Key      string    `ch:"key"`
	Start    time.Time `ch:"start"`
}

func newCallKey(turn turnKey, e *events.Envelope, position int, key string, start time.Time) callKey {
	if !storable(start) {
		start = e.Received
	}
	// An operator's finding is late too: it is no new call of the tool.
	return callKey{turn, e.Kind == events.KindAside || e.Desk != nil, count(position), key, start}
}

type callRow struct {
	callKey
	Duration   float64 `ch:"duration_ms"`
	Skill      string  `ch:"skill"`
	Version    string  `ch:"version"`
	Tool       string  `ch:"tool"`
	Effect     string  `ch:"effect"`
	Status     string  `ch:"status"`
	Arguments  string  `ch:"arguments"`
	Result     string  `ch:"result"`
	ErrorClass string  `ch:"error_class"`
	Error      string  `ch:"error"`
	Attempts   uint32  `ch:"attempts"`
	Cached     bool    `ch:"cached"`
	Confirmed  bool    `ch:"confirmed"`
}

func newCallRow(turn turnKey, e *events.Envelope, i int, hide masker) callRow {
	c := &e.Calls[i]
	r := callRow{
		callKey: newCallKey(turn, e, i, c.Key, c.Start), Duration: milliseconds(c.Duration),
		Skill: c.Skill, Tool: c.Tool, Effect: string(c.Effect), Status: string(c.Status),
		Arguments: hide.json(c.Arguments), Result: hide.json(c.Result), ErrorClass: c.ErrorClass, Error: hide.text(c.Error),
		Attempts: count(c.Attempts), Cached: c.Cached, Confirmed: c.Confirmed,
	}
	if e.Reply != nil && e.Reply.Skill == c.Skill {
		r.Version = e.Reply.Version
	}
	return r
}

func (r *callRow) call() events.Call {
	return events.Call{
		Key: r.Key, Skill: r.Skill, Tool: r.Tool, Effect: events.Effect(r.Effect), Status: events.CallStatus(r.Status),
		Arguments: asJSON(r.Arguments), Result: asJSON(r.Result), ErrorClass: r.ErrorClass, Error: r.Error,
		Attempts: int(r.Attempts), Cached: r.Cached, Confirmed: r.Confirmed, Start: r.Start, Duration: duration(r.Duration),
	}
}

// modelCallRow holds only the messages that the call added to those that it follows.
type modelCallRow struct {
	callKey
	Duration float64 `ch:"duration_ms"`
	Purpose  string  `ch:"purpose"`
	Skill    string  `ch:"skill"`
	Model    string  `ch:"model"`
	tokenColumns
	Cost          float64 `ch:"cost"`
	Fallback      bool    `ch:"fallback"`
	Error         string  `ch:"error"`
	Prefix        string  `ch:"prefix"`
	Follows       string  `ch:"follows"`
	Response      string  `ch:"response"`
	ResponseExtra string  `ch:"response_extra"`
	messageColumns
}

func newModelCallRow(turn turnKey, e *events.Envelope, i int, hide masker) modelCallRow {
	c := &e.ModelCalls[i]
	return modelCallRow{
		callKey: newCallKey(turn, e, i, c.Key, c.Start), Duration: milliseconds(c.Duration),
		Purpose: string(c.Purpose), Skill: c.Skill, Model: c.Model, tokenColumns: newTokenColumns(c.Usage), Cost: c.Cost, Fallback: c.Second,
		Error: hide.text(c.Error), Prefix: prefixID(c.Prefix), Follows: c.After,
		Response: hide.text(c.Response.Content), ResponseExtra: extraOf(&c.Response, hide),
		messageColumns: newMessageColumns(c.Messages, hide),
	}
}

type feedbackRow struct {
	turnKey
	Skill   string    `ch:"skill"`
	Version string    `ch:"version"`
	Rating  string    `ch:"rating"`
	Comment string    `ch:"comment"`
	Given   time.Time `ch:"given"`
}

func newFeedbackRow(turn turnKey, e *events.Envelope, hide masker) feedbackRow {
	r := feedbackRow{turnKey: turn, Rating: string(e.Feedback.Rating), Comment: hide.text(e.Feedback.Comment), Given: e.Feedback.Given}
	if e.Reply != nil {
		r.Skill, r.Version = e.Reply.Skill, e.Reply.Version
	}
	if !storable(r.Given) {
		r.Given = e.Received
	}
	return r
}

type prefixRow struct {
	ID           string    `ch:"id"`
	LastUsed     time.Time `ch:"last_used"`
	Instructions string    `ch:"instructions"`
	Tools        string    `ch:"tools"`
}
