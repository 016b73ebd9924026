package gateway

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nuid"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// replyTime is how long a request waits for its turn, which runs on regardless.
const replyTime = 10 * time.Minute

// accepted opens a turn's stream, so that a client that is cut off knows which id to send again.
type accepted struct {
	ID      string `json:"id"`
	Session string `json:"session"`
}

func (g *Gateway) postTurn(w http.ResponseWriter, r *request) error {
	data, err := readBody(w, r.Request, events.MaxTurnBytes)
	if err != nil {
		return err
	}
	turn, problem := events.ParseTurn(data)
	if problem != nil {
		return turnError{problem, &turn}
	}
	key, err := idempotencyKey(r)
	if err != nil {
		return err
	}
	turn.ID, turn.Session = cmp.Or(turn.ID, key, nuid.Next()), cmp.Or(turn.Session, events.DefaultSession)
	leave, err := g.limits.enter(r.at)
	if err != nil {
		return turnError{err, &turn}
	}
	defer leave()
	if turn.Stream || strings.Contains(r.Header.Get("Accept"), "text/event-stream") {
		g.streamTurn(w, r, turn)
		return nil
	}
	reply, err := g.ask(r, turn, nil)
	if err != nil {
		return err
	}
	return respond(w, statusOf(reply), reply)
}

func (g *Gateway) streamTurn(w http.ResponseWriter, r *request, turn events.Turn) {
	stream := openStream(w)
	defer stream.close()
	stream.send("turn", "", accepted{turn.ID, turn.Session})
	reply, err := g.ask(r, turn, func(delta events.Delta) { stream.send("delta", "", delta) })
	if err != nil {
		_, body := explain(r.Request, err)
		stream.send("error", "", body)
		return
	}
	stream.send("reply", "", reply)
}

// ask runs a turn as the request's user.
func (g *Gateway) ask(r *request, turn events.Turn, onDelta func(events.Delta)) (*events.Reply, error) {
	ctx, cancel := context.WithTimeout(r.Context(), replyTime)
	defer cancel()
	turn.Traceparent = cmp.Or(turn.Traceparent, events.Traceparent(r.Header.Get("Traceparent")))
	sender, sent, forgotten := *g.client, time.Now(), false
	sender.Stored = func(ctx context.Context, _, _ string, turn events.Turn) *events.Reply {
		// An erased turn gets no reply, and must not be sent again. An error leaves the question for the next look.
		cut, _ := g.Bus.Erased(ctx, bus.Origin{Mailbox: r.at.Agent + "." + events.EncodeToken(r.at.User)})
		if forgotten = cut != nil && cut.Time.After(sent); forgotten {
			cancel()
		}
		return g.storedReply(ctx, r.at, turn)
	}
	reply, err := sender.Stream(ctx, r.at.Agent, r.at.User, turn, onDelta)
	if err != nil && forgotten {
		err = Refuse(http.StatusGone, "forgotten", "the user was erased while the turn waited, so it has no reply")
	}
	if err != nil {
		return nil, turnError{err, &turn}
	}
	return r.shown(&reply), nil
}

// shown keeps from a customer's browser what an error says about the back end.
func (r *request) shown(reply *events.Reply) *events.Reply {
	if r.caller.User == "" || reply.Error == nil || statuses[reply.Error.Code] != 0 {
		return reply
	}
	plain := *reply
	plain.Error = events.Errorf(reply.Error.Code, "the turn's trace has the details")
	return &plain
}

func statusOf(reply *events.Reply) int {
	if reply.Error == nil {
		return http.StatusOK
	}
	return cmp.Or(statuses[reply.Error.Code], http.StatusOK)
}

func idempotencyKey(r *request) (string, error) {
	key := r.Header.Get("Idempotency-Key")
	if !utf8.ValidString(key) || utf8.RuneCountInString(key) > events.MaxNameRunes {
		return "", Invalid("Idempotency-Key must be text of at most %d characters", events.MaxNameRunes)
	}
	return key, nil
}
