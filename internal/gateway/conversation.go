package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"skillbus/internal/bus"
	"skillbus/internal/mailbox"
	"skillbus/pkg/events"
)

// OpenAI's clients name no session: they send the whole conversation again. So each answer leaves a ticket, which is
// found by the hash of the conversation so far and leads to its session. A ticket is used once. Two conversations that
// read alike therefore never share a session, and one that is edited or regenerated gets a new one.
const (
	ticketLife  = 7 * 24 * time.Hour
	requestLife = 24 * time.Hour
)

// Ticket leads a conversation to its session.
type Ticket struct {
	Format  int    `json:"format"`
	User    string `json:"user"`
	Session string `json:"session"`
	// Fresh says that the session must be started from the client's history.
	Fresh bool `json:"fresh,omitempty"`
}

// conversation is a chat request's place among the sessions.
type conversation struct {
	*Gateway
	// owner is what the client's conversations have in common: their key, and their user or else their metadata.
	owner   string
	agent   string
	history []events.Earlier
	Ticket
	// resent marks a request whose Idempotency-Key has been seen.
	resent bool
}

func (g *Gateway) findConversation(r *request, chat *chatRequest, history []events.Earlier, key string) (*conversation, error) {
	c := &conversation{Gateway: g, agent: r.at.Agent, history: history, owner: fmt.Sprintf("%q %q", r.caller.Key, r.at.User)}
	if r.at.User == "" && len(chat.Metadata) > 0 {
		// Tools can be bound to metadata, so it may be all that tells two customers apart.
		metadata, _ := json.Marshal(chat.Metadata) // it was decoded from JSON
		c.owner += string(metadata)
	}
	if key == "" {
		return c, c.redeem(r.Context(), r.at.User)
	}
	subject := fmt.Sprintf("desk.request.%s.%s.%s", c.agent, cmp.Or(events.EncodeToken(r.at.User), bus.Nobody), c.hash(key, fmt.Sprint(chat.Messages)))
	for {
		sequence, err := g.Bus.Load(r.Context(), bus.Desk, subject, &c.Ticket)
		if c.resent = sequence != 0; err != nil || c.resent {
			return c, err
		}
		if err = c.redeem(r.Context(), r.at.User); err == nil {
			err = g.Bus.Store(r.Context(), subject, c.Ticket, 0, requestLife)
		}
		if !errors.Is(err, bus.ErrConflict) {
			return c, err
		}
	}
}

// hash ignores white space, which clients trim and rewrap.
func (c *conversation) hash(more ...string) string {
	sum := sha256.New()
	add := func(text string) { fmt.Fprintf(sum, "%d %s", len(text), text) }
	add(c.owner)
	for _, earlier := range c.history {
		more = append(more, earlier.Text, earlier.Reply)
	}
	for _, text := range more {
		add(strings.Join(strings.Fields(text), " "))
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:16])
}

// redeem takes a ticket for the history, or else starts a session. With no user, the session has one to itself.
func (c *conversation) redeem(ctx context.Context, user string) error {
	for len(c.history) > 0 {
		record, err := c.Bus.Last(ctx, bus.Desk, "desk.ticket-"+c.hash()+"."+c.agent+".*.*")
		if err != nil {
			return err
		} else if record == nil {
			break
		}
		if taken, err := c.Bus.Take(ctx, bus.Desk, record.Sequence); err != nil {
			return err
		} else if taken {
			c.Ticket = Ticket{}
			return c.Bus.Unpack(ctx, record, &c.Ticket)
		}
	}
	name := strings.ToLower(rand.Text())
	c.Ticket = Ticket{events.Format, cmp.Or(user, "anonymous-"+name), "chat-" + name[:12], true}
	return nil
}

// extend leaves the ticket for the conversation's next request.
func (c *conversation) extend(ctx context.Context, turn *events.Turn, answer string) error {
	if c.resent {
		latest, err := c.Mailboxes.Latest(ctx, mailbox.Address{Agent: c.agent, User: c.User, Session: c.Session})
		if err != nil || latest == nil || latest.Turn.ID != turn.ID {
			return err // the session has moved on, so its ticket has been used
		}
	}
	c.history = append(c.history, events.Earlier{Text: turn.Text, Reply: answer})
	subject := fmt.Sprintf("desk.ticket-%s.%s.%s.%s", c.hash(), c.agent, events.EncodeToken(c.User), c.Session)
	if err := c.Bus.Store(ctx, subject, Ticket{events.Format, c.User, c.Session, false}, 0, ticketLife); !errors.Is(err, bus.ErrConflict) {
		return err
	}
	return nil
}
