package warehouse

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
)

const (
	// settling is how long after its end an hour is left for its last turns and summaries to arrive.
	settling = 2 * time.Minute
	// tallyRecords bounds the work of one statement, but for an hour that is larger by itself.
	tallyRecords = 1 << 20
	tallyHours   = 500
)

// agentHour is an hour in which one of an agent's books has something.
type agentHour struct {
	Agent string    `ch:"agent"`
	Book  string    `ch:"book"`
	Time  time.Time `ch:"time"`
}

// changeRow counts the records that were inserted for an hour, redeliveries too. It only ever grows.
type changeRow struct {
	agentHour
	Changes uint64 `ch:"changes"`
}

// hourState says whether an hour has a tally that includes all of its changes.
type hourState struct {
	changeRow
	Tallied bool `ch:"tallied"`
}

// hours lists, in order, a book's hours that meet a condition on agent and time.
func (w *Warehouse) hours(ctx context.Context, book, where string, args ...any) (hours []hourState, err error) {
	err = w.conn.Select(ctx, &hours, fmt.Sprintf(`
		SELECT agent, book, time, total AS changes,
			toBool((agent, time, total) IN (SELECT agent, time, changes FROM tally_rows WHERE kind = '' AND name = '%[1]s' AND %[2]s)) AS tallied
		FROM (SELECT agent, book, time, sum(changes) AS total FROM change_rows WHERE book = '%[1]s' AND %[2]s GROUP BY agent, book, time)
		ORDER BY agent, time`, book, where), args...)
	return hours, err
}

// Tally sums up each past hour that has changed since its last tally. It only makes Figures faster: they are the same
// without it. Any number of processes may run it at once.
func (w *Warehouse) Tally(ctx context.Context) error {
	for book := range books {
		if err := w.tallyBook(ctx, book); err != nil {
			return fmt.Errorf("tallying past hours: %w", err)
		}
	}
	return nil
}

func (w *Warehouse) tallyBook(ctx context.Context, book string) error {
	hours, err := w.hours(ctx, book, fmt.Sprintf("time < now() - %d", (time.Hour+settling)/time.Second))
	hours = slices.DeleteFunc(hours, func(h hourState) bool { return h.Tallied })
	for len(hours) > 0 && err == nil {
		n, records := 1, hours[0].Changes
		for ; n < min(len(hours), tallyHours) && hours[n].Agent == hours[0].Agent && records < tallyRecords; n++ {
			records += hours[n].Changes
		}
		err, hours = w.tally(ctx, hours[:n]), hours[n:]
	}
	return err
}

// tally marks its rows with counts of changes that were read before it began, so a change that it misses outdates it.
func (w *Warehouse) tally(ctx context.Context, hours []hourState) error {
	var starts, changes []uint64
	for _, h := range hours {
		starts, changes = append(starts, uint64(h.Time.Unix())), append(changes, h.Changes)
	}
	where := "agent = {agent:String} AND " + during(spansOf(hours, func(hourState) bool { return true }, false))
	var selects []string
	for _, kind := range books[hours[0].Book] {
		selects = append(selects, tallySQL(kind, 3600, where))
	}
	args := []any{clickhouse.Named("agent", hours[0].Agent), clickhouse.Named("starts", starts), clickhouse.Named("changes", changes)}
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(insertSettings))
	err := w.conn.Exec(ctx, `INSERT INTO tally_rows
		SELECT {agent:String}, {changes:Array(UInt64)}[indexOf({starts:Array(UInt64)}, toUInt64(t_time))], *
		FROM (`+strings.Join(selects, " UNION ALL ")+")", args...)
	if err != nil {
		return err
	}
	// A row of no kind says that its hour's tally is whole, for the book that it names.
	return w.conn.Exec(ctx, `INSERT INTO tally_rows (agent, name, changes, time)
		SELECT {agent:String}, '`+hours[0].Book+`', c, s FROM system.one ARRAY JOIN {starts:Array(UInt64)} AS s, {changes:Array(UInt64)} AS c`, args...)
}

// Span is a length of time, From and not including To.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// spansOf joins the chosen hours into spans. With overGaps, a span runs on through hours that had no turns.
func spansOf(hours []hourState, chosen func(hourState) bool, overGaps bool) (spans []Span) {
	for i, h := range hours {
		switch last := len(spans) - 1; {
		case !chosen(h):
		case last >= 0 && (spans[last].To.Equal(h.Time) || overGaps && chosen(hours[i-1])):
			spans[last].To = h.Time.Add(time.Hour)
		default:
			spans = append(spans, Span{h.Time, h.Time.Add(time.Hour)})
		}
	}
	return spans
}

// during is the condition that time is in one of the spans. The bounds are text, and so take the column's own type: with
// toDateTime(), ClickHouse 26.7 skips a part that starts in the last second.
func during(spans []Span) string {
	condition := "(0"
	for _, s := range spans {
		condition += fmt.Sprintf(" OR time >= '%s' AND time < '%s'", s.From.UTC().Format(time.DateTime), s.To.UTC().Format(time.DateTime))
	}
	return condition + ")"
}
