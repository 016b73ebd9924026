package mailbox

import (
	"context"
	"fmt"

	"skillbus/pkg/events"
)

const (
	// maxAttempts is how often a turn is taken up again before it is taken to be what kills its workers.
	maxAttempts = 5
	// maxExcuses ends a turn whose model takes longer than any worker lives, since each of its calls is paid for.
	maxExcuses = 30
)

// AttemptCount is how often a turn has been taken up again.
type AttemptCount struct {
	Format int `json:"format"`
	Count  int `json:"count"`
	// Aside holds the count during a wait for a model, and Excuses counts such waits that have not ended.
	Aside   int `json:"aside,omitempty"`
	Excuses int `json:"excuses,omitempty"`
}

func attemptsKey(env *events.Envelope) string {
	return fmt.Sprintf("%s.%d", env.Position.Epoch, env.Position.Input)
}

// Attempts returns how often Retry has counted a turn.
func (m *Mailboxes) Attempts(ctx context.Context, env *events.Envelope) (int, error) {
	counted, _, err := m.attempts.Get(ctx, attemptsKey(env))
	return counted.Count, err
}

// Retry counts one more attempt at a turn, durably, and fails the turn when there have been too many. The broker's own
// count would only stop the deliveries, and leave the user stuck.
func (m *Mailboxes) Retry(ctx context.Context, env *events.Envelope) error {
	count := 0
	_, err := m.attempts.Update(ctx, attemptsKey(env), func(a *AttemptCount) bool {
		a.Format, a.Count, a.Aside = events.Format, a.Count+1, 0
		count = a.Count
		return true
	})
	if count > maxAttempts && !env.Settled() {
		env.Failure = events.Errorf(events.CodeCrashed, "the turn was tried %d times or more, and no worker finished it; see the workers' logs", maxAttempts+1)
	}
	return err
}

// Excuse sets a turn's count aside, so that a worker's death is not held against it until Resume. Both may be repeated.
func (m *Mailboxes) Excuse(ctx context.Context, env *events.Envelope) error {
	_, err := m.attempts.Update(ctx, attemptsKey(env), func(a *AttemptCount) bool {
		a.Count, a.Aside, a.Excuses = 0, a.Count, a.Excuses+1
		return a.Aside > 0 && a.Excuses <= maxExcuses
	})
	return err
}

// Resume undoes Excuse.
func (m *Mailboxes) Resume(ctx context.Context, env *events.Envelope) error {
	_, err := m.attempts.Update(ctx, attemptsKey(env), func(a *AttemptCount) bool {
		excused := a.Aside > 0
		a.Count, a.Aside, a.Excuses = a.Count+a.Aside, 0, a.Excuses-1
		return excused
	})
	return err
}
