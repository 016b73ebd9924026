package worker

import (
	"errors"
	"sync"

	"github.com/ThreeDotsLabs/watermill/message"

	"skillbus/internal/bus"
	"skillbus/internal/summarize"
	"skillbus/pkg/events"
)

// summarize reads its commit itself: the queue brings only headers, since most records have nothing for it.
func (p *Pool) summarize(msg *message.Message) ([]*message.Message, error) {
	ctx, d := msg.Context(), bus.DeliveryOf(msg)
	// One user's commits are taken one at a time, so that a backlog does not pay for the same summary twice.
	defer p.sessions.lock(d.Subject)()
	commit, err := p.mailboxes.Commit(ctx, d.Sequence)
	if err != nil || commit == nil {
		return nil, dropUnreadable(d, err)
	}
	agent, err := p.agent(ctx, commit)
	if err != nil || agent == nil {
		return nil, err
	}
	notes, sequence, err := p.mailboxes.Notes(ctx, commit)
	if err != nil {
		return nil, dropUnreadable(d, err)
	}
	summarizer := summarize.Summarizer{Models: p.executor.Models, Archive: p.mailboxes}
	calls, err := summarizer.Run(ctx, agent, commit, notes)
	if err == nil {
		err = p.mailboxes.SaveNotes(ctx, commit, notes, sequence)
	}
	if calls != nil {
		err = errors.Join(err, p.mailboxes.Aside(ctx, commit, events.Journal{ModelCalls: calls}))
	}
	return nil, err
}

// keyedLocks is a mutex for each key in use.
type keyedLocks struct{ held sync.Map }

func (k *keyedLocks) lock(key string) (unlock func()) {
	mine := make(chan struct{})
	for {
		other, taken := k.held.LoadOrStore(key, mine)
		if !taken {
			return func() {
				k.held.Delete(key)
				close(mine)
			}
		}
		released, _ := other.(chan struct{})
		<-released
	}
}
