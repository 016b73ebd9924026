package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// kind is a sort of turn, and the outcome that it must have.
type kind struct {
	agent, tool string
	// share is its percentage of the load. A kind with none is a fault.
	share  int
	status events.Status
	code   events.Code
}

var kinds = map[string]kind{
	"chat":           {shop, "", 62, events.StatusOK, ""},
	"ponder":         {shop, "", 2, events.StatusOK, ""},
	"look":           {shop, "look", 20, events.StatusOK, ""},
	"pay":            {shop, "pay", 12, events.StatusOK, ""},
	"note":           {shop, "note", 4, events.StatusOK, ""},
	"model-slow":     {shop, "", 0, events.StatusOK, ""},
	"model-minutes":  {shop, "", 0, events.StatusOK, ""},
	"model-hangs":    {impatient, "", 0, events.StatusError, events.CodeModelFailed},
	"model-floods":   {impatient, "", 0, events.StatusError, events.CodeModelFailed},
	"model-nonsense": {impatient, "", 0, events.StatusError, events.CodeModelFailed},
	"tool-slow":      {shop, "pay", 0, events.StatusOK, ""},
	"tool-hangs":     {unbroken, "pay", 0, events.StatusHandoff, ""},
	"tool-floods":    {unbroken, "look", 0, events.StatusError, events.CodeToolFailed},
	"tool-nonsense":  {shop, "look", 0, events.StatusOK, ""},
	"crash":          {shop, "", 0, events.StatusError, events.CodeCrashed},
}

func drawKind(random *rand.Rand) string {
	left := random.IntN(100)
	for _, name := range []string{"ponder", "look", "pay", "note"} {
		if left -= kinds[name].share; left < 0 {
			return name
		}
	}
	return "chat"
}

// sent is a turn that the broker has acknowledged.
type sent struct {
	mailbox, id, kind string
	input             uint64
	at                time.Time
}

// load is the users. Those of the shop connect as its confined client.
type load struct {
	*rig
	conn  *nats.Conn
	js    jetstream.JetStream
	pace  *rate.Limiter
	ids   atomic.Int64
	heard sync.Map
	// lastReply is a sequence that REPLIES has reached.
	lastReply atomic.Uint64
	// refused counts the sends that were not acknowledged, and unheard the waits that only REPLIES could end.
	refused, unheard atomic.Int64
	// full counts the sends that the broker refused for lack of storage.
	full atomic.Int64

	mu   sync.Mutex
	sent []sent
	// waiting has, for each user who waits for ordinary turns, since when.
	waiting map[string]time.Time
}

func newLoad(r *rig) (l *load, err error) {
	l = &load{rig: r, pace: rate.NewLimiter(rate.Limit(r.rate), 1), waiting: map[string]time.Time{}}
	l.conn, err = r.cluster.Connect(shop, nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.PingInterval(2*time.Second))
	if err != nil {
		return nil, err
	}
	if l.js, err = jetstream.New(l.conn); err != nil {
		return nil, err
	}
	for agent, conn := range map[string]*nats.Conn{shop: l.conn, impatient: r.admin.Conn, unbroken: r.admin.Conn} {
		if err == nil {
			_, err = conn.Subscribe("chat.out."+agent+".*", l.hear)
		}
	}
	return l, err
}

func (l *load) hear(message *nats.Msg) {
	if sequence, err := strconv.ParseUint(message.Header.Get(jetstream.SequenceHeader), 10, 64); err == nil {
		l.lastReply.Store(sequence)
	}
	var reply events.Reply
	if json.Unmarshal(message.Data, &reply) != nil {
		return // the checker reads the same bytes
	}
	if value, awaited := l.heard.LoadAndDelete(reply.ID); awaited {
		if listener, ok := value.(chan events.Reply); ok {
			listener <- reply
		}
	}
}

// talk is one user, who sends one turn or a burst, and waits for the answers, until talking ends.
func (l *load) talk(ctx, talking context.Context, number int) {
	const sessionTurns = 20
	random, user := rand.New(rand.NewPCG(l.seed, uint64(number))), fmt.Sprint("user-", number)
	for session, turns := 1, 0; ; {
		var burst []string
		for more := true; more; more = random.IntN(5) == 0 {
			if l.pace.Wait(talking) != nil {
				return
			}
			burst = append(burst, drawKind(random))
		}
		l.setWaiting(user, true)
		reply := l.converse(ctx, user, fmt.Sprint("s", session), random, burst...)
		l.setWaiting(user, false)
		if turns += len(burst); turns >= sessionTurns || reply.Status == events.StatusHandoff {
			session, turns = session+1, 0
		}
	}
}

// converse sends turns of some kinds, and returns the reply to the last, or nothing if ctx ends first.
func (l *load) converse(ctx context.Context, user, session string, random *rand.Rand, burst ...string) events.Reply {
	listener, agent := make(chan events.Reply, 1), kinds[burst[0]].agent
	id, after := "", l.lastReply.Load()
	for i, name := range burst {
		if id = fmt.Sprint("t", l.ids.Add(1)); i == len(burst)-1 {
			l.heard.Store(id, listener)
		}
		l.send(ctx, agent, user, name, events.Turn{ID: id, Session: session, Text: name + " " + id + " " + prose(random.IntN, 12)})
	}
	for ctx.Err() == nil {
		select {
		case reply := <-listener:
			return reply
		case <-ctx.Done():
		case <-time.After(l.ackWait / 2):
			// A plain subscription misses what is published while a node is down.
			if reply := l.stored(ctx, agent, user, id, &after); reply != nil {
				if _, missed := l.heard.LoadAndDelete(id); missed {
					l.unheard.Add(1)
				}
				return *reply
			}
		}
	}
	return events.Reply{}
}

// stored looks in REPLIES for the answer to a turn that was sent after a reply of that sequence.
func (l *load) stored(ctx context.Context, agent, user, id string, after *uint64) *events.Reply {
	for {
		record, _ := l.admin.Next(ctx, bus.Replies, events.ReplySubject(agent, user), *after) // it is asked again
		if record == nil {
			return nil
		}
		var reply events.Reply
		if *after = record.Sequence; json.Unmarshal(record.Data, &reply) == nil && reply.ID == id {
			return &reply
		}
	}
}

// send does as a client should: it sends the same id again until the broker has acknowledged it.
func (l *load) send(ctx context.Context, agent, user, kind string, turn events.Turn) {
	js := l.js
	if agent != shop {
		js = l.admin.JS
	}
	data, _ := json.Marshal(turn) // it holds only strings
	for ; ctx.Err() == nil; sleep(ctx, l.ackWait/10) {
		attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
		ack, err := js.Publish(attempt, events.InSubject(agent, user), data)
		if cancel(); err == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.sent = append(l.sent, sent{agent + "." + user, turn.ID, kind, ack.Sequence, time.Now()})
			return
		}
		if l.refused.Add(1); strings.Contains(err.Error(), "resource limits exceeded") {
			l.full.Add(1)
		}
	}
}

func (l *load) setWaiting(user string, waiting bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if delete(l.waiting, user); waiting {
		l.waiting[user] = time.Now()
	}
}

// waitingSince returns the users who have been waiting since before a time.
func (l *load) waitingSince(t time.Time) (users []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for user, since := range l.waiting {
		if since.Before(t) {
			users = append(users, user)
		}
	}
	return users
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.sent)
}
