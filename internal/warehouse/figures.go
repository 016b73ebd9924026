package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// Key is something that Figures can be grouped by.
type Key string

// The keys. Kinds are always kept apart.
const (
	ByTime    Key = "time"
	BySkill   Key = "skill"
	ByVersion Key = "version"
	ByName    Key = "name"
	ByDetail  Key = "detail"
)

// Figures sum up one group of turns, calls or ratings. The keys that it is not grouped by are empty.
type Figures struct {
	Kind    string    `ch:"kind"    json:"kind"`
	Time    time.Time `ch:"time"    json:"time,omitzero"`
	Skill   string    `ch:"skill"   json:"skill"`
	Version string    `ch:"version" json:"version"`
	Name    string    `ch:"name"    json:"name"`
	Detail  string    `ch:"detail"  json:"detail"`
	// Latest is the time of the group's last turn.
	Latest time.Time `ch:"latest" json:"latest"`
	// Latency and Queue are the 50th, 95th and 99th percentiles, in milliseconds.
	Latency []float64 `ch:"latency" json:"latency"`
	Queue   []float64 `ch:"queue"   json:"queue"`
	Count   float64   `ch:"count"   json:"count"`
	// Good counts turns that succeeded, tool calls that worked the first time, or thumbs up.
	Good       float64 `ch:"good"              json:"good"`
	Errors     float64 `ch:"errors"            json:"errors"`
	Handoffs   float64 `ch:"handoffs"          json:"handoffs"`
	Sessions   float64 `ch:"sessions"          json:"sessions"`
	Repeats    float64 `ch:"repeats"           json:"repeats"`
	Fallbacks  float64 `ch:"fallbacks"         json:"fallbacks"`
	Recoveries float64 `ch:"recoveries"        json:"recoveries"`
	RecoveryMS float64 `ch:"recovery_ms"       json:"recovery_ms"`
	Prompt     float64 `ch:"prompt_tokens"     json:"prompt_tokens"`
	Completion float64 `ch:"completion_tokens" json:"completion_tokens"`
	Cached     float64 `ch:"cached_tokens"     json:"cached_tokens"`
	Unabridged float64 `ch:"unabridged_tokens" json:"unabridged_tokens"`
	Cost       float64 `ch:"cost"              json:"cost"`
}

// FiguresQuery chooses what to sum up.
type FiguresQuery struct {
	Agent string
	// Skill is nil for every skill, and empty for the turns that no skill took.
	Skill *string
	Kinds []Kind
	// Span is in whole minutes. Tallies are used when it and Step, the width of a ByTime group, are in whole hours.
	Span
	Step time.Duration
}

// Figures returns a list for each of the groupings, which must differ, from one pass over the data.
func (w *Warehouse) Figures(ctx context.Context, q FiguresQuery, groupings ...[]Key) ([][]Figures, error) {
	lists := make([][]Figures, len(groupings))
	source, args, err := w.source(ctx, &q)
	if source == "" {
		return lists, ignoring(err, codeUnknownTable)
	}
	keys := slices.Compact(slices.Sorted(slices.Values(slices.Concat(groupings...))))
	var rows []struct {
		Figures
		Set uint64 `ch:"grouping_set"`
	}
	if err := w.conn.Select(ctx, &rows, figuresSQL(&q, source, keys, groupings), args...); err != nil {
		return nil, fmt.Errorf("summing up the traces: %w", err)
	}
	for i, grouping := range groupings {
		// grouping() has a bit for each key, the last key lowest, which is set if the row is not grouped by it.
		var set uint64
		for _, key := range keys {
			if set <<= 1; !slices.Contains(grouping, key) {
				set++
			}
		}
		for j := range rows {
			if rows[j].Set == set {
				f := rows[j].Figures
				if !slices.Contains(grouping, ByTime) {
					f.Time = time.Time{}
				}
				lists[i] = append(lists[i], f)
			}
		}
	}
	return lists, nil
}

// source selects rows like those of tally_rows: stored ones for the hours that have them, and fresh ones for the rest.
// It is empty if there is nothing in the span.
func (w *Warehouse) source(ctx context.Context, q *FiguresQuery) (sql string, args []any, err error) {
	const ofAgent = "agent = {agent:String} AND "
	where, args := ofAgent, []any{clickhouse.Named("agent", q.Agent)}
	if q.Skill != nil {
		where, args = where+"skill = {skill:String} AND ", append(args, clickhouse.Named("skill", *q.Skill))
	}
	whole, stored, selects := []Span{q.Span}, "0", ""
	for book, kinds := range books {
		kinds = slices.DeleteFunc(slices.Clone(kinds), func(kind Kind) bool { return !slices.Contains(q.Kinds, kind) })
		if len(kinds) == 0 {
			continue
		}
		hours, err := w.hours(ctx, book, ofAgent+during([]Span{{q.From.Truncate(time.Hour), q.To}}), args...)
		if err != nil {
			return "", nil, err
		} else if len(hours) == 0 {
			continue
		}
		fresh, seconds := whole, 60
		if step := int64(q.Step / time.Second); step > 0 && q.From.Unix()%step == 0 {
			seconds = int(step)
		}
		if q.Step%time.Hour == 0 && q.From.Unix()%3600 == 0 && q.To.Unix()%3600 == 0 {
			fresh, seconds = spansOf(hours, func(h hourState) bool { return !h.Tallied }, true), 3600
			names := ""
			for _, kind := range kinds {
				names += ", '" + string(kind) + "'"
			}
			stored += fmt.Sprintf(` OR kind IN (%s) AND NOT %s
				AND (time, changes) IN (SELECT time, max(changes) FROM tally_rows WHERE %skind = '' AND name = '%s' GROUP BY time)`,
				names[2:], during(fresh), ofAgent, book)
		}
		for i := 0; i < len(kinds) && len(fresh) > 0; i++ {
			selects += " UNION ALL " + tallySQL(kinds[i], seconds, where+during(fresh))
		}
	}
	if stored == "0" && selects == "" {
		return "", nil, nil
	}
	return fmt.Sprintf("SELECT * EXCEPT (agent, changes) FROM tally_rows FINAL WHERE %s%s AND (%s)%s", where, during(whole), stored, selects), args, nil
}

func figuresSQL(q *FiguresQuery, source string, keys []Key, groupings [][]Key) string {
	list := func(keys []Key) string {
		names := "kind"
		for _, key := range keys {
			names += ", " + string(key)
		}
		return names
	}
	var sets []string
	for _, grouping := range groupings {
		sets = append(sets, "("+list(grouping)+")")
	}
	// Sketches are costly to merge, so the many rows are merged once, by every key, and the groupings work on what is left.
	inner, outer := "max(u.latest) AS latest", "max(s.latest) AS latest"
	for _, spread := range []string{"latency", "queue"} {
		inner += fmt.Sprintf(", "+sketch+" AS %s", "MergeState", "u."+spread, spread)
		outer += fmt.Sprintf(", arrayMap(x -> ifNotFinite(x, 0), "+sketch+") AS %s", "Merge", "s."+spread, spread)
	}
	for _, sum := range sums {
		inner += fmt.Sprintf(", sum(u.%[1]s) AS %[1]s", sum)
		outer += fmt.Sprintf(", sum(s.%[1]s) AS %[1]s", sum)
	}
	slot := fmt.Sprintf("toDateTime(%[1]d + intDiv(toUInt32(u.time) - %[1]d, %[2]d) * %[2]d, 'UTC') AS time", q.From.Unix(), max(q.Step/time.Second, 1))
	return fmt.Sprintf(`SELECT toUInt64(grouping(%[1]s)) AS grouping_set, %[1]s, %s
		FROM (SELECT %s, %s FROM (%s) AS u GROUP BY %[1]s) AS s GROUP BY GROUPING SETS (%[6]s) ORDER BY %[1]s`,
		list(keys), outer, strings.Replace(list(keys), string(ByTime), slot, 1), inner, source, strings.Join(sets, ", "))
}

// ignoring drops an error of the server's that has this code.
func ignoring(err error, code int32) error {
	if hasCode(err, code) {
		return nil
	}
	return err
}
