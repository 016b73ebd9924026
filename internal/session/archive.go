package session

import (
	"context"
	"iter"

	"skillbus/pkg/events"
)

// Archive reads commits by sequence. It returns nil, and no error, for one that has expired.
type Archive interface {
	Commit(ctx context.Context, sequence uint64) (*events.Envelope, error)
}

// Earlier yields the commits of an envelope's session from before its turn, the latest first.
func Earlier(ctx context.Context, archive Archive, env *events.Envelope) iter.Seq2[*events.Envelope, error] {
	return func(yield func(*events.Envelope, error) bool) {
		for sequence := env.Session.Previous; sequence != 0; {
			commit, err := archive.Commit(ctx, sequence)
			if err != nil {
				yield(nil, err)
				return
			}
			if commit == nil || commit.Session == nil || commit.Position.Mailbox != env.Position.Mailbox || !yield(commit, nil) {
				return
			}
			sequence = commit.Session.Previous
		}
	}
}

// Said returns the customer's side of a turn as text, which a structured confirmation lacks.
func Said(turn *events.Turn) string {
	switch {
	case turn.Text != "" || turn.Confirm == nil:
		return turn.Text
	case turn.Confirm.Approve:
		return "Yes, go ahead."
	}
	return "No, don't."
}
