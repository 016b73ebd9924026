package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// How much of its past an agent's record keeps. The releases themselves never expire.
const keptChanges, keptReleases = 100, 50

// Version names a release, and its two halves, by their content.
type Version struct {
	Release string `json:"release"`
	// Knowledge covers the skills' knowledge/ folders, and is empty if there are none. Skills covers the rest, but for
	// evals/.
	Skills    string `json:"skills"`
	Knowledge string `json:"knowledge,omitempty"`
}

// Serving says which release each of an agent's users gets.
type Serving struct {
	Format int     `json:"format"`
	Stable Version `json:"stable"`
	// Rollout is nil unless one is under way.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// Rollout is a new version on its way to all users.
type Rollout struct {
	// ID is the number of the change that started it.
	ID     int     `json:"id"`
	Canary Version `json:"canary"`
	// Share is the percentage of users who get the canary, and Since is when it was set.
	Share int       `json:"share"`
	Since time.Time `json:"since"`
	// Salt draws the users. It lasts through the steps, so that each only adds to them.
	Salt  string        `json:"salt"`
	Rules skill.Rollout `json:"rules"`
	// Round counts the times that the guard's evidence has started afresh, the last time after this sequence of TURNS.
	Round int    `json:"round"`
	After uint64 `json:"after"`
}

// Next returns the share of the next step. Scheduled is false if the rules list no more, and then it is 100.
func (r *Rollout) Next() (share int, scheduled bool) {
	if i := slices.IndexFunc(r.Rules.Steps, func(step int) bool { return step > r.Share }); i >= 0 {
		return r.Rules.Steps[i], r.Rules.Every > 0
	}
	return 100, false
}

// SameRound reports whether evidence about one rollout holds for another, which may be nil.
func (r *Rollout) SameRound(other *Rollout) bool {
	return other != nil && r.ID == other.ID && r.Round == other.Round
}

// State is an agent's record. It changes only by compare-and-set.
type State struct {
	Serving
	// Earlier holds the releases that were stable before, and History the changes, each with the latest first.
	Earlier   []Version    `json:"earlier,omitempty"`
	Withdrawn []Withdrawal `json:"withdrawn,omitempty"`
	History   []Change     `json:"history"`
	// Offered is the folder that a server last started with, or saw saved.
	Offered string `json:"offered,omitempty"`
	// Untold holds the guard's changes until their webhooks are queued.
	Untold []Change `json:"untold,omitempty"`
}

// Withdrawal is a change that was rolled back: the files in which a release differed, and what it had in them.
type Withdrawal struct {
	Release string   `json:"release"`
	Files   []string `json:"files"`
	Digest  string   `json:"digest"`
}

// Action is a kind of Change.
type Action string

// The kinds of change.
const (
	Published           Action = "published"
	RolledBack          Action = "rolled_back"
	KnowledgePublished  Action = "knowledge_published"
	KnowledgeRolledBack Action = "knowledge_rolled_back"
	RolloutStarted      Action = "rollout_started"
	RolloutStepped      Action = "rollout_stepped"
	RolloutFinished     Action = "rollout_finished"
	// RolloutEnded is a rollout that a publish cut short.
	RolloutEnded Action = "rollout_ended"
)

// Change is one line of an agent's history.
type Change struct {
	Number int       `json:"number"`
	Time   time.Time `json:"time"`
	By     string    `json:"by"`
	Action Action    `json:"action"`
	// From and To are releases, and Share is the percentage of users who get To.
	From  string `json:"from,omitempty"`
	To    string `json:"to"`
	Share int    `json:"share"`
	// Skills names the first few skills, or other files, that differ, and More counts the rest.
	Skills []string `json:"skills,omitempty"`
	More   int      `json:"more,omitempty"`
	Reason string   `json:"reason,omitempty"`
	// Evidence is what made the guard roll back.
	Evidence *Comparison `json:"evidence,omitempty"`
}

func (c Change) String() string {
	switch c.Action {
	case RolledBack:
		return fmt.Sprintf("rolled back from %s to %s", c.From, c.To)
	case KnowledgePublished:
		return "published knowledge, as " + c.To
	case KnowledgeRolledBack:
		return "rolled back knowledge, as " + c.To
	case RolloutStarted:
		return fmt.Sprintf("started to roll out %s, to %d%% of users", c.To, c.Share)
	case RolloutStepped:
		return fmt.Sprintf("took %s to %d%% of users", c.To, c.Share)
	case RolloutFinished:
		return fmt.Sprintf("finished rolling out %s, which is now stable", c.To)
	case RolloutEnded:
		return "ended the rollout of " + c.From
	default:
		return "published " + c.To
	}
}

// Refusal is an error that is the caller's to mend.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

// ErrUnknownAgent marks a name that nothing was published under.
var ErrUnknownAgent = errors.New("there is no agent")

func unknown(agent string) error {
	return fmt.Errorf("%w named %q; publish it with \"skillbus publish\"", ErrUnknownAgent, agent)
}

// State returns an agent's record.
func (s *Store) State(ctx context.Context, agent string) (State, error) {
	if events.CheckAgent(agent) != nil {
		return State{}, unknown(agent)
	}
	state, revision, err := s.states.Get(ctx, agent)
	if err == nil && revision == 0 {
		err = unknown(agent)
	}
	return state, err
}

// supersede makes a version the stable one, and keeps the one before to roll back to.
func (state *State) supersede(version Version, folder *skill.Folder) {
	state.pardon(folder)
	if state.Stable.Release != "" {
		state.Earlier = push(state.Earlier, state.Stable, keptReleases)
	}
	state.Stable = version
}

func push[T any](list []T, latest T, most int) []T {
	return append([]T{latest}, list[:min(len(list), most-1)]...)
}
