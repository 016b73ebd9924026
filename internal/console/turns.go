package console

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"skillbus/internal/gateway"
	"skillbus/internal/mailbox"
	"skillbus/internal/warehouse"
)

const (
	pageSize = 50
	// patience is how long a search runs before it answers with what it has. The page then asks for the rest.
	patience = 250 * time.Millisecond
	// recentTurns is how far back in a session the stream is read for a turn.
	recentTurns = 200
)

func filterOf(query url.Values) (warehouse.Search, error) {
	s := warehouse.Search{
		Text: strings.TrimSpace(query.Get("q")), Rating: query.Get("rating"), Tool: query.Get("tool"), ToolError: query.Get("tool_error"),
		Bot: query.Has("bot"), Repeated: query.Has("repeated"), Equal: map[string]string{}, Limit: pageSize, Patience: patience,
	}
	for _, column := range warehouse.Searchable {
		if query.Has(column) {
			s.Equal[column] = query.Get(column)
		}
	}
	slower, err := strconv.ParseUint(cmp.Or(query.Get("slower"), "0"), 10, 32)
	if s.Slower = time.Duration(slower) * time.Millisecond; err != nil {
		return s, gateway.Invalid("slower must be a whole number of milliseconds")
	}
	if query.Has("before") {
		at, badTime := time.Parse(time.RFC3339, query.Get("before"))
		input, badInput := strconv.ParseUint(query.Get("before_input"), 10, 64)
		if s.Before = (warehouse.Cursor{Time: at, Input: input}); badTime != nil || badInput != nil {
			return s, gateway.Invalid("before and before_input take the values that the page before gave")
		}
	}
	return s, nil
}

func (c *console) turns(ctx context.Context, v *view) (warehouse.Found, error) {
	v.filter.Agent, v.filter.Span = v.agent, v.Span
	return v.store.Search(ctx, v.filter)
}

// turn serves a trace. The stream stands in for a ClickHouse that is off or a moment behind, and with "live" is read alone.
func (c *console) turn(w http.ResponseWriter, r *http.Request) (err error) {
	query := r.URL.Query()
	q := warehouse.TraceQuery{Agent: r.PathValue("agent"), User: query.Get("user"), Session: query.Get("session"), ID: query.Get("id")}
	if query.Has("at") {
		q.At, err = time.Parse(time.RFC3339, query.Get("at"))
	}
	if err != nil || q.User == "" || q.Session == "" || q.ID == "" {
		return gateway.Invalid("name the turn by user, session and id, and if need be by its time in at")
	}
	ctx, cancel := context.WithTimeout(r.Context(), queryTime)
	defer cancel()
	var trace *warehouse.Trace
	var unread error
	if store, err := c.warehouse(); err == nil && !query.Has("live") {
		trace, unread = store.Trace(ctx, q)
	}
	if trace == nil {
		trace, err = c.recentTrace(r.Context(), q)
	}
	switch {
	case trace != nil:
		return gateway.JSON(w, trace)
	case err != nil:
		return err
	case unread != nil && !errors.Is(unread, warehouse.ErrNotFound):
		return unreadable(unread)
	}
	return gateway.Refuse(http.StatusNotFound, "no_such_turn", "there is no such turn; it may have passed its retention, or its user was forgotten")
}

func (c *console) recentTrace(ctx context.Context, q warehouse.TraceQuery) (*warehouse.Trace, error) {
	looked := 0
	for env, err := range c.Mailboxes.History(ctx, mailbox.Address{Agent: q.Agent, User: q.User, Session: q.Session}, 0) {
		if looked++; err != nil || looked > recentTurns {
			return nil, err
		}
		if env.Turn.ID != q.ID || !q.At.IsZero() && q.At.UnixMicro() != env.Received.UnixMicro() {
			continue
		}
		if err := c.Mailboxes.FillPrefixes(ctx, env); err != nil {
			return nil, err
		}
		return warehouse.TraceOf(env, c.Config.UnmaskedTraces), nil
	}
	return nil, nil
}
