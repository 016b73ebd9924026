package warehouse

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"time"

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
	Turn          uint32    `ch:"turn"`
	Language      string    `ch:"language"`
	Text          string    `ch:"text"`
	Reply         string    `ch:"reply"`
	Metadata      string    `ch:"metadata"`
	Repeated      bool      `ch:"repeated"`
	Status        string    `ch:"status"`
	ErrorClass    string    `ch:"error_class"`
	Error         string    `ch:"error"`
	HandoffReason string    `ch:"handoff_reason"`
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
	StageNames    []string  `ch:"stage_names"`
	StageStarts   []float64 `ch:"stage_starts_ms"`
	StageTimes    []float64 `ch:"stage_times_ms"`
	tokenColumns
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
	}
	if failure := cmp.Or(e.Reply.Error, e.Failure); failure != nil {
		r.ErrorClass, r.Error = string(failure.Code), hide.text(failure.Message)
	}
	if len(e.Turn.Metadata) > 0 {
		metadata, _ := json.Marshal(e.Turn.Metadata) // it was decoded from JSON
		r.Metadata = hide.json(metadata)
	}
	if s := e.Session; s != nil {
		r.Turn = count(s.Turns)
		if len(s.Earlier) > 0 {
			r.PreviousSkill = s.Earlier[0]
		}
		r.Repeated = e.Turn.Text != "" && slices.ContainsFunc(s.Recent, func(earlier events.Exchange) bool {
			return earlier.Turn == s.Turns-1 && earlier.User == e.Turn.Text
		})
	}
	r.setTimings(e.Timings)
	if e.Prompt != nil {
		r.setPrompt(e.Prompt, hide)
	}
	return r
}

func (r *turnRow) setTimings(timings []events.Timing) {
	n := len(timings)
	r.StageNames, r.StageStarts, r.StageTimes = make([]string, n), make([]float64, n), make([]float64, n)
	for i, timing := range timings {
		start := timing.Start.Sub(r.Time)
		r.StageNames[i], r.StageStarts[i], r.StageTimes[i] = timing.Stage, milliseconds(start), milliseconds(timing.Duration)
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
