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
	// Excuses counts the waits for a model that have not ended.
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
		a.Format, a.Count = events.Format, a.Count+1
		count = a.Count
		return true
	})
	if count > maxAttempts && !env.Settled() {
		env.Failure = events.Errorf(events.CodeCrashed, "the turn was tried %d times or more, and no worker finished it; see the workers' logs", maxAttempts+1)
	}
	return err
}

// Excuse clears a turn's count, so that a worker's death is not held against it until resume is called.
func (m *Mailboxes) Excuse(ctx context.Context, env *events.Envelope) (resume func() error, err error) {
	key, count := attemptsKey(env), 0
	excused, err := m.attempts.Update(ctx, key, func(a *AttemptCount) bool {
		count, a.Count = a.Count, 0
		a.Excuses++
		return count > 0 && a.Excuses <= maxExcuses
	})
	return func() (err error) {
		if excused {
			_, err = m.attempts.Update(ctx, key, func(a *AttemptCount) bool {
				a.Count, a.Excuses = a.Count+count, a.Excuses-1
				return true
			})
		}
		return err
	}, err
}
