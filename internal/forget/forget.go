// Package forget erases a user from the broker and from ClickHouse. docs/data.md says what that leaves.
package forget

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"skillbus/internal/bus"
	"skillbus/internal/warehouse"
	"skillbus/internal/worker"
	"skillbus/pkg/events"
)

// tracerPatience is how long a tracer is given to finish the batch in its hands. One that takes longer removes the
// user's rows itself.
const tracerPatience = 5 * time.Second

// places lists where a user's messages are, with %s for "<agent>.<user>". INPUT is first: were the cursor in TURNS to go
// before the inputs behind it, they would all run again.
var places = []struct{ stream, filter string }{
	{bus.Input, "chat.in.%s"},
	{bus.Stages, "turn.*.%s.*"},
	{bus.Turns, "turn.*.%s"},
	{bus.Replies, "reply.%s"},
	{bus.Notes, "notes.%s.*"},
	{bus.Desk, "desk.*.%s.*"},
	{bus.Hooks, "hook.%s.*"},
}

// Receipt says what was erased.
type Receipt struct {
	Agent string    `json:"agent"`
	User  string    `json:"user"`
	Time  time.Time `json:"time"`
	// Records counts by stream or store, and Rows by table. Rows is nil until ClickHouse has been done.
	Records map[string]uint64 `json:"records"`
	Rows    map[string]uint64 `json:"rows"`
	// Traced says that a tracer has run on this broker, so that some ClickHouse may hold the user.
	Traced bool `json:"-"`

	cut bus.Cut
}

// Check says why no user can have this agent and name.
func Check(agent, user string) error {
	if user == "" {
		return errors.New("the user's name is empty")
	}
	return events.CheckAgent(agent)
}

// FromBroker stops a user's work on every worker, and erases them from the broker. It is safe to repeat.
func FromBroker(ctx context.Context, b *bus.Bus, agent, user string) (*Receipt, error) {
	if err := Check(agent, user); err != nil {
		return nil, err
	}
	r := &Receipt{Agent: agent, User: user, Records: map[string]uint64{}}
	_, err := b.Erase(ctx, agent, user, func(cut bus.Cut) error {
		r.Time, r.cut = cut.Time, cut
		if err := r.awaitTracer(ctx, b); err != nil {
			return err
		}
		if err := r.purgeStreams(ctx, b); err != nil {
			return err
		}
		return r.purgePayloads(ctx, b)
	})
	return r, err
}

// awaitTracer lets the inserts that began before the cut land, so that FromTraces finds their rows.
func (r *Receipt) awaitTracer(ctx context.Context, b *bus.Bus) error {
	var inHand uint64
	for start := time.Now(); time.Since(start) < tracerPatience; time.Sleep(50 * time.Millisecond) {
		consumer, err := b.JS.Consumer(ctx, bus.Turns, b.Consumer(worker.TraceQueue))
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			return nil
		} else if err != nil {
			return fmt.Errorf("ask after the tracer: %w", err)
		}
		info := consumer.CachedInfo()
		if !r.Traced {
			r.Traced, inHand = true, min(info.Delivered.Stream, r.cut.Through[bus.Turns])
		}
		if info.NumAckPending == 0 || info.AckFloor.Stream >= inHand {
			break
		}
	}
	return nil
}

func (r *Receipt) purgeStreams(ctx context.Context, b *bus.Bus) error {
	mailboxes, err := r.spellings(ctx, b)
	if err != nil {
		return err
	}
	for _, place := range places {
		for _, mailbox := range mailboxes {
			count, err := b.Purge(ctx, place.stream, fmt.Sprintf(place.filter, mailbox), r.cut.Through[place.stream])
			if err != nil {
				return err
			}
			r.Records[place.stream] += count
		}
	}
	return nil
}

// spellings finds each mailbox of the user: "%61nn" is "ann" too. REPLIES is purged after the others and outlives them,
// but an operator's action leaves no reply, and a waiting turn has none yet.
func (r *Receipt) spellings(ctx context.Context, b *bus.Bus) ([]string, error) {
	mailboxes := []string{r.Agent + "." + events.EncodeToken(r.User)}
	for name, prefix := range map[string]string{bus.Input: "chat.in.", bus.Turns: "turn.done.", bus.Replies: "reply."} {
		subjects, err := b.Subjects(ctx, name, prefix+r.Agent+".*")
		if err != nil {
			return nil, err
		}
		for _, subject := range subjects {
			// These tokens name no user, and would purge the records of others.
			if token := subject[len(prefix+r.Agent+"."):]; !slices.Contains([]string{"*", ">", bus.Nobody}, token) && bus.UserOf(token) == r.User {
				mailboxes = append(mailboxes, subject[len(prefix):])
			}
		}
	}
	slices.Sort(mailboxes)
	return slices.Compact(mailboxes), nil
}

// purgePayloads goes by the objects' names, each of which starts with its record's subject.
func (r *Receipt) purgePayloads(ctx context.Context, b *bus.Bus) error {
	r.Records[bus.Payloads] = 0
	for object, err := range b.AllPayloads(ctx) {
		if err != nil {
			return err
		} else if !r.owns(object.Name[:max(0, strings.LastIndexByte(object.Name, '/'))]) {
			continue
		}
		count, err := b.PurgePayload(ctx, object, r.cut.Through[bus.ObjectStream(bus.Payloads)])
		if err != nil {
			return err
		}
		r.Records[bus.Payloads] += count
	}
	return nil
}

func (r *Receipt) owns(subject string) bool {
	tokens := strings.Split(subject, ".")
	for _, place := range places {
		pattern := strings.Split(place.filter, ".")
		if at := slices.Index(pattern, "%s"); tokens[0] == pattern[0] && len(tokens) > at+1 {
			return tokens[at] == r.Agent && bus.UserOf(tokens[at+1]) == r.User
		}
	}
	return false
}

// FromTraces erases from ClickHouse what FromBroker erased from the broker.
func (r *Receipt) FromTraces(ctx context.Context, dsn string) error {
	store, err := warehouse.Open(warehouse.Options{DSN: dsn})
	if err != nil {
		return err
	}
	r.Rows, err = store.Forget(ctx, warehouse.Erasure{Agent: r.Agent, User: r.User, Epoch: r.cut.Epoch, Input: r.cut.Through[bus.Input]})
	return errors.Join(err, store.Close())
}

// Unfinished words the error of an erasure that is done in the broker, and not in ClickHouse.
func Unfinished(cause error) error {
	return fmt.Errorf("the user is erased from the broker, but not from ClickHouse, so forget them again: %w", cause)
}
