package warehouse_test

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"skillbus/internal/warehouse"
	"skillbus/internal/warehouse/warehousetest"
	"skillbus/pkg/events"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestTrace(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *warehouse.Warehouse) {
		e := commit("mia", 1, "Refund order 1001,\nplease.")
		insert(t, w, aside(e), e)
		insert(t, w, e, aside(e))
		trace, err := w.Trace(t.Context(), warehouse.TraceQuery{ID: "t-1"})
		require.NoError(t, err)
		assert.False(t, trace.Reused)
		require.Len(t, trace.ModelCalls, 3)
		for i := range e.ModelCalls {
			assert.Equal(t, e.Sent(&e.ModelCalls[i]), trace.ModelCalls[i].Messages)
			assert.Equal(t, e.ModelCalls[i].Response, trace.ModelCalls[i].Response)
		}

		encoded, err := json.Marshal(trace)
		require.NoError(t, err)
		var decoded warehouse.Trace
		require.NoError(t, json.Unmarshal(encoded, &decoded))
		var out strings.Builder
		require.NoError(t, decoded.Render(&out))
		got := strings.Replace(out.String(), now.Format(time.DateTime), "2026-01-15 10:30:00", 1)
		if *update {
			require.NoError(t, os.WriteFile("testdata/trace.txt", []byte(got), 0o600))
		}
		want, err := os.ReadFile("testdata/trace.txt")
		require.NoError(t, err)
		assert.Equal(t, string(want), got)
	})
}

func TestRetriedModelCallKeepsBothAttempts(t *testing.T) {
	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	e := commit("mia", 1, "refund")
	failed := e.ModelCalls[0]
	failed.Response, failed.Error = events.Message{}, "503"
	e.ModelCalls = append([]events.ModelCall{failed}, e.ModelCalls...)
	insert(t, w, e)
	trace, err := w.Trace(t.Context(), warehouse.TraceQuery{ID: "t-1"})
	require.NoError(t, err)
	require.Len(t, trace.ModelCalls, 3)
	assert.Equal(t, e.Sent(&e.ModelCalls[2]), trace.ModelCalls[2].Messages)
}

func TestSharedIDs(t *testing.T) {
	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	batch := []*events.Envelope{commit("mia", 1, "first"), commit("bo", 2, "other"), commit("mia", 3, "latest")}
	for _, e := range batch {
		e.Reply.ID = "1"
	}
	insert(t, w, batch...)

	_, err := w.Trace(t.Context(), warehouse.TraceQuery{ID: "1"})
	for _, want := range []string{"add --agent, --user or --session", `--user "mia"`, `--user "bo"`} {
		assert.ErrorContains(t, err, want)
	}
	trace, err := w.Trace(t.Context(), warehouse.TraceQuery{ID: "1", User: "mia"})
	require.NoError(t, err)
	assert.Equal(t, "latest", trace.Text)
	assert.True(t, trace.Reused)
	assert.Len(t, trace.Calls, 1)

	_, err = w.Trace(t.Context(), warehouse.TraceQuery{ID: "1", Session: "other"})
	assert.ErrorIs(t, err, warehouse.ErrNotFound)
	_, err = w.Trace(t.Context(), warehouse.TraceQuery{User: "mia"})
	assert.ErrorContains(t, err, "id is needed")
}

func TestCustomersTextStaysText(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *warehouse.Warehouse) {
		const text = "'); DROP TABLE turn_rows; -- \\N ? {id:String} %s \x1b[2J\r\a\t\u009b\u202e\nRoute"
		e := commit(text, 1, text)
		e.Reply.ID, e.Reply.Session, e.Route.Intent, e.Calls[0].Tool, e.Calls[0].Result = text, text, text, text, []byte(text)
		insert(t, w, e)
		trace, err := w.Trace(t.Context(), warehouse.TraceQuery{ID: text, User: text, Session: text})
		require.NoError(t, err)
		assert.Equal(t, text, trace.Text)

		var out strings.Builder
		require.NoError(t, trace.Render(&out))
		assert.Equal(t, 1, strings.Count(out.String(), "\nRoute"))
		require.NoError(t, w.Query(t.Context(), "SELECT * FROM turns", &out, true))
		assert.False(t, strings.ContainsFunc(out.String(), func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }))
	})
}
