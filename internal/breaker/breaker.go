// Package breaker stops calls to a data source that keeps failing. All workers share each breaker, and a healthy
// source costs no write. (gobreaker's shared mode holds a lock across every call, which would run them one at a time.)
package breaker

import (
	"context"
	"sync"
	"time"
)

// State is one breaker.
type State struct {
	Format   int `json:"format"`
	Failures int `json:"failures"`
	// OpenUntil is zero while the breaker is closed.
	OpenUntil time.Time `json:"open_until,omitzero"`
}

// Board keeps the breakers' states.
type Board interface {
	// Peek returns a recent state, cheaply.
	Peek(ctx context.Context, source string) State
	// Update changes a state atomically if change returns true, and reports whether it did. It may call change again.
	Update(ctx context.Context, source string, change func(*State) bool) bool
}

// Breaker guards one source. With a Threshold of 0 it never opens.
type Breaker struct {
	Board     Board
	Source    string
	Threshold int
	Pause     time.Duration
}

// Allow reports whether a call may be made. After each pause it lets one caller through, to try the source.
func (b Breaker) Allow(ctx context.Context) bool {
	until := b.Board.Peek(ctx, b.Source).OpenUntil
	if until.IsZero() || b.Threshold == 0 {
		return true
	}
	return time.Now().After(until) && b.Board.Update(ctx, b.Source, func(s *State) bool {
		if s.OpenUntil.IsZero() {
			return true
		}
		due := time.Now().After(s.OpenUntil)
		s.OpenUntil = time.Now().Add(b.Pause)
		return due
	})
}

// Report records how a call went.
func (b Breaker) Report(ctx context.Context, healthy bool) {
	if b.Threshold == 0 || healthy && b.Board.Peek(ctx, b.Source).Failures == 0 {
		return
	}
	b.Board.Update(ctx, b.Source, func(s *State) bool {
		if healthy {
			*s = State{}
		} else if time.Now().Before(s.OpenUntil) {
			return false // the calls that were under way when it opened have nothing to add
		} else if s.Failures++; s.Failures >= b.Threshold {
			s.OpenUntil = time.Now().Add(b.Pause)
		}
		return true
	})
}

// Local is a Board for one process.
type Local struct {
	mu     sync.Mutex
	states map[string]State
}

// Peek implements Board.
func (l *Local) Peek(_ context.Context, source string) State {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.states[source]
}

// Update implements Board.
func (l *Local) Update(_ context.Context, source string, change func(*State) bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	state := l.states[source]
	if !change(&state) {
		return false
	}
	if l.states == nil {
		l.states = map[string]State{}
	}
	l.states[source] = state
	return true
}
