package mailbox

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"skillbus/internal/bus"
	"skillbus/internal/phrase"
	"skillbus/internal/session"
	"skillbus/pkg/events"
)

const (
	// recentIDs is how many of a user's turn ids a resend is looked up among.
	recentIDs = 128
	hashBytes = 8
	idBytes   = hashBytes + 8
	// sessionsPerCommit is how many sessions a commit lists, before it points to an earlier commit for the rest.
	sessionsPerCommit = 16
)

// Guard is an unacked input, and the request to route its user's head.
type Guard struct {
	Format     int    `json:"format"`
	Mailbox    string `json:"mailbox"`
	Epoch      string `json:"epoch"`
	AckSubject string `json:"ack_subject"`
	// Input is the guard's own sequence when the broker has just delivered it, and the head's when it is passed on.
	Input uint64 `json:"input"`
	// First is its delivery, if the broker has just made that for the first time.
	First *bus.Delivery `json:"-"`
}

// ErrUnseen says that a guard's input is neither committed nor to be found, so the guard must be left unacked. If the
// answer came from a node that has just lost the lead, the guard will be delivered again; if the input is gone, it won't.
var ErrUnseen = errors.New("the input is not in its stream")

// Open returns the envelope of a user's head, which carries the guard on. With no envelope, the guard is not needed and
// must be acked. Passed says that the guard comes from the executor, and not from INPUT.
func (m *Mailboxes) Open(ctx context.Context, guard Guard, passed bool) (*events.Envelope, error) {
	if guard.Epoch != m.bus.Epoch() {
		if err := m.bus.Ensure(ctx); err != nil || guard.Epoch != m.bus.Epoch() {
			return nil, err // its stream is gone
		}
	}
	var found *place
	var err error
	if guard.First != nil {
		found, err = m.recall(ctx, guard)
	}
	if found == nil && err == nil {
		found, err = m.locate(ctx, guard, passed)
	}
	if found == nil {
		return nil, err
	}
	last, head, reply := found.last, found.head, found.reply
	env := &events.Envelope{Format: events.Format, Received: head.Time.UTC()}
	if last.Envelope != nil {
		env.Position, env.Profile = advance(last, reply.Time), last.Profile
	}
	at := &env.Position
	at.Mailbox, at.Epoch, at.Input, at.Guard = guard.Mailbox, guard.Epoch, head.Sequence, guard.AckSubject
	at.Base, at.LastReply = last.sequence, reply.Sequence
	// An executor looks for the next input before it replies, so one that came after the reply has not been passed on.
	at.Sole = guard.First != nil && head.Sequence == guard.Input && !found.begun && head.Time.After(reply.Time) && (last.Envelope == nil || !last.Silent())
	if err = m.readTurn(ctx, env, head); err == nil && env.Failure == nil {
		err = errors.Join(m.findResend(ctx, env), m.admitRetry(ctx, env, head))
	}
	if m.limitBacklog(env, last, reply.Time); err != nil || env.Settled() {
		m.refuseRestored(env)
		return env, err
	}
	if age := time.Since(env.Received); age > m.deadline {
		env.Failure = events.Errorf(events.CodeExpired, "the turn waited %s for a worker, and the limit is %s, so it was not run", age.Round(time.Second), m.deadline)
	}
	m.refuseRestored(env)
	return env, m.loadSession(ctx, env, last)
}

// place is where a user's mailbox stands.
type place struct {
	last        commit
	head, reply *bus.Record
	// begun says that the head has a checkpoint.
	begun bool
}

// locate reads a guard's place, and sends the last reply if that is missing. It returns nil if there is nothing to route.
func (m *Mailboxes) locate(ctx context.Context, guard Guard, passed bool) (*place, error) {
	// The order matters: an input that is stored after the commit is read has its own turn at being the guard.
	record, err := m.bus.Last(ctx, bus.Turns, "turn.done."+guard.Mailbox)
	if err != nil {
		return nil, err
	}
	last, err := m.commitBehind(ctx, record)
	if err == nil {
		last, err = m.unlessForgotten(ctx, last)
	}
	if err != nil {
		return nil, err
	}
	head, err := m.head(ctx, guard.Mailbox, guard.Epoch, last)
	if err != nil || head != nil && head.Sequence < guard.Input && !passed {
		return nil, err // an earlier input is the guard
	}
	if head == nil && last.cursor(guard.Epoch) < guard.Input {
		return nil, ErrUnseen
	}
	reply, err := m.ensureReply(ctx, guard.Mailbox, last)
	if err != nil || head == nil {
		return nil, err
	}
	return &place{last, head, reply, record != nil && KindOf(record) != events.KindCommit}, nil
}

// readTurn takes the turn from the input, and who sent it from the subject alone.
func (m *Mailboxes) readTurn(ctx context.Context, env *events.Envelope, input *bus.Record) error {
	var token string
	env.Agent, token, _ = strings.Cut(env.Position.Mailbox, ".")
	env.Turn, env.Failure = events.ParseTurn(input.Data)
	if action := input.Header.Get(deskHeader); action != "" {
		if err := m.readAction(ctx, env, action); err != nil {
			return err
		}
	}
	env.Turn.Traceparent = cmp.Or(env.Turn.Traceparent, events.Traceparent(cmp.Or(input.Header.Get("traceparent"), input.Header.Get("Traceparent"))))
	var err error
	if env.User, err = events.DecodeUser(token); err != nil {
		env.User, env.Failure = token, events.Errorf(events.CodeInvalidUser, "%v", err)
	}
	env.Position.NamedID = env.Turn.ID != ""
	env.Turn.ID = cmp.Or(env.Turn.ID, fmt.Sprintf("t-%s-%d", env.Position.Epoch, env.Position.Input))
	env.Turn.Session = cmp.Or(env.Turn.Session, events.DefaultSession)
	env.Language = phrase.Language(&env.Turn, "")
	return nil
}

// advance returns a commit's lists with the commit itself added, which it could not do without knowing its sequence.
func advance(last commit, replied time.Time) events.Position {
	old := last.Position
	next := events.Position{RecentIDs: old.RecentIDs, Sessions: old.Sessions, MoreSessions: old.MoreSessions}
	if last.Session == nil {
		return next
	}
	if old.NamedID {
		kept := old.RecentIDs[max(0, len(old.RecentIDs)-(recentIDs-1)*idBytes):]
		next.RecentIDs = binary.BigEndian.AppendUint64(slices.Concat(kept, idHash(&last.Turn)), last.sequence)
	}
	next.Sessions = slices.DeleteFunc(slices.Clone(old.Sessions), func(ref events.SessionRef) bool { return ref.Name == last.Turn.Session })
	if len(next.Sessions) >= sessionsPerCommit {
		next.Sessions, next.MoreSessions = nil, last.sequence
	}
	next.Sessions = append(next.Sessions, events.SessionRef{Name: last.Turn.Session, Commit: last.sequence, Replied: replied.UTC()})
	return next
}

// idHash takes in the session, since two of a user's clients may both count their turns from 1.
func idHash(turn *events.Turn) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", turn.Session, turn.ID))
	return sum[:hashBytes]
}

func (m *Mailboxes) findResend(ctx context.Context, env *events.Envelope) error {
	if !env.Position.NamedID {
		return nil
	}
	hash := idHash(&env.Turn)
	for entry := range slices.Chunk(env.Position.RecentIDs, idBytes) {
		if !bytes.HasPrefix(entry, hash) {
			continue
		}
		first, err := m.Commit(ctx, binary.BigEndian.Uint64(entry[hashBytes:]))
		if err != nil {
			return err
		}
		if first != nil && first.Turn.ID == env.Turn.ID && (first.Desk == nil) == (env.Desk == nil) {
			env.Resent, env.Reply = true, first.Reply
		}
	}
	return nil
}

func (m *Mailboxes) loadSession(ctx context.Context, env *events.Envelope, last commit) error {
	env.Session = &events.Session{}
	ref, err := m.findSession(ctx, env.Position, env.Turn.Session)
	if err != nil || ref.Commit == 0 {
		return err
	}
	previous := last.Envelope
	if ref.Commit != last.sequence {
		if previous, err = m.Commit(ctx, ref.Commit); err != nil || previous == nil {
			return err // a session that has expired starts afresh
		}
	}
	s := previous.Session
	s.Previous, s.Replied = ref.Commit, ref.Replied
	env.Session, env.Language = s, phrase.Language(&env.Turn, s.Language)
	if s.NotesSeen >= s.NotesDue {
		return nil
	}
	notes, _, err := m.Notes(ctx, env)
	if err == nil && notes.Through > s.NotesSeen && notes.Through <= s.Turns {
		session.Merge(s, notes)
		env.Given.Noted = notes.Fields
	}
	return err
}

func (m *Mailboxes) findSession(ctx context.Context, at events.Position, name string) (events.SessionRef, error) {
	for {
		if i := slices.IndexFunc(at.Sessions, func(ref events.SessionRef) bool { return ref.Name == name }); i >= 0 {
			return at.Sessions[i], nil
		}
		if at.MoreSessions == 0 {
			return events.SessionRef{}, nil
		}
		earlier, err := m.Commit(ctx, at.MoreSessions)
		if err != nil || earlier == nil {
			return events.SessionRef{}, err
		}
		at = earlier.Position
	}
}
