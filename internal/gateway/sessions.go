package gateway

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"time"

	"skillbus/internal/mailbox"
	"skillbus/pkg/events"
)

const (
	defaultPage = 100
	// maxPage is also how far back in a session a turn is looked for by its id.
	maxPage = 1000
)

// Transcript is a page of a session, the oldest turn first.
type Transcript struct {
	Session string  `json:"session"`
	Turns   []Entry `json:"turns"`
	// Before fetches the page before this one. It is absent on the first.
	Before string `json:"before,omitempty"`
}

// Entry is a customer's turn and its reply, or an operator's message alone.
type Entry struct {
	ID      string           `json:"id"`
	Time    time.Time        `json:"time"`
	Text    string           `json:"text,omitempty"`
	Confirm *events.Confirm  `json:"confirm,omitempty"`
	History []events.Earlier `json:"history,omitempty"`
	Reply   *events.Reply    `json:"reply"`
	// Calls and Desk are for operators alone.
	Calls []events.Call      `json:"calls,omitempty"`
	Desk  *events.DeskAction `json:"desk,omitempty"`
}

func (g *Gateway) getTranscript(w http.ResponseWriter, r *request) error {
	page, err := g.transcript(r, false)
	if err != nil {
		return err
	}
	return JSON(w, page)
}

func (g *Gateway) transcript(r *request, forOperator bool) (Transcript, error) {
	page, query := Transcript{Session: r.at.Session, Turns: []Entry{}}, r.URL.Query()
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultPage)))
	if err != nil || limit < 1 || limit > maxPage {
		return page, Invalid("limit must be a number from 1 to %d", maxPage)
	}
	from, err := strconv.ParseUint(cmp.Or(query.Get("before"), "0"), 10, 63)
	if err != nil {
		return page, Invalid("before takes the value that the later page gave")
	}
	for env, err := range g.Mailboxes.History(r.Context(), r.at, from) {
		if err != nil {
			return page, err
		}
		entry := Entry{ID: env.Turn.ID, Time: env.Received, Text: env.Turn.Text, Confirm: env.Turn.Confirm, History: env.Turn.History, Reply: r.shown(env.Reply)}
		if forOperator {
			entry.Calls, entry.Desk = env.Calls, env.Desk
		} else if env.Silent() {
			continue
		}
		if page.Turns = append(page.Turns, entry); len(page.Turns) == limit && env.Session.Previous != 0 {
			page.Before = strconv.FormatUint(env.Session.Previous, 10)
			break
		}
	}
	slices.Reverse(page.Turns)
	return page, nil
}

func (g *Gateway) findTurn(r *request) (*events.Envelope, error) {
	id, looked := r.PathValue("id"), 0
	for env, err := range g.Mailboxes.History(r.Context(), r.at, 0) {
		if err != nil || env.Turn.ID == id && !env.Silent() {
			return env, err
		} else if looked++; looked == maxPage {
			break
		}
	}
	return nil, Refuse(http.StatusNotFound, "no_such_turn", "none of the last %d turns that the session %.128q has answered has the id %.128q", maxPage, r.at.Session, id)
}

// storedReply finds a reply that was committed, and whose announcement was lost. It is asked again after an error.
func (g *Gateway) storedReply(ctx context.Context, at mailbox.Address, turn events.Turn) *events.Reply {
	const recent = 8
	looked := 0
	for env, err := range g.Mailboxes.History(ctx, mailbox.Address{Agent: at.Agent, User: at.User, Session: turn.Session}, 0) {
		if looked++; err != nil || looked > recent {
			break
		} else if env.Turn.ID == turn.ID && env.Desk == nil {
			return env.Reply
		}
	}
	return nil
}

func (g *Gateway) getReply(w http.ResponseWriter, r *request) error {
	env, err := g.findTurn(r)
	if err != nil {
		return err
	}
	return JSON(w, r.shown(env.Reply))
}
