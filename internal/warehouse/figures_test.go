package warehouse_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"skillbus/internal/warehouse"
	"skillbus/internal/warehouse/warehousetest"
	"skillbus/pkg/events"
)

var (
	thisHour = now.Truncate(time.Hour)
	twoDays  = warehouse.Span{From: thisHour.Add(-47 * time.Hour), To: thisHour.Add(time.Hour)}
)

// earlier is a commit from so many hours ago.
func earlier(hours int, input uint64, text string) *events.Envelope {
	e, by := commit("mia", input, text), -time.Duration(hours)*time.Hour
	e.Received = e.Received.Add(by)
	for i := range e.Timings {
		e.Timings[i].Start = e.Timings[i].Start.Add(by)
	}
	return e
}

func TestTalliesChangeNoFigure(t *testing.T) {
	eachProtocol(t, func(t *testing.T, w *warehouse.Warehouse) {
		ask(t, w, "SYSTEM STOP MERGES tally_rows")
		q := warehouse.FiguresQuery{
			Agent: "shop", Span: twoDays, Step: day,
			Kinds: []warehouse.Kind{warehouse.Turns, warehouse.Routes, warehouse.Tools, warehouse.Models, warehouse.Ratings},
		}
		figures := func() [][]warehouse.Figures {
			lists, err := w.Figures(t.Context(), q, nil, []warehouse.Key{warehouse.ByTime}, []warehouse.Key{warehouse.BySkill, warehouse.ByName})
			require.NoError(t, err)
			return lists
		}
		counts := func(list []warehouse.Figures) (text string) {
			for _, f := range list {
				text += fmt.Sprint(f.Kind, f.Name, "=", f.Count, " ")
			}
			return text
		}
		assert.Empty(t, figures()[0])

		old, held, other := earlier(30, 1, "refund"), earlier(30, 4, "hello?"), earlier(30, 5, "refund")
		held.Journal, held.Route.Method, other.Agent = events.Journal{}, events.RouteHeld, "bank"
		batch := []*events.Envelope{old, earlier(5, 2, "refund"), earlier(0, 3, "refund"), held, other, rated(old, events.RatingUp, "", 0)}
		insert(t, w, batch...)
		before := figures()
		assert.Equal(t, "model=6 rating=1 route=3 tool=3 turn=3 ", counts(before[0]))
		assert.Equal(t, "model=2 model=4 rating=1 route=1 route=2 tool=1 tool=2 turn=1 turn=2 ", counts(before[1]))
		assert.Equal(t, "modelbig=6 rating=1 routeadvice=3 toolrefund=3 turnhandoff=3 ", counts(before[2]))
		assert.InEpsilon(t, 100, before[0][4].Latency[1], 0.02)
		assert.InDelta(t, 3000, before[0][4].Prompt, 0)

		var tracers sync.WaitGroup
		for range 2 {
			tracers.Go(func() { assert.NoError(t, w.Tally(t.Context())) })
		}
		tracers.Wait()
		assert.Equal(t, "2", ask(t, w, "SELECT uniqExact(time) FROM tally_rows"), "the hour under way is not tallied")
		assert.Equal(t, before, figures())

		insert(t, w, batch...)
		assert.Equal(t, before, figures(), "a redelivery")
		require.NoError(t, w.Tally(t.Context()))
		insert(t, w, earlier(30, 6, "late"), aside(old))
		const after = "model=9 rating=1 route=4 tool=4 turn=4 "
		assert.Equal(t, after, counts(figures()[0]), "a turn that comes after its hour's tally")
		require.NoError(t, w.Tally(t.Context()))
		assert.Equal(t, after, counts(figures()[0]))

		insert(t, w, rated(old, events.RatingDown, "", time.Minute))
		assert.InDelta(t, 1, figures()[0][1].Errors, 0, "a rating that changes after its hour's tally")
		require.NoError(t, w.Tally(t.Context()))
		assert.Equal(t, after, counts(figures()[0]))

		q.Step = time.Minute
		assert.Equal(t, after, counts(figures()[0]), "minutes come from the rows")

		_, err := w.Forget(t.Context(), warehouse.Erasure{Agent: "shop", User: "mia"})
		require.NoError(t, err)
		assert.NotRegexp(t, "mia|hello", ask(t, w, "SELECT * EXCEPT (latency, queue) FROM tally_rows"))
		q.Step = day
		assert.Equal(t, "model=7 rating=1 route=3 tool=3 turn=3 ", counts(figures()[0]), "past hours come from the tallies")
	})
}

func TestSearch(t *testing.T) {
	w := migrated(t, warehouse.Options{DSN: warehousetest.DSN(t)})
	const hostile = `%' OR 1 -- \ {agent:String} 订单`
	batch := []*events.Envelope{earlier(30, 1, "My KETTLE leaks"), earlier(5, 2, hostile), earlier(5, 3, "thanks"), earlier(0, 4, "a kettle")}
	batch[2].Calls, batch[2].Reply.Skill = nil, ""
	insert(t, w, batch...)
	insert(t, w, append(batch, rated(batch[0], events.RatingDown, "", 0))...)
	// Each hour now seems large enough to be searched by itself.
	ask(t, w, "INSERT INTO change_rows SELECT agent, book, time, 1000000 FROM change_rows")

	for want, s := range map[string]warehouse.Search{
		"t-4 t-3 t-2 t-1 ": {},
		"t-4 t-1 ":         {Text: "Kettle"},
		"t-2 ":             {Text: hostile},
		"t-4 ":             {Text: "t-4"},
		"t-1 ":             {Rating: "down"},
		"t-3 ":             {Equal: map[string]string{"skill": ""}},
		"t-4 t-2 t-1 ":     {Tool: "refund", ToolError: "timeout"},
		"":                 {Slower: time.Second},
	} {
		s.Agent, s.Span, s.Limit = "shop", twoDays, 3
		got := ""
		for more := true; more; more = !s.Before.Time.IsZero() {
			found, err := w.Search(t.Context(), s)
			require.NoError(t, err)
			for _, hit := range found.Hits {
				got += hit.ID + " "
			}
			s.Before = found.Next
		}
		assert.Equal(t, want, got)
	}

	last := commit("bo", 5, "in the span's last second")
	last.Agent = "bank"
	insert(t, w, last)
	found, err := w.Search(t.Context(), warehouse.Search{Agent: "bank", Span: warehouse.Span{From: twoDays.From, To: now.Add(time.Second)}, Limit: 3})
	require.NoError(t, err)
	assert.Len(t, found.Hits, 1)
}
