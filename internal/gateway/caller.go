package gateway

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"skillbus/internal/access"
	"skillbus/internal/mailbox"
	"skillbus/pkg/events"
)

// request is a request whose credential has been checked.
type request struct {
	*http.Request
	caller access.Caller
	// at is what the path names.
	at mailbox.Address
}

func (g *Gateway) identify(r *request) (err error) {
	scheme, inHeader, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if inHeader = strings.TrimSpace(inHeader); !strings.EqualFold(scheme, "Bearer") {
		inHeader = ""
	}
	credential := cmp.Or(inHeader, r.URL.Query().Get("access_token"))
	if credential == "" {
		return Refuse(http.StatusUnauthorized, "unauthorized", "send the header \"Authorization: Bearer KEY\"")
	}
	switch r.caller, err = g.keyring.Identify(r.Context(), credential); {
	case errors.Is(err, access.ErrDenied):
		return Refuse(http.StatusUnauthorized, "unauthorized", "%v", err)
	case err == nil && inHeader == "" && r.caller.User == "":
		// A browser's EventSource can set no header. But addresses end up in logs, so only what expires may go there.
		return Refuse(http.StatusUnauthorized, "unauthorized", "access_token takes only a user's token; send a key in the Authorization header")
	}
	return err
}

// permit checks that the caller may speak as a user, and that the agent exists.
func (g *Gateway) permit(r *request) error {
	if !r.caller.MayChat(r.at.Agent, r.at.User) {
		return Refuse(http.StatusForbidden, "forbidden", "this key or token is for another agent or user")
	}
	if _, err := events.DecodeUser(events.EncodeToken(r.at.User)); r.at.User != "" && err != nil {
		return &events.Error{Code: events.CodeInvalidUser, Message: err.Error()}
	}
	current, err := g.Releases.Current(r.Context(), r.at.Agent)
	if err == nil && current == "" {
		return events.Errorf(events.CodeUnknownAgent, "there is no agent named %.80q; publish it with \"skillbus publish\"", r.at.Agent)
	}
	return err
}
