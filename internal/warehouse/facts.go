package warehouse

import (
	"cmp"
	"fmt"
	"strings"
)

// Kind is a kind of thing that is counted. It decides what the Name and the Detail of its Figures are.
type Kind string

// The kinds. None counts a turn that a person had, or an operator's action.
const (
	// Turns have their status as Name, and their class of error as Detail.
	Turns Kind = "turn"
	// Routes are turns too, with the previous skill as Name and the route's method as Detail.
	Routes Kind = "route"
	// Tools are tool calls, with the tool as Name, and the class of error or else the status as Detail.
	Tools Kind = "tool"
	// Models are model calls, summaries too, with the model as Name and the purpose as Detail.
	Models Kind = "model"
	// Ratings are the latest of each rated turn.
	Ratings Kind = "rating"
)

// A book is the kinds that are tallied together. A rating may come days late, and must not outdate its hour's turns.
const (
	turnBook   = "turns"
	ratingBook = "ratings"
)

var books = map[string][]Kind{turnBook: {Turns, Routes, Tools, Models}, ratingBook: {Ratings}}

// sums are the columns of tally_rows that add up, in its order.
var sums = []string{
	"count", "good", "errors", "handoffs", "sessions", "repeats", "fallbacks", "recoveries", "recovery_ms",
	"prompt_tokens", "completion_tokens", "cached_tokens", "unabridged_tokens", "cost",
}

// sketch gives percentiles within 2%, from states that are small and quick to merge.
const sketch = "quantilesDD%s(0.02, 0.5, 0.95, 0.99)(%s)"

// fact says how one row of a view counts. Values has an expression for each column of tally_rows that it adds to.
type fact struct {
	view, only string
	values     map[string]string
}

var facts = map[Kind]fact{
	Turns: {view: "bot_turns", values: map[string]string{
		"version": "version", "name": "status", "detail": "error_class", "latency": "latency_ms", "queue": "queue_ms",
		"good": "status IN ('ok', 'needs_confirmation')", "errors": "status = 'error'", "handoffs": "status = 'handoff'",
		"sessions": "first", "repeats": "repeated", "fallbacks": "notEmpty(fallbacks)",
		"recoveries": "recovery_ms > 0", "recovery_ms": "recovery_ms",
		"prompt_tokens": "prompt_tokens", "completion_tokens": "completion_tokens", "cached_tokens": "cached_tokens",
		"unabridged_tokens": "unabridged_tokens", "cost": "cost",
	}},
	Routes: {view: "bot_turns", values: map[string]string{"name": "previous_skill", "detail": "route_method", "sessions": "first"}},
	Tools: {view: "calls", only: "NOT late AND status != 'unconfirmed'", values: map[string]string{
		// A model can make up a tool's name from a customer's words, and tallies outlast erasure.
		"version": "version", "name": "if(effect = '' AND status = 'rejected', '', tool)", "detail": "if(error_class = '', status, error_class)", "latency": "duration_ms",
		"good": "status = 'ok' AND attempts <= 1 AND NOT cached", "errors": "status != 'ok'",
	}},
	Models: {view: "model_calls", values: map[string]string{
		"name": "model", "detail": "purpose", "latency": "duration_ms", "errors": "error != ''", "fallbacks": "fallback",
		"prompt_tokens": "prompt_tokens", "completion_tokens": "completion_tokens", "cached_tokens": "cached_tokens", "cost": "cost",
	}},
	Ratings: {view: "feedback", values: map[string]string{"version": "version", "good": "rating = 'up'", "errors": "rating = 'down'"}},
}

// tallySQL selects a kind's rows of tally_rows, from time on, for slots of so many seconds.
func tallySQL(kind Kind, seconds int, where string) string {
	f := facts[kind]
	var columns strings.Builder
	for _, key := range []string{"version", "name", "detail"} {
		fmt.Fprintf(&columns, "%s AS t_%s, ", cmp.Or(f.values[key], "''"), key)
	}
	columns.WriteString("max(time)")
	for _, spread := range []string{"latency", "queue"} {
		if value := f.values[spread]; value != "" {
			fmt.Fprintf(&columns, ", "+sketch, "State", value)
		} else {
			fmt.Fprintf(&columns, ", arrayReduce('quantilesDDState(0.02, 0.5, 0.95, 0.99)', emptyArrayFloat64()) AS t_%s", spread)
		}
	}
	columns.WriteString(", toFloat64(count())")
	for _, sum := range sums[1:] {
		if value := f.values[sum]; value != "" {
			fmt.Fprintf(&columns, ", toFloat64(sum(%s)) AS t_%s", value, sum)
		} else {
			fmt.Fprintf(&columns, ", 0. AS t_%s", sum)
		}
	}
	return fmt.Sprintf(`SELECT toDateTime(intDiv(toUInt32(time), %[1]d) * %[1]d, 'UTC') AS t_time, '%s' AS t_kind, skill, %s
		FROM %s WHERE %s AND %s GROUP BY t_time, skill, t_version, t_name, t_detail`, seconds, kind, &columns, f.view, where, cmp.Or(f.only, "1"))
}
