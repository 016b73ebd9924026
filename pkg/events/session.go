package events

import (
	"encoding/json"
	"time"
)

// Session is the bounded state of one conversation. Whatever has left it is still in the session's earlier commits.
type Session struct {
	Turns int `json:"turns"`
	// Previous is the commit of the session's turn before this one, and Replied is when its reply was stored.
	Previous uint64    `json:"previous,omitempty"`
	Replied  time.Time `json:"replied,omitzero"`
	Language string    `json:"language,omitempty"`
	// Skill is the current skill, and Earlier are those that the conversation left, the latest first.
	Skill   string   `json:"skill,omitempty"`
	Earlier []string `json:"earlier,omitempty"`
	// Awaiting is the value that a direct skill has just asked for.
	Awaiting string `json:"awaiting,omitempty"`
	// Unclear is the message that the last reply asked a clarifying question about.
	Unclear string `json:"unclear,omitempty"`
	// Fields holds shared fields by name, and a skill's own as "<skill>/<name>".
	Fields   map[string]Field `json:"fields,omitempty"`
	Recent   []Exchange       `json:"recent,omitempty"`
	Mementos []Memento        `json:"mementos,omitempty"`
	// Entities are the dates and proper names that calls were about, the latest last. Every skill sees them.
	Entities []string `json:"entities,omitempty"`
	// Forgotten counts the mementos that have left the state.
	Forgotten int       `json:"forgotten,omitempty"`
	Summaries []Summary `json:"summaries,omitempty"`
	// NotesDue is the last turn that asked the summarizer for work, and NotesSeen the last whose Notes are merged in.
	NotesDue  int `json:"notes_due,omitempty"`
	NotesSeen int `json:"notes_seen,omitempty"`
	// Proofs are the preconditions that earlier calls have met.
	Proofs  []string `json:"proofs,omitempty"`
	Pending *Pending `json:"pending,omitempty"`
	// Unknown are the write calls whose outcome nobody knows.
	Unknown []Call `json:"unknown,omitempty"`
	// Case is set while a person has the session.
	Case *Case `json:"case,omitempty"`
	// Failing has, for each skill whose last turn here failed, when its run of failures began.
	Failing map[string]time.Time `json:"failing,omitempty"`
	// Volume estimates the tokens of all its messages and tool results so far.
	Volume int `json:"volume,omitempty"`
}

// Field is one value of a skill's state.
type Field struct {
	Value json.RawMessage `json:"value"`
	// At is when the value was given, so that a late extraction cannot replace a newer one.
	At time.Time `json:"at"`
	// Scratch values end when the session goes idle. Profile values are shared by the user's sessions.
	Scratch bool `json:"scratch,omitempty"`
	Profile bool `json:"profile,omitempty"`
}

// Exchange is one earlier turn, as the model is shown it.
type Exchange struct {
	Turn   int    `json:"turn"`
	User   string `json:"user"`
	Reply  string `json:"reply"`
	Tokens int    `json:"tokens"`
}

// Memento keeps the exact values of one exchange or tool call, which no summary is trusted with.
type Memento struct {
	// Turn is when it was made, and Used when one of its values last came up.
	Turn int `json:"turn"`
	Used int `json:"used"`
	// Tool is empty for what was said. Otherwise only skills that have the tool see the memento.
	Tool string `json:"tool,omitempty"`
	// Head is how many bytes of Brief name the call or the turn. A later call of the same form replaces the memento.
	Head int `json:"head"`
	// Decision marks a call that changed something.
	Decision bool `json:"decision,omitempty"`
	// Brief holds the values alone. Full, if there is one, is the whole result.
	Brief Counted `json:"brief"`
	Full  Counted `json:"full,omitzero"`
}

// Counted is text with its size in tokens, so that it is counted once.
type Counted struct {
	Text   string `json:"text"`
	Tokens int    `json:"tokens"`
}

// Summary stands for the turns From to To. Level 0 sums up turns, and each higher level sums up summaries.
type Summary struct {
	Level int `json:"level"`
	From  int `json:"from"`
	To    int `json:"to"`
	Counted
}

// Notes is what the summarizer has worked out about a session, up to the turn Through.
type Notes struct {
	Format    int              `json:"format"`
	Through   int              `json:"through"`
	Summaries []Summary        `json:"summaries,omitempty"`
	Fields    map[string]Field `json:"fields,omitempty"`
}

// Pending is a call that waits for the customer's agreement, with what it takes to carry on from there.
type Pending struct {
	Confirmation
	Skill string `json:"skill"`
	// Release asked for it, and finishes it if the user's release no longer can.
	Release string `json:"release,omitempty"`
	// Turn is the turn that asked, and Text is the customer's request.
	Text    string    `json:"text,omitempty"`
	Turn    int       `json:"turn"`
	Expires time.Time `json:"expires"`
	// Key is the call's key. Root is the key of the model response or flow that it is part of, and Journal holds what
	// had finished under Root.
	Key  string `json:"key"`
	Root string `json:"root"`
	// Input is the input of the flow at Root, if Root is one.
	Input json.RawMessage `json:"input,omitempty"`
	Journal
}
