package gateway

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"skillbus/internal/access"
	"skillbus/internal/mailbox"
	"skillbus/pkg/events"
)

// actionTime is how long an operator waits for their action, which queues behind the customer's turns.
const actionTime = 2 * time.Minute

// Desk is all that an operator needs to know of a session.
type Desk struct {
	Agent string `json:"agent"`
	User  string `json:"user"`
	Transcript
	// Case is null while the bot has the session.
	Case  *events.Case            `json:"case"`
	Skill string                  `json:"skill,omitempty"`
	State map[string]events.Field `json:"state,omitempty"`
	// Unknown are the calls to settle, and Late is what their tools have answered since.
	Unknown []events.Call `json:"unknown,omitempty"`
	Late    []events.Call `json:"late,omitempty"`
}

func (g *Gateway) listCases(w http.ResponseWriter, r *http.Request) error {
	cases, err := g.Mailboxes.Inbox(r.Context())
	if err != nil {
		return err
	}
	agent := r.URL.Query().Get("agent")
	cases = slices.DeleteFunc(cases, func(entry mailbox.InboxEntry) bool { return agent != "" && entry.Agent != agent })
	return JSON(w, map[string][]mailbox.InboxEntry{"cases": append([]mailbox.InboxEntry{}, cases...)})
}

func (g *Gateway) getDesk(w http.ResponseWriter, r *http.Request) error {
	at := Address(r)
	latest, err := g.Mailboxes.Latest(r.Context(), at)
	if err != nil {
		return err
	} else if latest == nil {
		return Refuse(http.StatusNotFound, "no_such_session", "the user has no session named %.128q", at.Session)
	}
	s := latest.Session
	desk := Desk{Agent: at.Agent, User: at.User, Case: s.Case, Skill: s.Skill, State: s.Fields, Unknown: s.Unknown}
	if desk.Transcript, err = g.transcript(&request{r, access.Caller{Admin: true}, at}, true); err != nil {
		return err
	}
	if desk.Late, err = g.Mailboxes.LateResults(r.Context(), at, s.Unknown); err != nil {
		return err
	}
	return JSON(w, desk)
}

func (g *Gateway) postDesk(w http.ResponseWriter, r *http.Request) error {
	var action events.DeskAction
	if err := Read(w, r, &action); err != nil {
		return err
	}
	at := Address(r)
	switch action.Text = strings.TrimSpace(action.Text); {
	case action.Text == "" && !action.TakeOver && !action.HandBack && len(action.Settle) == 0:
		return Invalid("give at least one of take_over, text, settle and hand_back")
	case max(len([]rune(action.ID)), len([]rune(action.Operator)), len([]rune(at.Session))) > events.MaxNameRunes:
		return Invalid("id, operator and the session may each have %d characters", events.MaxNameRunes)
	}
	if err := g.permit(&request{r, access.Caller{Admin: true}, at}); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), actionTime)
	defer cancel()
	env, err := g.Mailboxes.Act(ctx, at, action)
	if err != nil {
		return err
	} else if refused := env.Reply.Error; refused != nil {
		return &refusal{http.StatusConflict, refused}
	}
	return g.getDesk(w, r)
}
