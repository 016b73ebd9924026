package warehouse

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"

	"skillbus/pkg/events"
)

// turnKey starts the rows of a turn and of its calls. A redelivery changes none of it.
type turnKey struct {
	Agent   string    `ch:"agent"`
	Time    time.Time `ch:"time"`
	Epoch   string    `ch:"epoch"`
	Input   uint64    `ch:"input"`
	User    string    `ch:"user"`
	Session string    `ch:"session"`
	ID      string    `ch:"id"`
}

func keyOf(e *events.Envelope) turnKey {
	key := turnKey{e.Agent, e.Received, e.Position.Epoch, e.Position.Input, e.User, e.Turn.Session, e.Turn.ID}
	if e.Reply != nil {
		key.Session, key.ID = cmp.Or(e.Reply.Session, key.Session), cmp.Or(e.Reply.ID, key.ID)
	}
	key.Session = cmp.Or(key.Session, events.DefaultSession)
	return key
}

type turnRow struct {
	turnKey
	TraceID       string    `ch:"trace_id"`
	Turn          uint32    `ch:"turn"`
	First         bool      `ch:"first"`
	Language      string    `ch:"language"`
	Text          string    `ch:"text"`
	Reply         string    `ch:"reply"`
	Metadata      string    `ch:"metadata"`
	Repeated      bool      `ch:"repeated"`
	Status        string    `ch:"status"`
	ErrorClass    string    `ch:"error_class"`
	Error         string    `ch:"error"`
	Fallbacks     []string  `ch:"fallbacks"`
	Recovery      float64   `ch:"recovery_ms"`
	HandoffReason string    `ch:"handoff_reason"`
	CaseID        string    `ch:"case_id"`
	CaseEvent     string    `ch:"case_event"`
	Operator      string    `ch:"operator"`
	Skill         string    `ch:"skill"`
	Version       string    `ch:"version"`
	Release       string    `ch:"release"`
	PreviousSkill string    `ch:"previous_skill"`
	RoutedSkill   string    `ch:"routed_skill"`
	RouteMethod   string    `ch:"route_method"`
	Confidence    float64   `ch:"confidence"`
	Intent        string    `ch:"intent"`
	Alternatives  []string  `ch:"alternatives"`
	Latency       float64   `ch:"latency_ms"`
	Queue         float64   `ch:"queue_ms"`
	StageNames    []string  `ch:"stage_names"`
	StageStarts   []float64 `ch:"stage_starts_ms"`
	StageTimes    []float64 `ch:"stage_times_ms"`
	tokenColumns
	Cost           float64  `ch:"cost"`
	Unabridged     uint32   `ch:"unabridged_tokens"`
	ModelCalls     uint32   `ch:"model_calls"`
	ToolCalls      uint32   `ch:"tool_calls"`
	LayerNames     []string `ch:"layer_names"`
	LayerSizes     []uint32 `ch:"layer_sizes"`
	LayerLimits    []uint32 `ch:"layer_limits"`
	OmittedLayers  []string `ch:"omitted_layers"`
	OmittedItems   []string `ch:"omitted_items"`
	OmittedReasons []string `ch:"omitted_reasons"`
	Prefix         string   `ch:"prefix"`
	messageColumns
}

type tokenColumns struct {
	PromptTokens     uint32 `ch:"prompt_tokens"`
	CompletionTokens uint32 `ch:"completion_tokens"`
	CachedTokens     uint32 `ch:"cached_tokens"`
}

func newTokenColumns(u events.Usage) tokenColumns {
	return tokenColumns{count(u.PromptTokens), count(u.CompletionTokens), count(u.CachedTokens)}
}

func (c tokenColumns) usage(calls uint32) events.Usage {
	return events.Usage{
		PromptTokens: int(c.PromptTokens), CompletionTokens: int(c.CompletionTokens),
		CachedTokens: int(c.CachedTokens), ModelCalls: int(calls),
	}
}

func newTurnRow(key turnKey, e *events.Envelope, hide masker) turnRow {
	r := turnRow{
		turnKey: key, Language: e.Language, Text: hide.text(e.Turn.Text), Reply: hide.text(e.Reply.Text),
		Status: string(e.Reply.Status), HandoffReason: hide.text(e.Handoff),
		Skill: e.Reply.Skill, Version: e.Reply.Version, Release: e.Release,
		RoutedSkill: e.Route.Skill, RouteMethod: string(e.Route.Method), Confidence: e.Route.Confidence,
		Intent: hide.text(e.Route.Intent), Alternatives: e.Route.Alternatives,
		tokenColumns: newTokenColumns(e.Reply.Usage), ModelCalls: count(e.Reply.Usage.ModelCalls), ToolCalls: count(len(e.Calls)),
		PreviousSkill: e.PreviousSkill, Recovery: milliseconds(e.Recovery), Unabridged: count(e.Unabridged),
	}
	if _, rest, ok := strings.Cut(e.Turn.Traceparent, "-"); ok {
		r.TraceID, _, _ = strings.Cut(rest, "-")
	}
	for _, fallback := range e.Fallbacks {
		r.Fallbacks = append(r.Fallbacks, string(fallback))
	}
	for i := range e.ModelCalls {
		r.Cost += e.ModelCalls[i].Cost
	}
	r.setCase(e)
	if failure := cmp.Or(e.Reply.Error, e.Failure); failure != nil {
		r.ErrorClass, r.Error = string(failure.Code), hide.text(failure.Message)
	}
	if len(e.Turn.Metadata) > 0 {
		metadata, _ := json.Marshal(e.Turn.Metadata) // it was decoded from JSON
		r.Metadata = hide.json(metadata)
	}
	if s := e.Session; s != nil {
		r.Turn, r.First = count(s.Turns), s.Previous == 0
		r.Repeated = e.Turn.Text != "" && slices.ContainsFunc(s.Recent, func(earlier events.Exchange) bool {
			return earlier.Turn == s.Turns-1 && strings.EqualFold(bare(earlier.User), bare(e.Turn.Text))
		})
	}
	r.setTimings(e.Timings)
	if since := firstTrouble(e); r.Recovery == 0 && !since.IsZero() && e.Reply.Status != events.StatusError {
		r.Recovery = max(r.Latency-milliseconds(since.Sub(r.Time)), 0)
	}
	if e.Prompt != nil {
		r.setPrompt(e.Prompt, hide)
	}
	return r
}

// firstTrouble is when the first of a turn's calls that went wrong began, or zero.
func firstTrouble(e *events.Envelope) (first time.Time) {
	note := func(wrong bool, start time.Time) {
		if wrong && storable(start) && (first.IsZero() || start.Before(first)) {
			first = start
		}
	}
	for i := range e.Calls {
		c := &e.Calls[i]
		note(c.Status != events.CallOK && c.Status != events.CallUnconfirmed || c.Attempts > 1 || c.Cached, c.Start)
	}
	for i := range e.ModelCalls {
		note(e.ModelCalls[i].Error != "" || e.ModelCalls[i].Second, e.ModelCalls[i].Start)
	}
	return first
}

// bare drops what a customer varies when they ask again.
func bare(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsPunct(r) })
}

// setCase marks what is not the bot's work, even if it failed before the router could say so.
func (r *turnRow) setCase(e *events.Envelope) {
	if e.Case != nil {
		r.CaseID, r.CaseEvent = e.Case.ID, string(e.Case.Event)
	}
	if e.Desk != nil {
		r.RouteMethod, r.Operator = string(events.RouteDesk), cmp.Or(e.Reply.Operator, e.Desk.Operator)
	} else if r.CaseEvent == string(events.CaseMessage) {
		r.RouteMethod = string(events.RouteHeld)
	}
}

func (r *turnRow) setTimings(timings []events.Timing) {
	n := len(timings)
	r.StageNames, r.StageStarts, r.StageTimes = make([]string, n), make([]float64, n), make([]float64, n)
	for i, timing := range timings {
		start := timing.Start.Sub(r.Time)
		r.StageNames[i], r.StageStarts[i], r.StageTimes[i] = timing.Stage, milliseconds(start), milliseconds(timing.Duration)
		r.Queue += max(r.StageStarts[i]-r.Latency, 0)
		r.Latency = max(r.Latency, milliseconds(start+timing.Duration))
	}
}

func (r *turnRow) setPrompt(p *events.Prompt, hide masker) {
	r.Prefix, r.messageColumns = prefixID(p.Prefix), newMessageColumns(p.Messages, hide)
	n := len(p.Layers)
	r.LayerNames, r.LayerSizes, r.LayerLimits = make([]string, n), make([]uint32, n), make([]uint32, n)
	for i, layer := range p.Layers {
		r.LayerNames[i], r.LayerSizes[i], r.LayerLimits[i] = layer.Name, count(layer.Tokens), count(layer.Budget)
	}
	for _, omission := range p.Omitted {
		r.OmittedLayers = append(r.OmittedLayers, omission.Layer)
		r.OmittedItems = append(r.OmittedItems, hide.text(omission.What))
		r.OmittedReasons = append(r.OmittedReasons, hide.text(omission.Reason))
	}
}

func prefixID(p *events.Prefix) string {
	if p == nil {
		return ""
	}
	return p.ID
}

// count keeps a provider's nonsense, such as -1 tokens, from wrapping round and spoiling every total.
func count(n int) uint32 { return uint32(min(max(n, 0), math.MaxInt32)) }

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func duration(ms float64) time.Duration { return time.Duration(math.Round(ms*1000)) * time.Microsecond }
