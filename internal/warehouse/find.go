package warehouse

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"skillbus/pkg/events"

	"github.com/ClickHouse/clickhouse-go/v2"
)

// ErrNotFound means that no stored turn matches a TraceQuery.
var ErrNotFound = errors.New("no such turn in the traces")

const maxListed = 20

// TraceQuery names a turn. Clients choose ids, so the other fields may be needed to tell turns apart.
type TraceQuery struct {
	ID, Agent, User, Session string
	// At is the turn's exact time, which reaches it even if its session has used the id again.
	At time.Time
}

// Trace returns one turn. It fails with ErrNotFound, or with a list when the query matches turns of several sessions.
func (w *Warehouse) Trace(ctx context.Context, q TraceQuery) (*Trace, error) {
	if q.ID == "" {
		return nil, errors.New("a turn's id is needed")
	}
	matches, err := w.find(ctx, q)
	switch {
	case err != nil && !hasCode(err, codeUnknownTable):
		return nil, fmt.Errorf("looking for the turn: %w", err)
	case len(matches) == 0:
		return nil, fmt.Errorf("%w: %q", ErrNotFound, q.ID)
	case len(matches) > 1:
		return nil, ambiguous(q.ID, matches)
	}
	trace, err := w.load(ctx, &matches[0])
	if err != nil {
		return nil, fmt.Errorf("reading the turn: %w", err)
	}
	return trace, nil
}

// match is the latest turn that has an id in one session.
type match struct {
	Agent   string    `ch:"agent"`
	User    string    `ch:"user"`
	Session string    `ch:"session"`
	Time    time.Time `ch:"latest"`
	Epoch   string    `ch:"latest_epoch"`
	Input   uint64    `ch:"latest_input"`
	Reused  bool      `ch:"reused"`
}

func (w *Warehouse) find(ctx context.Context, q TraceQuery) (matches []match, err error) {
	var (
		conditions []string
		args       []any
	)
	for _, field := range [][2]string{{"id", q.ID}, {"agent", q.Agent}, {"user", q.User}, {"session", q.Session}} {
		if column, value := field[0], field[1]; value != "" {
			conditions = append(conditions, column+" = {"+column+":String}")
			args = append(args, clickhouse.Named(column, value))
		}
	}
	if !q.At.IsZero() {
		conditions = append(conditions, fmt.Sprintf("time = fromUnixTimestamp64Micro(%d)", q.At.UnixMicro()))
	}
	err = w.conn.Select(ctx, &matches, fmt.Sprintf(`
		SELECT agent, user, session, max(time) AS latest, argMax(epoch, (time, input)) AS latest_epoch,
			argMax(input, (time, input)) AS latest_input, toBool(min(input) != max(input) OR min(time) != latest) AS reused
		FROM turn_rows WHERE %s GROUP BY agent, user, session ORDER BY latest DESC LIMIT %d`,
		strings.Join(conditions, " AND "), maxListed+1), args...)
	return matches, err
}

func ambiguous(id string, matches []match) error {
	var list strings.Builder
	for _, m := range matches[:min(len(matches), maxListed)] {
		fmt.Fprintf(&list, "\n  %s  --agent %q --user %q --session %q", m.Time.Format(time.RFC3339), m.Agent, m.User, m.Session)
	}
	if len(matches) > maxListed {
		list.WriteString("\n  and more")
	}
	return fmt.Errorf("several turns have the id %q; add --agent, --user or --session to choose one:%s", id, &list)
}

func (w *Warehouse) load(ctx context.Context, m *match) (*Trace, error) {
	const (
		ofTurn = "agent = {agent:String} AND time = fromUnixTimestamp64Micro({time:Int64}) AND epoch = {epoch:String} AND input = {input:UInt64}"
		// On so few rows this is cheaper than FINAL, which would read whole granules of the large columns.
		eachCall = ofTurn + " ORDER BY late, if(late, start, time), position LIMIT 1 BY late, position, key, start"
	)
	args := []any{
		clickhouse.Named("agent", m.Agent), clickhouse.Named("time", m.Time.UnixMicro()),
		clickhouse.Named("epoch", m.Epoch), clickhouse.Named("input", m.Input),
	}
	turns, err := read[turnRow](ctx, w.conn, "turn_rows", ofTurn+" LIMIT 1", args...)
	if err != nil {
		return nil, err
	}
	if len(turns) == 0 {
		return nil, ErrNotFound
	}
	calls, err := read[callRow](ctx, w.conn, "call_rows", eachCall, args...)
	if err != nil {
		return nil, err
	}
	modelCalls, err := read[modelCallRow](ctx, w.conn, "model_call_rows", eachCall, args...)
	if err != nil {
		return nil, err
	}
	ratings, err := read[feedbackRow](ctx, w.conn, "feedback_rows", ofTurn+" ORDER BY given DESC LIMIT 1", args...)
	if err != nil {
		return nil, err
	}
	ids := []string{turns[0].Prefix}
	for i := range modelCalls {
		ids = append(ids, modelCalls[i].Prefix)
	}
	prefixes, err := read[prefixRow](ctx, w.conn, "prefixes", "id IN {ids:Array(String)}", clickhouse.Named("ids", ids))
	if err != nil {
		return nil, err
	}

	t := newTrace(&turns[0])
	t.Reused = m.Reused
	for _, r := range ratings {
		t.Feedback = &events.Feedback{Rating: events.Rating(r.Rating), Comment: r.Comment, Given: r.Given}
	}
	t.addModelCalls(&turns[0], modelCalls, prefixes)
	for i := range calls {
		place := len(t.Calls)
		if same := slices.IndexFunc(t.Calls, func(c Call) bool { return c.Key == calls[i].Key }); calls[i].Late && same >= 0 {
			place = same + 1
		}
		t.Calls = slices.Insert(t.Calls, place, Call{calls[i].call(), calls[i].Late})
	}
	return t, nil
}
