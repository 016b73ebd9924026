package gateway

import (
	"net/http"
	"strings"
	"time"
	"unicode/utf8"

	"skillbus/pkg/events"
)

const maxComment = 2000

func (g *Gateway) postFeedback(w http.ResponseWriter, r *request) error {
	var body struct {
		Rating  string `json:"rating"`
		Comment string `json:"comment"`
	}
	if err := Read(w, r.Request, &body); err != nil {
		return err
	}
	feedback := events.Feedback{Rating: events.Rating(strings.ToLower(body.Rating)), Comment: body.Comment, Given: time.Now().UTC()}
	if feedback.Rating != events.RatingUp && feedback.Rating != events.RatingDown {
		return Invalid(`rating must be "up" or "down"`)
	} else if utf8.RuneCountInString(body.Comment) > maxComment {
		return Invalid("comment has more than %d characters", maxComment)
	}
	env, err := g.findTurn(r)
	if err == nil {
		err = g.Mailboxes.Rate(r.Context(), env, feedback)
	}
	if err != nil {
		return err
	}
	return JSON(w, feedback)
}
