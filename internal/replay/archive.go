package replay

import (
	"context"
	"maps"

	"skillbus/internal/mailbox"
	"skillbus/internal/session"
	"skillbus/pkg/events"
)

// keptBytes bounds the recent commits that are held, by their stored size. Older ones are read from the broker again.
const keptBytes = 32 << 20

// archive is a session.Archive that has the latest commits at hand. It is filled between batches, and only read in one.
type archive struct {
	*mailbox.Mailboxes
	kept  map[uint64]*events.Envelope
	queue []keptCommit
	size  int
}

type keptCommit struct {
	sequence uint64
	size     int
}

func (a *archive) keep(turn Turn, size int) {
	if a.kept[turn.Sequence] != nil {
		return
	}
	// No later turn reads an earlier one's prompts.
	slim := *turn.Envelope
	slim.Prompt, slim.ModelCalls, slim.Timings = nil, nil, nil
	a.kept[turn.Sequence], a.queue, a.size = &slim, append(a.queue, keptCommit{turn.Sequence, size}), a.size+size
	for ; a.size > keptBytes; a.queue = a.queue[1:] {
		delete(a.kept, a.queue[0].sequence)
		a.size -= a.queue[0].size
	}
}

// Commit implements session.Archive.
func (a *archive) Commit(ctx context.Context, sequence uint64) (*events.Envelope, error) {
	if env := a.kept[sequence]; env != nil {
		return env, nil
	}
	return a.Mailboxes.Commit(ctx, sequence)
}

// opening returns a commit's turn as the router first saw it, or nil if the commits before it are gone.
func (a *archive) opening(ctx context.Context, commit *events.Envelope) (*events.Envelope, error) {
	after := commit.Session
	env := &events.Envelope{
		Format: commit.Format, Agent: commit.Agent, User: commit.User, Received: commit.Received, Position: commit.Position,
		Turn: commit.Turn, Language: commit.Language, Session: &events.Session{},
	}
	if after.Previous != 0 {
		previous, err := a.Commit(ctx, after.Previous)
		if err != nil || previous == nil || previous.Session == nil {
			return nil, err
		}
		*env.Session = *previous.Session
		env.Session.Previous, env.Session.Replied = after.Previous, after.Replied
		// The summarizer's notes are merged in when they happen to be ready, so only the commit knows whether they were.
		if after.NotesSeen != env.Session.NotesSeen {
			env.Session.Fields = maps.Clone(env.Session.Fields)
			session.Merge(env.Session, &events.Notes{Through: after.NotesSeen, Summaries: after.Summaries, Fields: commit.Given.Noted})
		}
	}
	if len(commit.Profile) > 0 && commit.Position.Base != 0 {
		base, err := a.Commit(ctx, commit.Position.Base)
		if err != nil || base == nil {
			return nil, err
		}
		env.Profile = base.Profile
	}
	return env, nil
}
