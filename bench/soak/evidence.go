package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"skillbus/internal/bus"
	"skillbus/internal/mailbox"
	"skillbus/internal/worker"
	"skillbus/pkg/events"
)

// evidence is all that the checker goes by.
type evidence struct {
	sent    []sent
	rounds  []round
	ledger  map[string][]entry
	mishaps []string
	// The streams, by mailbox and in order.
	inputs  map[string][]input
	commits map[string][]commit
	replies map[string][]reply
	// rows has the status of each of ClickHouse's rows for a turn, by the turn's id.
	rows map[string][]events.Status
	// committed is added up from TURNS, and traced by ClickHouse.
	committed, traced totals
	// bytes is what each stream holds, in one replica, and "ClickHouse" what that does.
	bytes map[string]uint64
}

type input struct {
	sequence uint64
	id       string
}

type commit struct {
	input  uint64
	at     time.Time
	reply  events.Reply
	resent bool
	held   bool
	// number is the turn's number in its session, or 0 if it has no session.
	number int
	calls  []events.Call
}

type reply struct {
	events.Reply
	at time.Time
}

type totals struct{ Turns, Calls, ModelCalls, PromptTokens, CompletionTokens int }

func (t *totals) add(env *events.Envelope) {
	usage := env.Usage()
	t.Calls, t.ModelCalls = t.Calls+len(env.Calls), t.ModelCalls+len(env.ModelCalls)
	t.PromptTokens, t.CompletionTokens = t.PromptTokens+usage.PromptTokens, t.CompletionTokens+usage.CompletionTokens
}

// gather lets the queues run dry, and reads everything.
func (r *rig) gather(ctx context.Context, rounds []round) (*evidence, error) {
	var mishaps []string
	for _, name := range worker.Names {
		for _, queue := range worker.Queues[name] {
			waiting, cancel := context.WithTimeout(ctx, r.stuckTime())
			if err := r.admin.CatchUp(waiting, queue); err != nil {
				mishaps = append(mishaps, fmt.Sprintf("the %s's queue on %s did not run dry: %v", name, queue.Stream, err))
			}
			cancel()
		}
	}
	r.fleet.stop()
	r.backend.stop()
	return backoff.Retry(ctx, func() (*evidence, error) {
		e := &evidence{
			sent: r.load.sent, rounds: rounds, ledger: r.backend.ledger, mishaps: append(mishaps, r.fleet.mishaps...),
			inputs: map[string][]input{}, commits: map[string][]commit{}, replies: map[string][]reply{},
			rows: map[string][]events.Status{}, bytes: map[string]uint64{},
		}
		if err := e.readStreams(ctx, r.admin); err != nil {
			return nil, err
		}
		return e, e.readTraces(ctx, r)
	}, backoff.WithMaxTries(3))
}

func (e *evidence) readStreams(ctx context.Context, b *bus.Bus) error {
	read := func(stream, prefix string, keep func(mailbox string, record *bus.Record) error) error {
		for record, err := range b.Scan(ctx, stream, prefix+">") {
			if err == nil {
				err = keep(strings.TrimPrefix(record.Subject, prefix), record)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
	err := read(bus.Input, "chat.in.", func(box string, record *bus.Record) error {
		turn, _ := events.ParseTurn(record.Data) // one that the load did not send matches nothing
		e.inputs[box] = append(e.inputs[box], input{record.Sequence, turn.ID})
		return nil
	})
	if err != nil {
		return err
	}
	err = read(bus.Replies, "reply.", func(box string, record *bus.Record) error {
		stored := reply{at: record.Time}
		err := json.Unmarshal(record.Data, &stored.Reply)
		e.replies[box] = append(e.replies[box], stored)
		return err
	})
	if err != nil {
		return err
	}
	boxes := mailbox.New(b, time.Hour)
	err = read(bus.Turns, "turn.", func(_ string, record *bus.Record) error {
		if mailbox.KindOf(record) == events.KindCheckpoint {
			return nil
		}
		env, err := boxes.Read(ctx, record)
		if err == nil {
			e.keep(env, record.Time)
		}
		return err
	})
	if err != nil {
		return err
	}
	streams := b.JS.ListStreams(ctx)
	for info := range streams.Info() {
		e.bytes[info.Config.Name] = info.State.Bytes
	}
	return streams.Err()
}

func (e *evidence) keep(env *events.Envelope, at time.Time) {
	if e.committed.add(env); env.Kind != events.KindCommit {
		return
	}
	c := commit{input: env.Position.Input, at: at, reply: *env.Reply, resent: env.Resent, held: env.Route.Method == events.RouteHeld}
	if env.Session != nil {
		c.number = env.Session.Turns
	}
	for _, call := range env.Calls {
		c.calls = append(c.calls, events.Call{Effect: call.Effect, Status: call.Status, Start: call.Start, Error: call.Error})
	}
	if e.commits[env.Position.Mailbox] = append(e.commits[env.Position.Mailbox], c); !env.Resent {
		e.committed.Turns++
	}
}

func (e *evidence) readTraces(ctx context.Context, r *rig) error {
	var rows, sums bytes.Buffer
	if err := r.traces.Query(ctx, "SELECT id, status FROM turns", &rows, false); err != nil {
		return err
	}
	for lines := bufio.NewScanner(&rows); lines.Scan(); {
		id, status, _ := strings.Cut(lines.Text(), "\t")
		e.rows[id] = append(e.rows[id], events.Status(status))
	}
	err := r.traces.Query(ctx, `SELECT (SELECT count() FROM turns), (SELECT count() FROM calls), count(), sum(prompt_tokens), sum(completion_tokens),
		(SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = currentDatabase()) FROM model_calls`, &sums, false)
	if err != nil {
		return err
	}
	var size uint64
	t := &e.traced
	_, err = fmt.Fscan(&sums, &t.Turns, &t.Calls, &t.ModelCalls, &t.PromptTokens, &t.CompletionTokens, &size)
	e.bytes["ClickHouse"] = size
	return err
}
