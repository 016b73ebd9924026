// Package tool carries a call to an HTTP endpoint, a command or an MCP server, and says what became of it. Whether the
// call may be made at all is decided in package task.
package tool

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"skillbus/internal/breaker"
	"skillbus/internal/schema"
	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// MaxResultBytes limits what a tool may answer.
const MaxResultBytes = 1 << 20

// Which answers are kept, to be given while their source's breaker is open.
const (
	cachedAnswers = 4096
	cachedBytes   = 16 << 10
	cachedFor     = 15 * time.Minute
)

// The classes of Failure.
const (
	NotFound    = "not_found"
	Refused     = "refused"
	Timeout     = "timeout"
	Unavailable = "unavailable"
	BadResult   = "bad_result"
)

// Failure is a call that gave no result. Its message never holds the value of an environment variable.
type Failure struct {
	Class   string
	Message string
	// Unsent says that the tool surely never got the call, and Declined that it got it and did nothing.
	Unsent, Declined bool
	// final is a fault of the set-up, which no retry cures.
	final bool
}

func (f *Failure) Error() string { return f.Message }

// IsAnswer reports whether a class of failure is the tool's own answer, and not a fault.
func IsAnswer(class string) bool { return class == NotFound || class == Refused }

func misconfigured(format string, args ...any) *Failure {
	return &Failure{Class: Unavailable, Message: fmt.Sprintf(format, args...), Unsent: true, final: true}
}

// Options is what the operator allows tools.
type Options struct {
	// AllowCommands lets skills run programs on this machine.
	AllowCommands bool
	// Getenv reads the worker's environment.
	Getenv func(string) string
	Board  breaker.Board
}

// Box calls tools. It is safe for concurrent use.
type Box struct {
	options       Options
	reads, writes *http.Client
	answers       *lru.Cache[answerKey, answer]
	workspaces    workspaces
	servers       servers
}

type answerKey struct{ agent, user, skill, tool, arguments string }

type answer struct {
	result json.RawMessage
	at     time.Time
}

// NewBox makes a Box, which must be closed.
func NewBox(options Options) *Box {
	answers, _ := lru.New[answerKey, answer](cachedAnswers) // fails only for a size below 1
	return &Box{options: options, reads: newClient(false), writes: newClient(true), answers: answers}
}

// Close ends MCP sessions, and removes the scripts that were unpacked.
func (b *Box) Close() error {
	b.reads.CloseIdleConnections()
	b.servers.close()
	return b.workspaces.close()
}

// Forget drops the cached answers of the users who match.
func (b *Box) Forget(matches func(agent, user string) bool) {
	for _, key := range b.answers.Keys() {
		if matches(key.agent, key.user) {
			b.answers.Remove(key)
		}
	}
}

// Request is one call, already checked.
type Request struct {
	Skill     *skill.Skill
	Tool      *skill.Tool
	User      string
	Key       string
	Arguments json.RawMessage
	// Traceparent is the turn's trace context, if it has one.
	Traceparent string
}

// Outcome is what became of a Request.
type Outcome struct {
	Result   json.RawMessage
	Failure  *Failure
	Attempts int
	Cached   bool
}

// Call makes a call behind its source's breaker, and retries it where that is safe.
func (b *Box) Call(ctx context.Context, r *Request) (outcome Outcome) {
	limits := r.Skill.Limits
	guard := breaker.Breaker{Board: b.options.Board, Source: b.source(r), Threshold: limits.BreakerFailures, Pause: limits.BreakerPause}
	key := answerKey{r.Skill.Agent.Name, r.User, r.Skill.Name, r.Tool.Name, string(r.Arguments)}
	if !guard.Allow(ctx) {
		if kept, ok := b.answers.Get(key); ok && time.Since(kept.at) < cachedFor {
			return Outcome{Result: kept.result, Cached: true}
		}
		return Outcome{Failure: &Failure{Class: Unavailable, Message: "the service keeps failing, so calls to it are paused; try later", Unsent: true}}
	}
	_, _ = backoff.Retry(ctx, func() (struct{}, error) { // the outcome holds the last error
		outcome.Attempts++
		outcome.Result, outcome.Failure = b.attempt(ctx, r)
		if f := outcome.Failure; f != nil && !f.final && !IsAnswer(f.Class) && (f.Unsent || r.Tool.Effect != events.EffectWrite) {
			return struct{}{}, f
		}
		return struct{}{}, nil
	}, backoff.WithMaxTries(uint(limits.Retries)+1), backoff.WithBackOff(&backoff.ExponentialBackOff{
		InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 5 * time.Second,
	}))
	// A worker that wakes long after a call's deadline was paused itself, and must not stop the others' calls for that.
	deadline, limited := ctx.Deadline()
	if f := outcome.Failure; f == nil || !f.final && (!limited || time.Since(deadline) < time.Second) {
		guard.Report(context.WithoutCancel(ctx), f == nil || IsAnswer(f.Class))
	}
	if outcome.Failure == nil && r.Tool.Effect == events.EffectRead && len(outcome.Result) <= cachedBytes {
		b.answers.Add(key, answer{outcome.Result, time.Now()})
	}
	return outcome
}

func (b *Box) attempt(ctx context.Context, r *Request) (json.RawMessage, *Failure) {
	if ctx.Err() != nil {
		return nil, &Failure{Class: Timeout, Message: "the time ran out before the call was made", Unsent: true, final: true}
	}
	ctx, cancel := context.WithTimeout(ctx, r.Tool.Timeout)
	defer cancel()
	send := b.callCommand
	if r.Tool.HTTP != nil {
		send = b.callHTTP
	} else if r.Tool.MCP != nil {
		send = b.callMCP
	}
	text, failure := send(ctx, r)
	if failure == nil && len(text) > MaxResultBytes {
		failure = tooLarge()
	}
	if failure == nil {
		result := asJSON(b.scrub(r.Skill.Agent, text))
		if schema.TooDeep(result) {
			return nil, &Failure{Class: BadResult, Message: schema.ErrTooDeep.Error(), final: true}
		}
		return result, nil
	}
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && failure.Class == Unavailable {
		failure.Class, failure.Message = Timeout, fmt.Sprintf("no answer within %s", r.Tool.Timeout)
	}
	failure.Message = fmt.Sprintf("%.1000s", strings.ToValidUTF8(b.scrub(r.Skill.Agent, failure.Message), "\uFFFD"))
	return nil, failure
}

func tooLarge() *Failure {
	return &Failure{Class: BadResult, Message: fmt.Sprintf("the result is over the limit of %d KiB", MaxResultBytes>>10), final: true}
}

// source names what a tool depends on.
func (b *Box) source(r *Request) string {
	t := r.Tool
	url, command := "", t.Command
	switch {
	case t.Source != "":
		return r.Skill.Agent.Name + " " + t.Source
	case t.HTTP != nil:
		url = t.HTTP.URL
	case t.MCP != nil:
		url, command = t.MCP.URL, t.MCP.Command
	}
	if url == "" {
		return strings.Join(append([]string{r.Skill.Agent.Name, t.Dir}, command...), " ")
	}
	url, _ = b.expand(url) // a missing variable is reported by the call
	_, rest, _ := strings.Cut(url, "://")
	host, _, _ := strings.Cut(rest, "/")
	return r.Skill.Agent.Name + " " + host
}
