package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// searchRecords is about how many records one statement of a search looks through.
const searchRecords = 250_000

// Search chooses turns. Fields that are empty choose all.
type Search struct {
	Agent string
	Span
	// Equal has values for the columns in Searchable.
	Equal map[string]string
	// Text is part of what the customer or the bot said, in any letter case, or a whole id, user or trace id.
	Text, Rating string
	// Tool and ToolError choose turns with such a call. ToolError is the Detail of Tools. The skill and version
	// in Equal are then the call's, as one skill may call another.
	Tool, ToolError string
	// Bot leaves out the turns that a person had.
	Bot, Repeated bool
	Slower        time.Duration
	// Before is where an earlier page ended.
	Before Cursor
	Limit  int
	// Patience is the time after which the search returns what it has, with a cursor to go on from.
	Patience time.Duration
}

// Searchable are the columns that Search.Equal may name.
var Searchable = []string{"user", "session", "skill", "version", "release", "status", "error_class", "route_method", "previous_skill"}

// Cursor is a place among an agent's turns.
type Cursor struct {
	Time  time.Time `json:"time"`
	Input uint64    `json:"input"`
}

// Hit is a turn that a search found. Its texts are cut short.
type Hit struct {
	Time       time.Time `ch:"time"           json:"time"`
	Input      uint64    `ch:"input"          json:"-"`
	User       string    `ch:"user"           json:"user"`
	Session    string    `ch:"session"        json:"session"`
	ID         string    `ch:"id"             json:"id"`
	Text       string    `ch:"text_start"     json:"text"`
	Reply      string    `ch:"reply_start"    json:"reply"`
	Problem    string    `ch:"problem"        json:"problem"`
	Status     string    `ch:"status"         json:"status"`
	ErrorClass string    `ch:"error_class"    json:"error_class"`
	Skill      string    `ch:"skill"          json:"skill"`
	Version    string    `ch:"version"        json:"version"`
	Method     string    `ch:"route_method"   json:"route_method"`
	Latency    float64   `ch:"latency_ms"     json:"latency_ms"`
	Tokens     uint64    `ch:"tokens"         json:"tokens"`
}

// Found is one page of a search, the latest turn first. Next is zero once the whole span has been searched.
type Found struct {
	Hits []Hit  `json:"hits"`
	Next Cursor `json:"next,omitzero"`
}

// Search goes back through time a slice at a time, so that a rare text gets a first answer quickly over any number of turns.
func (w *Warehouse) Search(ctx context.Context, s Search) (Found, error) {
	began, found := time.Now(), Found{Hits: []Hit{}}
	if !s.Before.Time.IsZero() && s.Before.Time.Before(s.To) {
		if s.To = s.Before.Time; s.Before.Input > 0 {
			s.To = s.To.Add(time.Second) // the cursor is at a turn, and spans are in whole seconds
		}
	}
	hours, err := w.hours(ctx, turnBook, "agent = {agent:String} AND "+during([]Span{{s.From.Truncate(time.Hour), s.To}}), clickhouse.Named("agent", s.Agent))
	if err != nil {
		return found, ignoring(err, codeUnknownTable)
	}
	size := uint64(searchRecords)
	if s.Equal["user"] != "" {
		size *= 10 // an index finds a user
	}
	for end := len(hours); end > 0; {
		start := end - 1
		for records := hours[start].Changes; start > 0 && records < size; records += hours[start].Changes {
			start--
		}
		slice, wanted := Span{hours[start].Time, hours[end-1].Time.Add(time.Hour)}, s.Limit-len(found.Hits)
		var hits []Hit
		sql, args := s.sql(slice, wanted)
		if err := w.conn.Select(ctx, &hits, sql, args...); err != nil {
			return found, fmt.Errorf("searching the traces: %w", err)
		}
		if len(hits) == wanted {
			found.Next = Cursor{hits[wanted-1].Time, hits[wanted-1].Input}
		} else if end = start; end > 0 && time.Since(began) > s.Patience {
			found.Next = Cursor{Time: slice.From}
		}
		// Dropping redeliveries here spares FINAL, which would keep the server from stopping at the limit.
		found.Hits = append(found.Hits, slices.CompactFunc(hits, func(a, b Hit) bool { return a.Input == b.Input && a.Time.Equal(b.Time) })...)
		if !found.Next.Time.IsZero() {
			break
		}
	}
	return found, nil
}

func (s *Search) sql(slice Span, limit int) (sql string, args []any) {
	within := "agent = {agent:String} AND " + during([]Span{slice}) + " AND " + during([]Span{s.Span})
	conditions, args := []string{within, "route_method != 'desk'"}, []any{clickhouse.Named("agent", s.Agent)}
	where := func(chosen bool, condition string) {
		if chosen {
			conditions = append(conditions, condition)
		}
	}
	value := func(name, text string) string {
		args = append(args, clickhouse.Named(name, text))
		return "{" + name + ":String}"
	}
	byCall, ofCall := s.Tool != "" || s.ToolError != "", within
	for _, column := range Searchable {
		text, chosen := s.Equal[column]
		if condition := column + " = " + value(column, text); chosen && byCall && (column == "skill" || column == "version") {
			ofCall += " AND " + condition
		} else {
			where(chosen, condition)
		}
	}
	where(s.Text != "", fmt.Sprintf("(%[2]s(text, %[1]s) > 0 OR %[2]s(reply, %[1]s) > 0 OR id = %[1]s OR user = %[1]s OR trace_id = %[1]s)",
		value("words", s.Text), "positionCaseInsensitiveUTF8"))
	where(s.Rating != "", "(time, input) IN (SELECT time, input FROM feedback WHERE "+within+" AND rating = "+value("rating", s.Rating)+")")
	where(byCall, fmt.Sprintf("(time, input) IN (SELECT time, input FROM call_rows WHERE %s AND %s IN ('', tool) AND %s IN ('', %s))",
		ofCall, value("tool", s.Tool), value("tool_error", s.ToolError), facts[Tools].values["detail"]))
	where(s.Bot, "route_method != 'held'")
	where(s.Repeated, "repeated")
	where(s.Slower > 0, fmt.Sprintf("latency_ms >= %f", milliseconds(s.Slower)))
	where(!s.Before.Time.IsZero(), fmt.Sprintf("(toUnixTimestamp64Micro(time), input) < (%d, %d)", s.Before.Time.UnixMicro(), s.Before.Input))
	return fmt.Sprintf(`SELECT time, input, user, session, id, leftUTF8(text, 300) AS text_start, leftUTF8(reply, 300) AS reply_start,
			leftUTF8(if(error = '', handoff_reason, error), 300) AS problem, status, error_class, skill, version, route_method, latency_ms,
			toUInt64(prompt_tokens + completion_tokens) AS tokens
		FROM turn_rows WHERE %s ORDER BY time DESC, input DESC LIMIT %d SETTINGS optimize_read_in_order = %t`,
		strings.Join(conditions, " AND "), limit, s.Equal["user"] == ""), args
}
