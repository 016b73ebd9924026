package warehouse_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"skillbus/internal/warehouse"
	"skillbus/internal/warehouse/warehousetest"
	"skillbus/pkg/events"
)

const totals = `SELECT (SELECT count() FROM turns), (SELECT count() FROM calls), (SELECT count() FROM model_calls),
	(SELECT sum(tokens) FROM hourly), (SELECT sum(calls) FROM tool_stats), (SELECT sum(prompt) FROM model_stats)`

func TestRedeliveryChangesNoTotal(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *warehouse.Warehouse) {
		for _, table := range []string{"turn_rows", "call_rows", "model_call_rows"} {
			ask(t, w, "SYSTEM STOP MERGES "+table)
		}
		first, second := commit("mia", 1, "refund"), commit("mia", 2, "refund")
		insert(t, w, first, second, aside(first), first)
		assert.Equal(t, "2\t3\t5\t2080\t2\t2050", ask(t, w, totals), "within one part")
		insert(t, w, first, second, aside(first))
		insert(t, w, aside(first), second, second)
		assert.Equal(t, "2\t3\t5\t2080\t2\t2050", ask(t, w, totals))
		assert.Equal(t, "1", ask(t, w, "SELECT count() FROM turns WHERE id = 't-2'"))
		assert.Equal(t, "2", ask(t, w, "SELECT count() FROM prefix_rows"))

		// A re-created stream counts from 1 again.
		first.Position.Epoch = "e2"
		insert(t, w, first)
		assert.Equal(t, "3", ask(t, w, "SELECT count() FROM turns"))
	})
}

func TestTurnColumns(t *testing.T) {
	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	e := commit("mia", 1, "refund")
	e.Session.Recent = []events.Exchange{{Turn: 1, User: "refund"}, {Turn: 2, User: "refund"}}
	insert(t, w, e)
	assert.Equal(t, "shop mia web t-1 2 orders 1.2.0 advice handoff sure 0.97 100 92 380 400 1000 200 2 1 true",
		strings.ReplaceAll(ask(t, w, `SELECT agent, user, session, id, turn, skill, version, previous_skill, status, route_method,
			confidence, latency_ms, stage_ms['executor'], layer_tokens['history'], layer_budgets['history'], prompt_tokens,
			cached_tokens, model_calls, tool_calls, repeated FROM turns`), "\t", " "))
}

func TestCostsAndSecondChoices(t *testing.T) {
	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	e := commit("mia", 1, "Refund?!")
	e.Session.Recent = []events.Exchange{{Turn: 1, User: "refund"}}
	e.Turn.Traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	e.ModelCalls[0].Cost, e.ModelCalls[1].Cost, e.ModelCalls[1].Second = 0.25, 0.5, true
	e.Unabridged, e.Fallbacks, e.Recovery = 9000, []events.Fallback{events.FallbackModel}, 3*time.Second
	insert(t, w, e)
	assert.Equal(t, "0.75\t9000\tsecond_model\t3000\t6\ttrue\t4bf92f3577b34da6a3ce929d0e0e4736",
		ask(t, w, "SELECT cost, unabridged_tokens, fallbacks[1], recovery_ms, queue_ms, repeated, trace_id FROM turns"))
	assert.Equal(t, "0.5", ask(t, w, "SELECT cost FROM model_calls WHERE fallback"))

	insert(t, w, commit("bo", 2, "refund"))
	assert.Equal(t, "60", ask(t, w, "SELECT recovery_ms FROM turns WHERE user = 'bo'"), "from the lost call to the hand-off")
}

func TestTheLatestFeedbackWins(t *testing.T) {
	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	e := commit("mia", 1, "refund")
	insert(t, w, e, commit("mia", 2, "thanks"), rated(e, events.RatingDown, "slow", time.Minute))
	insert(t, w, rated(e, events.RatingUp, "", time.Second))
	assert.Equal(t, "t-1\tdown\nt-2\t", ask(t, w, "SELECT id, rating FROM turns ORDER BY id"))
	assert.Equal(t, "orders\t1.2.0\tslow", ask(t, w, "SELECT skill, version, comment FROM feedback"))
	trace, err := w.Trace(t.Context(), warehouse.TraceQuery{ID: "t-1"})
	require.NoError(t, err)
	assert.Equal(t, "slow", trace.Feedback.Comment)
}

func TestAPersonsWorkIsNotTheBots(t *testing.T) {
	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	held, settled := commit("mia", 2, "hello?"), commit("mia", 3, "")
	held.Journal, held.Case = events.Journal{}, &events.CaseChange{Event: events.CaseMessage}
	settled.ModelCalls, settled.Desk = nil, &events.DeskAction{Operator: "ana"}
	insert(t, w, commit("mia", 1, "refund"), held, settled)
	assert.Equal(t, "2\t1\t1\t1\t1\tana", ask(t, w, `SELECT (SELECT count() FROM turns), (SELECT sum(handoffs) FROM hourly),
		(SELECT sum(turns) FROM skill_stats), (SELECT count() FROM failures), (SELECT sum(calls) FROM tool_stats), (SELECT operator FROM desk_actions)`))
}

func TestABatchIsOnePart(t *testing.T) {
	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	ask(t, w, "SYSTEM STOP MERGES turn_rows")
	var batch []*events.Envelope
	for i := range uint64(5000) {
		batch = append(batch, commit("mia", i, "refund"))
	}
	insert(t, w, batch...)
	assert.Equal(t, "5000\t1", ask(t, w, "SELECT count(), uniqExact(_part) FROM turn_rows"))
	assert.Equal(t, "5000", ask(t, w, "SELECT count() FROM turns WHERE skill = 'orders' AND stage_ms['executor'] = 92"))
}

func TestRefusedBatchIsAnErrorAndLosesNothing(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *warehouse.Warehouse) {
		insert(t, w, commit("mia", 1, "refund"))
		ask(t, w, "ALTER TABLE turn_rows MODIFY SETTING parts_to_throw_insert = 1")
		batch := []*events.Envelope{commit("mia", 2, "refund"), commit("mia", 3, "refund")}
		require.ErrorContains(t, w.Insert(t.Context(), batch), "Too many parts")

		ask(t, w, "ALTER TABLE turn_rows RESET SETTING parts_to_throw_insert")
		insert(t, w, batch...)
		assert.Equal(t, "3\t3\t6\t3120\t3\t3000", ask(t, w, totals))
	})
}

func TestOneRefusedRowInALargeBatch(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *warehouse.Warehouse) {
		ask(t, w, "ALTER TABLE turn_rows ADD CONSTRAINT picky CHECK input != 7")
		var batch []*events.Envelope
		for i := range uint64(3000) {
			batch = append(batch, commit("mia", i, "refund"))
		}
		insert(t, w, batch...)
		assert.Equal(t, "2999", ask(t, w, "SELECT count() FROM turns"))
	})
}

func TestBadRowsBlockNothing(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *warehouse.Warehouse) {
		ask(t, w, "ALTER TABLE turn_rows ADD CONSTRAINT picky CHECK text != 'refused'")
		batch := []*events.Envelope{nil, {}, commit("bad", 100, "refused")}
		for i, spoil := range []func(*events.Envelope){
			func(e *events.Envelope) { e.Reply = nil },
			func(e *events.Envelope) { e.Received = time.Time{} },
			func(e *events.Envelope) { e.Kind = events.KindCheckpoint },
			func(e *events.Envelope) { e.User, e.Session, e.Prompt, e.Timings = "odd", nil, nil, nil },
			func(e *events.Envelope) { e.User, e.Turn.Text, e.Reply.Usage.PromptTokens = "odd", "\xff\x00", -1 },
			func(e *events.Envelope) {
				e.User, e.Calls[0].Start, e.Calls[0].Arguments = "odd", time.Time{}, []byte("{")
			},
			func(e *events.Envelope) {
				e.User, e.ModelCalls[0].After, e.ModelCalls[0].Response.Opaque["x"] = "odd", "m1", []byte("{")
			},
		} {
			e := commit("bad", uint64(i), "refund")
			spoil(e)
			batch = append(batch, e)
		}
		insert(t, w, batch...)
		assert.Equal(t, "odd\t4\t3000", ask(t, w, "SELECT user, count(), sum(prompt_tokens) FROM turns GROUP BY user"))
		for _, id := range []string{"t-3", "t-4", "t-5", "t-6"} {
			trace, err := w.Trace(t.Context(), warehouse.TraceQuery{ID: id})
			require.NoError(t, err)
			require.NoError(t, trace.Render(new(strings.Builder)))
			_, err = json.Marshal(trace)
			require.NoError(t, err)
		}
	})
}

// everything is the whole of the tables that hold users' rows, but for the given columns.
func everything(t *testing.T, w *warehouse.Warehouse, except string) (all string) {
	for _, table := range []string{"turn_rows", "call_rows", "model_call_rows", "feedback_rows"} {
		all += ask(t, w, "SELECT * EXCEPT ("+except+") FROM "+table+" SETTINGS apply_deleted_mask = 0")
	}
	return all
}

func TestMasking(t *testing.T) {
	const secret = "13812345678"
	e := commit(secret, 1, "call "+secret)
	raw := json.RawMessage(`{"phone":` + secret + `}`)
	e.Turn.Metadata = map[string]any{"phone": secret}
	e.Reply.Text, e.Handoff, e.Route.Intent, e.Prompt.Omitted[0].What = secret, secret, secret, secret
	e.Reply.Error = events.Errorf(events.CodeToolFailed, secret)
	e.Calls[0].Arguments, e.Calls[0].Result, e.Calls[0].Error = raw, raw, secret
	e.ModelCalls[0].Response.ToolCalls[0].Arguments, e.ModelCalls[0].Response.Opaque["reasoning"] = string(raw), raw
	e.ModelCalls[1].Messages[0].Content, e.ModelCalls[1].Response.Content, e.ModelCalls[1].Error = string(raw), secret, secret

	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	insert(t, w, e, aside(e), rated(e, events.RatingDown, secret, 0))
	assert.NotContains(t, everything(t, w, "user"), secret)
	assert.Equal(t, secret+"\t"+`{"phone":"[phone]"}`, ask(t, w, "SELECT user, arguments FROM calls WHERE NOT late"))

	// The same envelope, which the first Insert must have left alone.
	w = migrated(t, warehouse.Options{DSN: warehousetest.DSN(t), Unmasked: true})
	insert(t, w, e)
	assert.NotContains(t, everything(t, w, "user"), "[phone]")
}

func TestForget(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *warehouse.Warehouse) {
		const user = `mia\' OR 1 ? {a:b} 李`
		gone, elsewhere := commit(user, 1, "private"), commit(user, 2, "refund")
		elsewhere.Agent = "bank"
		insert(t, w, gone, aside(gone), rated(gone, events.RatingUp, "private", 0), elsewhere, commit("bo", 3, "refund"))
		erased, err := w.Forget(t.Context(), warehouse.Erasure{Agent: "shop", User: user})
		require.NoError(t, err)
		assert.EqualValues(t, 1, erased["turn_rows"])
		assert.NotContains(t, everything(t, w, "user"), "private")
		assert.Equal(t, "2\t2\t4\t2080\t2\t2000", ask(t, w, totals))
		assert.NotContains(t, ask(t, w, "SELECT command FROM system.mutations"), "mia")
	})
}

func BenchmarkInsert(b *testing.B) {
	w := migrated(b, warehouse.Options{DSN: warehousetest.DSN(b)})
	batch := make([]*events.Envelope, 5000)
	for i := range batch {
		batch[i] = commit(fmt.Sprint("user-", i), 0, strings.Repeat(fmt.Sprintf("Where is order %d, from 2026-01-15? ", i), 25))
	}
	var input uint64
	for b.Loop() {
		for _, e := range batch {
			input++
			e.Position.Input = input
		}
		insert(b, w, batch...)
	}
	b.ReportMetric(float64(input)/b.Elapsed().Seconds(), "turns/s")
}
