package events

import "time"

// Case is a session that a person has, or is asked to take. While it is open, the bot does not answer there.
type Case struct {
	ID     string    `json:"id"`
	Reason string    `json:"reason"`
	Skill  string    `json:"skill,omitempty"`
	Opened time.Time `json:"opened"`
	// Operator is the last person who acted on it.
	Operator string `json:"operator,omitempty"`
}

// CaseChange is what one commit did to its session's case.
type CaseChange struct {
	Case
	Event CaseEvent `json:"event"`
}

// CaseEvent is a step in the life of a Case. It is also the type of the webhook that tells of it.
type CaseEvent string

// The steps of a case.
const (
	CaseOpened CaseEvent = "handoff.opened"
	// CaseMessage is the customer writing again, and CaseWorked an operator acting.
	CaseMessage CaseEvent = "handoff.message"
	CaseWorked  CaseEvent = "handoff.worked"
	CaseClosed  CaseEvent = "handoff.closed"
)

// DeskAction is what an operator does in a session. It takes its place among the user's turns.
type DeskAction struct {
	// ID makes a resend safe.
	ID       string `json:"id,omitempty"`
	Operator string `json:"operator,omitempty"`
	// TakeOver opens a case if the session has none.
	TakeOver bool `json:"take_over,omitempty"`
	// Text goes to the customer.
	Text   string       `json:"text,omitempty"`
	Settle []Settlement `json:"settle,omitempty"`
	// HandBack closes the case. Every unknown call must be settled first.
	HandBack bool `json:"hand_back,omitempty"`
}

// Settlement says what really became of a call whose outcome was unknown.
type Settlement struct {
	Key string `json:"key"`
	// Done must be given: a guess about a refund is worse than none.
	Done *bool `json:"done"`
}

// Silent reports whether a commit's reply is for the operator alone, and does not go to the customer.
func (e *Envelope) Silent() bool { return e.Desk != nil && (e.Desk.Text == "" || e.Reply.Error != nil) }

// Feedback is a customer's thumb on a reply. A later one for the same turn replaces it.
type Feedback struct {
	Rating  Rating    `json:"rating"`
	Comment string    `json:"comment,omitempty"`
	Given   time.Time `json:"given"`
}

// Rating is up or down.
type Rating string

// The ratings.
const (
	RatingUp   Rating = "up"
	RatingDown Rating = "down"
)
