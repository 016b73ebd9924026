// Package client sends turns to skillbus over NATS, and waits for or streams their replies.
package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nuid"

	"skillbus/pkg/events"
)

// Client is safe for concurrent use.
type Client struct {
	// Stored, if set, returns a turn's reply if it has one yet. It is asked before a turn is sent again, and
	// when a reply is slow to come, since a cluster that changes leaders can store a reply and never announce it.
	Stored func(ctx context.Context, agent, user string, turn events.Turn) *events.Reply

	conn *nats.Conn
	js   jetstream.JetStream
}

// New makes a client on a connection, which stays the caller's to close.
func New(conn *nats.Conn) (*Client, error) {
	js, err := jetstream.New(conn)
	return &Client{conn: conn, js: js}, err
}

// Send returns once the broker has stored the turn, and gives the turn's id. The turn will get exactly one outcome.
func (c *Client) Send(ctx context.Context, agent, user string, turn events.Turn) (id string, err error) {
	if err := checkAddress(agent, user); err != nil {
		return "", err
	}
	turn.ID = cmp.Or(turn.ID, nuid.Next())
	// No reply could be matched to a turn whose id or session is refused.
	if utf8.RuneCountInString(turn.ID) > events.MaxNameRunes || utf8.RuneCountInString(turn.Session) > events.MaxNameRunes || !utf8.ValidString(turn.ID+turn.Session) {
		return "", fmt.Errorf("a turn's id and session must be text of at most %d characters", events.MaxNameRunes)
	}
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false) // escapes would count against the turn's size
	if err := encoder.Encode(turn); err != nil {
		return "", err
	}
	return turn.ID, c.publish(ctx, events.InSubject(agent, user), bytes.TrimSpace(data.Bytes()), func(ctx context.Context) bool {
		return c.Stored != nil && c.Stored(ctx, agent, user, turn) != nil
	})
}

// A publish that is not acknowledged within ackTime is made again, for as long as sendTime.
const (
	ackTime  = 5 * time.Second
	sendTime = time.Minute
)

// publish rides out a change of leaders. The turn's id keeps it from running twice.
func (c *Client) publish(ctx context.Context, subject string, data []byte, answered func(context.Context) bool) error {
	for start := time.Now(); ; {
		attempt, cancel := context.WithTimeout(ctx, ackTime)
		_, err := c.js.Publish(attempt, subject, data)
		cancel()
		noStream := errors.Is(err, jetstream.ErrNoStreamResponse)
		passing := errors.Is(err, context.DeadlineExceeded) || noStream && c.conn.ConnectedClusterName() != ""
		if passing && ctx.Err() == nil && time.Since(start) < sendTime {
			look, cancel := context.WithTimeout(ctx, ackTime)
			stored := answered(look)
			if cancel(); stored || ctx.Err() != nil {
				return ctx.Err()
			}
			continue
		} else if noStream {
			return fmt.Errorf("the broker has no skillbus streams; start a server on it, or run \"skillbus setup\": %w", err)
		}
		return err
	}
}

func checkAddress(agent, user string) error {
	if user == "" {
		return errors.New("the user's name is empty")
	}
	return events.CheckAgent(agent)
}

// Ask sends a turn and waits for its reply. A turn that failed is a reply with an error in it, and not an error of Ask.
// If ctx ends first, the turn may still run: ask again with the same id to get its reply.
func (c *Client) Ask(ctx context.Context, agent, user string, turn events.Turn) (events.Reply, error) {
	return c.Stream(ctx, agent, user, turn, nil)
}

// Stream is Ask that also passes on the reply's text as it is generated.
func (c *Client) Stream(ctx context.Context, agent, user string, turn events.Turn, onDelta func(events.Delta)) (events.Reply, error) {
	if err := checkAddress(agent, user); err != nil {
		return events.Reply{}, err
	}
	turn.ID, turn.Session = cmp.Or(turn.ID, nuid.Next()), cmp.Or(turn.Session, events.DefaultSession)
	subjects := []string{events.OutSubject(agent, user)}
	if onDelta != nil {
		turn.Stream, subjects = true, append(subjects, events.DeltaSubject(agent, user))
	}
	// One channel keeps the deltas ahead of their reply.
	messages := make(chan *nats.Msg, 1024)
	var replies *nats.Subscription
	for _, subject := range subjects {
		subscription, err := c.conn.ChanSubscribe(subject, messages)
		if err != nil {
			return events.Reply{}, err
		}
		defer subscription.Unsubscribe() //nolint:errcheck // it fails only on a closed connection
		replies = cmp.Or(replies, subscription)
	}
	gaps := func() uint64 {
		dropped, _ := replies.Dropped()
		return c.conn.Stats().Reconnects + uint64(max(dropped, 0))
	}
	for silence := longSilence; ; silence *= 2 {
		before, sent := gaps(), time.Now()
		if _, err := c.Send(ctx, agent, user, turn); err != nil {
			return events.Reply{}, err
		}
		// A reply that came during a gap is lost to a plain subscription. A resend gets it again.
		reply, err := await(ctx, messages, &turn, subjects[0], onDelta, func(waited int) (*events.Reply, bool) {
			gap := gaps() != before
			if c.Stored != nil && (gap || waited%lookEvery == 0) {
				if reply := c.Stored(ctx, agent, user, turn); reply != nil {
					return reply, true
				}
			}
			suspect := c.Stored == nil && c.conn.ConnectedClusterName() != "" && time.Since(sent) > silence
			return nil, suspect || gap || c.conn.IsClosed()
		})
		if !errors.Is(err, errGap) {
			return reply, err
		}
	}
}

const (
	// A wait asks Stored every so many seconds. With no Stored, it sends the turn to a cluster again after longSilence.
	lookEvery   = 5
	longSilence = 30 * time.Second
)

var errGap = errors.New("the subscription has missed messages")

func await(ctx context.Context, messages <-chan *nats.Msg, turn *events.Turn, out string, onDelta func(events.Delta), missed func(seconds int) (*events.Reply, bool)) (events.Reply, error) {
	check := time.NewTicker(time.Second)
	defer check.Stop()
	for seconds := 0; ; {
		select {
		case <-ctx.Done():
			return events.Reply{}, fmt.Errorf("wait for the reply to %s: %w", turn.ID, ctx.Err())
		case <-check.C:
			seconds++
			if reply, gap := missed(seconds); reply != nil {
				return *reply, nil
			} else if gap {
				return events.Reply{}, errGap
			}
		case message := <-messages:
			var reply events.Reply
			var delta events.Delta
			if message.Subject == out {
				if json.Unmarshal(message.Data, &reply) == nil && answers(reply.ID, reply.Session, turn) {
					return reply, nil
				}
			} else if json.Unmarshal(message.Data, &delta) == nil && answers(delta.ID, delta.Session, turn) {
				onDelta(delta)
			}
		}
	}
}

func answers(id, session string, turn *events.Turn) bool {
	return id == turn.ID && session == turn.Session
}
