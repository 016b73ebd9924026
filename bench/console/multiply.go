package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nuid"

	"skillbus/internal/warehouse"
	"skillbus/pkg/events"
)

const (
	batchTurns = 20_000
	pause      = 25 * time.Second
)

// multiply inserts copies of the conversations, in order of time and by the tracer's own Insert. Each period takes an
// equal part of the days. Traffic swells and ebbs each day, a tenth of the turns are rated, and a hundredth come twice.
func multiply(ctx context.Context, w *warehouse.Warehouse, periods [][]conversation, n int) error {
	var batch []*events.Envelope
	end, length := time.Now().Add(-4*pause), time.Duration(*days)*24*time.Hour-time.Hour
	epoch := nuid.Next()
	for input := 0; input < n; {
		done := float64(input) / float64(n)
		const day, swell = 2 * math.Pi / float64(24*time.Hour), 0.5
		ago := (1 - done) * float64(length)
		at := end.Add(-time.Duration(ago + swell*math.Sin(ago*day)/day))
		held, user := periods[int(done*float64(len(periods)))], fmt.Sprintf("c-%07d", rand.N(10_000_000))
		order := strconv.Itoa(1000 + rand.N(900_000))
		for i, original := range held[rand.N(len(held))] {
			input++
			e := copyOf(original, user, order, at.Add(time.Duration(i)*pause))
			e.Position.Epoch, e.Position.Input = epoch, uint64(input)
			if batch = append(batch, e); rand.N(10) == 0 {
				batch = append(batch, rate(e))
			}
		}
		if len(batch) >= batchTurns || input >= n {
			if err := w.Insert(ctx, batch); err != nil {
				return err
			}
			log.Printf("%d turns", input)
			batch = slices.Clone(batch[:len(batch)/100])
		}
	}
	return nil
}

// copyOf gives a turn another user, id, order number, time and pace.
func copyOf(original *events.Envelope, user, order string, at time.Time) *events.Envelope {
	e, reply, pace := *original, *original.Reply, math.Exp(rand.NormFloat64()/4)
	move := func(start *time.Time, took *time.Duration) {
		*start, *took = at.Add(time.Duration(float64(start.Sub(original.Received))*pace)), time.Duration(float64(*took)*pace)
	}
	e.User, e.Received, e.Reply = user, at, &reply
	e.Timings, e.Calls, e.ModelCalls = slices.Clone(e.Timings), slices.Clone(e.Calls), slices.Clone(e.ModelCalls)
	for i := range e.Timings {
		move(&e.Timings[i].Start, &e.Timings[i].Duration)
	}
	for i := range e.Calls {
		move(&e.Calls[i].Start, &e.Calls[i].Duration)
	}
	for i := range e.ModelCalls {
		move(&e.ModelCalls[i].Start, &e.ModelCalls[i].Duration)
	}
	reply.ID = fmt.Sprintf("%016x", rand.Uint64())
	e.Turn.Text, reply.Text = strings.ReplaceAll(e.Turn.Text, "100", order), strings.ReplaceAll(reply.Text, "100", order)
	return &e
}

func rate(e *events.Envelope) *events.Envelope {
	rating := events.RatingUp
	if e.Reply.Status == events.StatusError || rand.N(8) == 0 {
		rating = events.RatingDown
	}
	return &events.Envelope{
		Kind: events.KindAside, Agent: e.Agent, User: e.User, Received: e.Received, Position: e.Position, Reply: e.Reply,
		Feedback: &events.Feedback{Rating: rating, Given: e.Received.Add(pause)},
	}
}
