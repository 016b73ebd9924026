package warehouse

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"golang.org/x/sync/errgroup"

	"skillbus/pkg/events"
)

const day = 24 * time.Hour

// insertSettings make a return mean "stored", and let a backlog span any number of days. Duplicates are left to FINAL,
// as looking for them on the way in copies every row.
var insertSettings = clickhouse.Settings{"async_insert": 0, "optimize_on_insert": 0, "max_partitions_per_insert_block": 0}

// Insert stores commits and asides as one batch, and leaves the envelopes unchanged. Repeating it changes no total. A
// row that can never be stored is logged and left out, so an error always means "try again later".
func (w *Warehouse) Insert(ctx context.Context, envelopes []*events.Envelope) error {
	b := batch{hide: w.hide, prefixes: map[string]prefixUse{}, changes: map[agentHour]uint64{}}
	b.reserve(envelopes)
	for _, e := range envelopes {
		if err := check(e); err != nil {
			slog.WarnContext(ctx, "a record was left out of the traces", "error", err)
			continue
		}
		b.add(e)
	}
	ctx = clickhouse.Context(ctx, clickhouse.WithSettings(insertSettings))
	var parts errgroup.Group
	parts.Go(func() error { return w.storePrefixes(ctx, b.prefixes) })
	parts.Go(func() error { return store(ctx, w, "call_rows", b.calls) })
	parts.Go(func() error { return store(ctx, w, "model_call_rows", b.modelCalls) })
	parts.Go(func() error { return store(ctx, w, "feedback_rows", b.feedback) })
	if err := parts.Wait(); err != nil {
		return err
	}
	// Turns go last, so that whoever sees a turn finds all of it.
	if err := store(ctx, w, "turn_rows", b.turns); err != nil {
		return err
	}
	// A tally that has seen these changes has then seen the rows too.
	changes := make([]changeRow, 0, len(b.changes))
	for hour, n := range b.changes {
		changes = append(changes, changeRow{hour, n})
	}
	return store(ctx, w, "change_rows", changes)
}

func check(e *events.Envelope) error {
	problem := ""
	switch {
	case e == nil:
		return errors.New("it is empty")
	case e.Kind != events.KindCommit && e.Kind != events.KindAside:
		problem = fmt.Sprintf("is of the kind %q", e.Kind)
	case e.Kind == events.KindCommit && e.Reply == nil:
		problem = "has no reply"
	case !storable(e.Received):
		problem = "has the time " + e.Received.String()
	default:
		return nil
	}
	return fmt.Errorf("input %d of the agent %q %s", e.Position.Input, e.Agent, problem)
}

// storable reports whether ClickHouse's DateTime, on which the TTL is reckoned, can hold t.
func storable(t time.Time) bool { return t.Unix() > 0 && t.Unix() < 1<<32 }

// batch is envelopes as the rows of each table.
type batch struct {
	hide       masker
	turns      []turnRow
	calls      []callRow
	modelCalls []modelCallRow
	feedback   []feedbackRow
	prefixes   map[string]prefixUse
	changes    map[agentHour]uint64
}

type prefixUse struct {
	*events.Prefix
	day time.Time
}

func (u prefixUse) row(hide masker) prefixRow {
	return prefixRow{u.ID, u.day, hide.text(u.Instructions), hide.json(u.Tools)}
}

// reserve sizes the slices once, because rows are large and costly to move.
func (b *batch) reserve(envelopes []*events.Envelope) {
	var calls, modelCalls int
	for _, e := range envelopes {
		if e != nil {
			calls, modelCalls = calls+len(e.Calls), modelCalls+len(e.ModelCalls)
		}
	}
	b.turns, b.calls, b.modelCalls = make([]turnRow, 0, len(envelopes)), make([]callRow, 0, calls), make([]modelCallRow, 0, modelCalls)
}

func (b *batch) add(e *events.Envelope) {
	key := keyOf(e)
	if e.Kind == events.KindCommit {
		b.turns = append(b.turns, newTurnRow(key, e, b.hide))
		if e.Prompt != nil {
			b.use(e.Prompt.Prefix, e.Received)
		}
	}
	book := turnBook
	if e.Feedback != nil {
		b.feedback, book = append(b.feedback, newFeedbackRow(key, e, b.hide)), ratingBook
	}
	b.changes[agentHour{e.Agent, book, e.Received.UTC().Truncate(time.Hour)}]++
	for i := range e.Calls {
		b.calls = append(b.calls, newCallRow(key, e, i, b.hide))
	}
	for i := range e.ModelCalls {
		b.modelCalls = append(b.modelCalls, newModelCallRow(key, e, i, b.hide))
		b.use(e.ModelCalls[i].Prefix, e.Received)
	}
}

func (b *batch) use(prefix *events.Prefix, at time.Time) {
	// A prefix whose text could not be found must not replace the stored one.
	if prefix == nil || prefix.Instructions == "" && len(prefix.Tools) == 0 {
		return
	}
	if at = at.UTC().Truncate(day); at.After(b.prefixes[prefix.ID].day) {
		b.prefixes[prefix.ID] = prefixUse{prefix, at}
	}
}

// storePrefixes writes a prefix once for each day that uses it. That row replaces the earlier one, and renews its TTL.
func (w *Warehouse) storePrefixes(ctx context.Context, used map[string]prefixUse) error {
	var rows []prefixRow
	for id, use := range used {
		if last, _ := w.stored.Get(id); use.day.After(last) {
			rows = append(rows, use.row(w.hide))
		}
	}
	if err := store(ctx, w, "prefix_rows", rows); err != nil {
		return err
	}
	for _, row := range rows {
		w.stored.Add(row.ID, row.LastUsed)
	}
	return nil
}

// store inserts rows. When the server refuses them for their content, it halves them until it finds the one to blame.
func store[Row any](ctx context.Context, w *Warehouse, table string, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	err := send(ctx, w, table, rows)
	switch {
	case err == nil:
		return nil
	case !hasCode(err, codeIncorrectData, codeArrayTooLarge, codeStringTooLarge, codeViolatedConstraint):
		return fmt.Errorf("inserting into %s: %w", table, err)
	case len(rows) == 1:
		slog.WarnContext(ctx, "a row was left out of the traces", "table", table, "error", err)
		return nil
	}
	if err := store(ctx, w, table, rows[:len(rows)/2]); err != nil {
		return err
	}
	return store(ctx, w, table, rows[len(rows)/2:])
}
