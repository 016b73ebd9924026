package gateway

import (
	"net/http"
	"time"
	"unicode/utf8"

	"skillbus/pkg/events"
)

// How long a user's token lasts, in seconds.
const (
	defaultTokenLife = 15 * 60
	maxTokenLife     = 24 * 60 * 60
)

type issued struct {
	Token   string    `json:"token"`
	Expires time.Time `json:"expires"`
}

func (g *Gateway) postToken(w http.ResponseWriter, r *request) error {
	if r.caller.User != "" {
		return Refuse(http.StatusForbidden, "forbidden", "a token cannot issue tokens; use the agent's key")
	} else if !utf8.ValidString(r.at.User) {
		// A token is JSON, which would replace the bad bytes, and so name another user.
		return events.Errorf(events.CodeInvalidUser, "a token's user must be UTF-8 before it is percent-encoded")
	}
	body := struct {
		Seconds int `json:"seconds"`
	}{defaultTokenLife}
	if err := Read(w, r.Request, &body); err != nil {
		return err
	} else if body.Seconds < 1 || body.Seconds > maxTokenLife {
		return Invalid("seconds must be from 1 to %d", maxTokenLife)
	}
	expires := time.Now().UTC().Truncate(time.Second).Add(time.Duration(body.Seconds+1) * time.Second)
	token, err := g.keyring.Issue(r.Context(), r.caller, r.at.Agent, r.at.User, expires)
	if err != nil {
		return err
	}
	return JSON(w, issued{token, expires})
}
