package gateway

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// recheck is how often a stream of replies looks at its credential again, and for a reply whose signal was lost.
const recheck = 5 * time.Second

// followReplies streams a user's replies, an operator's among them, from where the client left off.
func (g *Gateway) followReplies(w http.ResponseWriter, r *request) error {
	leave, err := g.limits.enter(r.at)
	if err != nil {
		return err
	}
	defer leave()
	// The subscription only says when to look. What is sent comes from the stream, so nothing is missed or doubled.
	signal := make(chan struct{}, 1)
	subscription, err := g.Bus.Conn.Subscribe(events.OutSubject(r.at.Agent, r.at.User), func(*nats.Msg) {
		select {
		case signal <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return err
	}
	defer subscription.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
	after, err := g.startOfReplies(r)
	if err != nil {
		return err
	}
	stream, ticker := openStream(w), time.NewTicker(recheck)
	defer stream.close()
	defer ticker.Stop()
	stream.sendText("open", strconv.FormatUint(after, 10), "{}")
	// Whatever ends the stream, the client connects again, and is told then what is wrong.
	for g.sendReplies(stream, r, &after) == nil {
		select {
		case <-signal:
			continue
		case <-ticker.C:
			if g.identify(r) == nil {
				continue
			}
		case <-r.Context().Done():
		case <-g.stopping:
		}
		break
	}
	return nil
}

func (g *Gateway) startOfReplies(r *request) (uint64, error) {
	if given := cmp.Or(r.Header.Get("Last-Event-ID"), r.URL.Query().Get("after")); given != "" {
		after, err := strconv.ParseUint(given, 10, 63)
		if err != nil {
			return 0, Invalid("after and Last-Event-ID take the id of an event, or 0 for all replies")
		}
		return after, nil
	}
	last, err := g.Bus.Last(r.Context(), bus.Replies, events.ReplySubject(r.at.Agent, r.at.User))
	return cmp.Or(last, &bus.Record{}).Sequence, err
}

func (g *Gateway) sendReplies(stream *eventStream, r *request, after *uint64) error {
	for session := r.URL.Query().Get("session"); ; {
		record, err := g.Bus.Next(r.Context(), bus.Replies, events.ReplySubject(r.at.Agent, r.at.User), *after)
		if record == nil {
			return err
		}
		var reply events.Reply
		if *after = record.Sequence; json.Unmarshal(record.Data, &reply) == nil && cmp.Or(session, reply.Session) == reply.Session {
			stream.send("reply", strconv.FormatUint(*after, 10), r.shown(&reply))
		}
	}
}
