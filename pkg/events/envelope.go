package events

import "time"

// Format is the version of every record that skillbus stores.
const Format = 1

// Envelope carries one turn through the stages, and each adds its part. Once committed it is the session's state,
// the trace and the recording at once.
type Envelope struct {
	Format int    `json:"format"`
	Kind   Kind   `json:"kind,omitempty"`
	Agent  string `json:"agent"`
	User   string `json:"user"`
	// Received is the broker's time for the input. It is the turn's clock, so that a retry sees the same "today".
	Received time.Time `json:"received"`
	Position Position  `json:"position"`
	Turn     Turn      `json:"turn"`
	Language string    `json:"language,omitempty"`
	// Session is the state before the turn, and in a commit the state after it. It is nil when the turn belongs to no
	// conversation: one that could not be read, or a resend.
	Session *Session `json:"session,omitempty"`
	// Profile holds the state fields that all of the user's sessions share.
	Profile map[string]Field `json:"profile,omitempty"`
	// Release pins the published agent, so that every stage sees the same skills.
	Release string  `json:"release,omitempty"`
	Route   Route   `json:"route,omitzero"`
	Prompt  *Prompt `json:"prompt,omitempty"`
	Given   Given   `json:"given,omitzero"`
	Journal
	// Failure is set by a stage that finds the turn cannot run. The executor commits it as an error.
	Failure *Error `json:"failure,omitempty"`
	// Resent marks a turn whose Reply is the one that its id got before.
	Resent bool   `json:"resent,omitempty"`
	Reply  *Reply `json:"reply,omitempty"`
	// Handoff says why a person is needed.
	Handoff string `json:"handoff,omitempty"`
	// Desk is set when the turn is an operator's action, and Case when it touched its session's case.
	Desk *DeskAction `json:"desk,omitempty"`
	Case *CaseChange `json:"case,omitempty"`
	// Feedback is set in an aside that rates its turn. That aside's Reply names the skill and version.
	Feedback *Feedback `json:"feedback,omitempty"`
	// PreviousSkill is the session's skill before this turn.
	PreviousSkill string `json:"previous_skill,omitempty"`
	// Recovery is set when the turn ends its skill's run of failures in the session: how long that run lasted.
	Recovery time.Duration `json:"recovery_ns,omitempty"`
	// Fallbacks lists the second choices that the turn took.
	Fallbacks []Fallback `json:"fallbacks,omitempty"`
	// Unabridged estimates the prompt tokens of this turn had every rule, tool and message been sent. The tracer sets it.
	Unabridged int      `json:"-"`
	Timings    []Timing `json:"timings,omitempty"`
}

// Given is what a turn began with that no earlier commit shows. A replay needs it.
type Given struct {
	// Noted holds the summarizer's fields that were merged in just before the turn.
	Noted map[string]Field `json:"noted,omitempty"`
	// NoModel says that the router had no model, and Vectors that it had an embedding model.
	NoModel bool `json:"no_model,omitempty"`
	Vectors bool `json:"vectors,omitempty"`
}

// Fallback is a kind of second choice.
type Fallback string

// The kinds of second choice.
const (
	FallbackModel  Fallback = "second_model"
	FallbackShrunk Fallback = "shrunk_prompt"
	FallbackCache  Fallback = "cached_answer"
	FallbackStep   Fallback = "fallback_step"
	FallbackPolicy Fallback = "failure_policy"
	FallbackReply  Fallback = "failure_reply"
	FallbackScope  Fallback = "out_of_scope"
)

// Kind tells the records of the TURNS stream apart.
type Kind string

// The kinds of record.
const (
	// KindCommit is a turn's one outcome.
	KindCommit Kind = "commit"
	// KindCheckpoint is a turn under way, stored around a side effect.
	KindCheckpoint Kind = "checkpoint"
	// KindAside holds calls that ended after their turn's commit: a summary, a tool's late result, or feedback.
	KindAside Kind = "aside"
)

// Settled reports whether the turn's outcome is known without running a skill.
func (e *Envelope) Settled() bool { return e.Failure != nil || e.Reply != nil }

// Time adds a stage that began at start and ends now.
func (e *Envelope) Time(stage string, start time.Time) {
	e.Timings = append(e.Timings, Timing{Stage: stage, Start: start.UTC(), Duration: time.Since(start)})
}

// Timing is the time that one stage took.
type Timing struct {
	Stage    string        `json:"stage"`
	Start    time.Time     `json:"start"`
	Duration time.Duration `json:"ns"`
}

// Position is a turn's place in its user's mailbox. The stages leave it alone.
type Position struct {
	// Mailbox is "<agent>.<user>" as the client's subject spelled it.
	Mailbox string `json:"mailbox"`
	// Epoch and Input name the input: which life of the INPUT stream, and which sequence in it.
	Epoch string `json:"epoch"`
	Input uint64 `json:"input"`
	// Base is the user's commit before this turn, and LastReply their reply before it.
	Base      uint64 `json:"base,omitempty"`
	LastReply uint64 `json:"last_reply,omitempty"`
	// Guard is the ack subject of the input that stays unacked while the user has work.
	Guard string `json:"guard,omitempty"`
	// Repair marks a turn that some worker has begun before.
	Repair bool `json:"repair,omitempty"`
	// Backlog is set for a turn that waited behind another of its user's.
	Backlog Backlog `json:"backlog,omitzero"`
	// Sole marks a turn that no other worker has been given, for as long as it stays in one process.
	Sole bool `json:"-"`
	// NamedID says that the client chose the turn's id, and so may resend it.
	NamedID bool `json:"named_id,omitempty"`
	// RecentIDs packs, for each recent id, its hash and the sequence of its commit.
	RecentIDs []byte `json:"recent_ids,omitempty"`
	// Sessions finds the last commit of the user's recent sessions. The commit MoreSessions lists earlier ones.
	Sessions     []SessionRef `json:"sessions,omitempty"`
	MoreSessions uint64       `json:"more_sessions,omitempty"`
}

// Backlog says that a turn was the Count-th of those that its user had waiting At a moment.
type Backlog struct {
	At    time.Time `json:"at"`
	Count int       `json:"count"`
}

// SessionRef finds a session's state.
type SessionRef struct {
	Name    string    `json:"name"`
	Commit  uint64    `json:"commit"`
	Replied time.Time `json:"replied"`
}

// Route is the router's decision.
type Route struct {
	// Skill is empty when the turn is out of scope or unclear.
	Skill  string      `json:"skill,omitempty"`
	Method RouteMethod `json:"method,omitempty"`
	// Confidence is the classifier's calibrated probability for Skill.
	Confidence float64 `json:"confidence,omitempty"`
	// Alternatives are the skills that the executor's model is told it may switch to.
	Alternatives []string `json:"alternatives,omitempty"`
	// Likely is how many of the first alternatives are likely enough to be described, and not only named.
	Likely int `json:"likely,omitempty"`
	// Intent and Keep come from the routing model: what the user wants, and the context that the skill needs.
	Intent string `json:"intent,omitempty"`
	Keep   string `json:"keep,omitempty"`
	// Question is what to ask the user when the turn is unclear.
	Question string `json:"question,omitempty"`
}

// RouteMethod says how a Route was decided.
type RouteMethod string

// The ways to decide a route.
const (
	RouteOnly         RouteMethod = "only_skill"
	RouteSure         RouteMethod = "sure"
	RouteKept         RouteMethod = "kept"
	RouteModel        RouteMethod = "model"
	RouteGuess        RouteMethod = "best_guess"
	RouteConfirmation RouteMethod = "confirmation"
	RouteOutOfScope   RouteMethod = "out_of_scope"
	RouteUnclear      RouteMethod = "unclear"
	// RouteHeld is a customer's turn while a person has the session, and RouteDesk is that person's action.
	RouteHeld RouteMethod = "held"
	RouteDesk RouteMethod = "desk"
)
