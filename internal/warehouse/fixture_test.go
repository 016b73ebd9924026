package warehouse_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"skillbus/internal/warehouse"
	"skillbus/internal/warehouse/warehousetest"
	"skillbus/pkg/events"
)

func TestMain(m *testing.M) { warehousetest.Main(m) }

const ms = time.Millisecond

var (
	now    = time.Now().UTC().Truncate(time.Second).Add(123456789)
	prefix = events.NewPrefix("You help with orders.\nBe brief.", json.RawMessage(`[{"name":"refund"}]`))
)

func open(t testing.TB, o warehouse.Options) *warehouse.Warehouse {
	t.Helper()
	w, err := warehouse.Open(o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, w.Close()) })
	return w
}

func migrated(t testing.TB, o warehouse.Options) *warehouse.Warehouse {
	t.Helper()
	w := open(t, o)
	require.NoError(t, w.Migrate(t.Context()))
	return w
}

func eachProtocol(t *testing.T, test func(*testing.T, *warehouse.Warehouse)) {
	t.Run("native", func(t *testing.T) { test(t, migrated(t, warehouse.Options{DSN: warehousetest.NativeDSN(t)})) })
	t.Run("http", func(t *testing.T) { test(t, migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})) })
}

func ask(t testing.TB, w *warehouse.Warehouse, sql string) string {
	t.Helper()
	var out strings.Builder
	require.NoError(t, w.Query(t.Context(), sql, &out, false), sql)
	return strings.TrimSuffix(out.String(), "\n")
}

func insert(t testing.TB, w *warehouse.Warehouse, envelopes ...*events.Envelope) {
	t.Helper()
	require.NoError(t, w.Insert(t.Context(), envelopes))
}

// commit is a turn with two model calls, and a refund whose outcome is unknown.
func commit(user string, input uint64, text string) *events.Envelope {
	id := fmt.Sprint("t-", input)
	e := &events.Envelope{
		Kind: events.KindCommit, Agent: "shop", User: user, Received: now, Position: events.Position{Epoch: "e1", Input: input},
		Turn: events.Turn{ID: id, Session: "web", Text: text}, Language: "en", Release: "r1",
		Session: &events.Session{Turns: 2, Skill: "orders", Previous: 1}, PreviousSkill: "advice",
		Route: events.Route{Skill: "orders", Method: events.RouteSure, Confidence: 0.97, Intent: "a refund", Alternatives: []string{"parcels"}},
		Prompt: &events.Prompt{
			Prefix: prefix,
			Messages: []events.Message{
				{Role: events.RoleUser, Content: "你好"}, {Role: events.RoleAssistant, Content: "Hello."}, {Role: events.RoleUser, Content: text},
			},
			Layers:  []events.Layer{{Name: "instructions", Tokens: 120}, {Name: "history", Tokens: 380, Budget: 400}},
			Omitted: []events.Omission{{Layer: "history", What: "第一轮", Reason: "over budget"}},
		},
		Handoff: "the refund's outcome is unknown",
		Timings: []events.Timing{
			{Stage: "router", Start: now.Add(2 * ms), Duration: ms},
			{Stage: "assembler", Start: now.Add(4 * ms), Duration: ms},
			{Stage: "executor", Start: now.Add(8 * ms), Duration: 92 * ms},
		},
	}
	usage, arguments := events.Usage{PromptTokens: 500, CompletionTokens: 20, CachedTokens: 100, ModelCalls: 1}, `{"order":"1001"}`
	e.ModelCalls = []events.ModelCall{{
		Key: "m1", Purpose: events.PurposeExecute, Skill: "orders", Model: "big", Prefix: prefix, After: events.AfterPrompt,
		Response: events.Message{
			Role: events.RoleAssistant, ToolCalls: []events.ToolCall{{ID: "c1", Name: "refund", Arguments: arguments}},
			Opaque: events.Opaque{"reasoning_content": json.RawMessage(`"It was delivered."`)},
		},
		Usage: usage, Start: now.Add(9 * ms), Duration: 30 * ms,
	}, {
		Key: "m2", Purpose: events.PurposeExecute, Skill: "orders", Model: "big", Prefix: prefix, After: "m1",
		Messages: []events.Message{{Role: events.RoleTool, ToolCallID: "c1", Content: "unknown"}},
		Response: events.Message{Role: events.RoleAssistant, Content: "A colleague will check."},
		Usage:    usage, Start: now.Add(70 * ms), Duration: 30 * ms,
	}}
	e.Calls = []events.Call{{
		Key: "m1/0", Skill: "orders", Tool: "refund", Effect: events.EffectWrite, Arguments: json.RawMessage(arguments),
		Status: events.CallUnknown, ErrorClass: "timeout", Error: "no answer", Attempts: 1, Start: now.Add(40 * ms), Duration: 30 * ms,
	}}
	e.Reply = &events.Reply{
		ID: id, Session: "web", Status: events.StatusHandoff, Text: "A colleague will check.", Skill: "orders", Version: "1.2.0", Usage: e.Usage(),
	}
	return e
}

// rated is the aside that carries a customer's thumb.
func rated(turn *events.Envelope, rating events.Rating, comment string, after time.Duration) *events.Envelope {
	return &events.Envelope{
		Kind: events.KindAside, Agent: turn.Agent, User: turn.User, Received: turn.Received, Position: turn.Position, Reply: turn.Reply,
		Feedback: &events.Feedback{Rating: rating, Comment: comment, Given: now.Add(after)},
	}
}

// aside has the late result of a commit's refund, and a summary.
func aside(turn *events.Envelope) *events.Envelope {
	e := &events.Envelope{
		Kind: events.KindAside, Agent: turn.Agent, User: turn.User, Received: turn.Received, Position: turn.Position, Turn: turn.Turn,
	}
	late := turn.Calls[0]
	late.Status, late.Result, late.ErrorClass, late.Error = events.CallOK, json.RawMessage(`{"refunded":true}`), "", ""
	e.Calls = []events.Call{late}
	e.ModelCalls = []events.ModelCall{{
		Key: "summary", Purpose: events.PurposeSummary, Model: "small", Prefix: events.NewPrefix("Sum up.", nil),
		Messages: []events.Message{{Role: events.RoleUser, Content: turn.Turn.Text}},
		Response: events.Message{Role: events.RoleAssistant, Content: "Wants a refund."},
		Usage:    events.Usage{PromptTokens: 50, CompletionTokens: 5, ModelCalls: 1}, Start: now.Add(time.Second), Duration: 10 * ms,
	}}
	return e
}
