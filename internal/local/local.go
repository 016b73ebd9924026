// Package local takes turns through the very stages that the workers run, in one process and with no broker. Nothing is
// stored, so it suits trials, tests and replays.
package local

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"skillbus/internal/assemble"
	"skillbus/internal/execute"
	"skillbus/internal/model"
	"skillbus/internal/phrase"
	"skillbus/internal/route"
	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/summarize"
	"skillbus/internal/task"
	"skillbus/pkg/events"
)

// Chat is one user's session with an agent. It takes one turn at a time.
type Chat struct {
	Agent  *skill.Agent
	Models *model.Client
	Tools  task.Tools
	User   string

	// Session and Profile are what the next turn starts from.
	Session events.Session
	Profile map[string]events.Field
	// Commits holds the turns so far, and Asides the summarizer's model calls.
	Commits []*events.Envelope
	Asides  []events.ModelCall

	epoch string
	notes events.Notes
}

// Turn runs a turn through every stage, and returns its commit.
func (c *Chat) Turn(ctx context.Context, turn events.Turn) (*events.Envelope, error) {
	env := c.Open(turn)
	start := time.Now()
	if err := route.Run(ctx, c.Models, c.Agent, env); err != nil {
		return nil, err
	}
	env.Time("route", start)
	return env, c.Finish(ctx, env)
}

// Open makes the next turn's envelope, for a caller that routes the turn itself and then calls Finish.
func (c *Chat) Open(turn events.Turn) *events.Envelope {
	number := len(c.Commits) + 1
	turn.ID, turn.Session = cmp.Or(turn.ID, fmt.Sprintf("t-%d", number)), cmp.Or(turn.Session, events.DefaultSession)
	// Idempotency keys come from the position, and two trials must not share them.
	c.epoch = cmp.Or(c.epoch, rand.Text())
	state := c.Session
	return &events.Envelope{
		Format: events.Format, Agent: c.Agent.Name, User: c.User, Received: time.Now().UTC(), Turn: turn,
		Position: events.Position{Mailbox: c.Agent.Name + "." + events.EncodeToken(c.User), Epoch: c.epoch, Input: uint64(number)},
		Language: phrase.Language(&turn, state.Language), Session: &state, Profile: c.Profile,
	}
}

// Finish assembles, executes, commits and summarizes a routed turn.
func (c *Chat) Finish(ctx context.Context, env *events.Envelope) error {
	if err := Execute(ctx, &execute.Executor{Services: task.Services{Tools: c.Tools, Archive: c}, Models: c.Models}, c.Agent, env); err != nil {
		return err
	}
	env.Kind = events.KindCommit
	c.Commits = append(c.Commits, env)
	c.Session, c.Profile = *env.Session, env.Profile
	c.Session.Previous, c.Session.Replied = uint64(len(c.Commits)), time.Now().UTC()
	if !summarize.Due(env) {
		return nil
	}
	c.notes.Summaries = slices.Clone(env.Session.Summaries)
	calls, err := (&summarize.Summarizer{Models: c.Models, Archive: c}).Run(ctx, c.Agent, env, &c.notes)
	c.Asides, c.Session.Fields = append(c.Asides, calls...), maps.Clone(c.Session.Fields)
	session.Merge(&c.Session, &c.notes)
	return err
}

// Execute takes a routed turn through the assembler and the executor.
func Execute(ctx context.Context, executor *execute.Executor, agent *skill.Agent, env *events.Envelope) error {
	start := time.Now()
	if err := assemble.Run(ctx, executor.Services, agent, env); err != nil && !errors.As(err, &env.Failure) {
		return err
	}
	env.Time("assemble", start)
	start = time.Now()
	if err := executor.Run(ctx, execute.Job{Agent: agent, Env: env, Log: NoLog{}}); err != nil {
		return err
	}
	env.Time("execute", start)
	return nil
}

// Commit implements session.Archive.
func (c *Chat) Commit(_ context.Context, sequence uint64) (*events.Envelope, error) {
	if sequence == 0 || sequence > uint64(len(c.Commits)) {
		return nil, nil
	}
	return c.Commits[sequence-1], nil
}

// NoLog is the task.Log of a turn that nobody will retry.
type NoLog struct{}

// Checkpoint implements task.Log.
func (NoLog) Checkpoint(context.Context, *events.Envelope) error { return nil }

// Late implements task.Log.
func (NoLog) Late(context.Context, *events.Envelope, events.Call) error { return nil }
