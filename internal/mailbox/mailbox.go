// Package mailbox keeps each user's turns in order, and gives each exactly one outcome. docs/architecture.md explains
// the protocol.
//
// A user's cursor is the input of their last commit, and their head is their first input after it. While they have
// work, one of their inputs stays unacked: the guard, whose redelivery repairs any lost handover. The only lock is the
// compare-and-set on their subject in TURNS.
package mailbox

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// The headers of a record in TURNS, by which readers skip what they do not need.
const (
	kindHeader = "Skillbus-Kind"
	baseHeader = "Skillbus-Base"
	// DueHeader marks a commit that has work for the summarizer.
	DueHeader    = "Skillbus-Due"
	writerHeader = "Skillbus-Writer"
	// commitHeader gives a reply the sequence of its commit.
	commitHeader = "Skillbus-Commit"
	formatHeader = "Skillbus-Format"
)

// Mailboxes is every user's mailbox.
type Mailboxes struct {
	// MaxBacklog, if set, is how many of one user's turns may wait at once.
	MaxBacklog int
	// KeepRecent is for a process that both opens and commits turns.
	KeepRecent bool

	bus *bus.Bus
	// deadline is the age at which an input is answered with an error, and not run.
	deadline time.Duration
	attempts *bus.Table[AttemptCount]
	prefixes *lru.Cache[string, *events.Prefix]
	recent   *lru.Cache[string, recent]
}

// New opens the mailboxes.
func New(b *bus.Bus, deadline time.Duration) *Mailboxes {
	prefixes, _ := lru.New[string, *events.Prefix](4096) // fails only for a size below 1
	commits, _ := lru.New[string, recent](recentUsers)
	return &Mailboxes{bus: b, deadline: deadline, attempts: bus.NewTable[AttemptCount](b, bus.Attempts), prefixes: prefixes, recent: commits}
}

// Of returns the mailbox of an input's subject. It returns false for a subject with a wildcard, which would read other
// users' records.
func Of(subject string) (string, bool) {
	mailbox := strings.TrimPrefix(subject, "chat.in.")
	agent, user, _ := strings.Cut(mailbox, ".")
	return mailbox, agent != "*" && agent != ">" && user != "*" && user != ">"
}

// StageSubject is where an input is handed to a stage.
func StageSubject(stage, mailbox string, input uint64) string {
	return fmt.Sprintf("turn.%s.%s.%d", stage, mailbox, input)
}

// KindOf returns the kind of a record in TURNS.
func KindOf(record *bus.Record) events.Kind { return events.Kind(record.Header.Get(kindHeader)) }

func sequenceIn(record *bus.Record, header string) uint64 {
	sequence, _ := strconv.ParseUint(record.Header.Get(header), 10, 64) // a missing header is 0
	return sequence
}

// commit is a committed envelope, with its place in TURNS.
type commit struct {
	*events.Envelope
	sequence uint64
}

// Commit implements session.Archive.
func (m *Mailboxes) Commit(ctx context.Context, sequence uint64) (*events.Envelope, error) {
	record, err := m.bus.At(ctx, bus.Turns, sequence)
	if err != nil || record == nil {
		return nil, err
	}
	return m.Read(ctx, record)
}

// Read decodes an envelope.
func (m *Mailboxes) Read(ctx context.Context, record *bus.Record) (*events.Envelope, error) {
	env := &events.Envelope{}
	return env, m.bus.Unpack(ctx, record, env)
}

// ReadBrief is Read without the session's mementos, which are the bulk of a record and serve only the next prompt.
func (m *Mailboxes) ReadBrief(ctx context.Context, record *bus.Record) (*events.Envelope, error) {
	var brief struct {
		events.Envelope
		Session *struct {
			events.Session
			Mementos bus.Skipped `json:"mementos"`
		} `json:"session"`
	}
	err := m.bus.Unpack(ctx, record, &brief)
	if brief.Session != nil {
		brief.Envelope.Session = &brief.Session.Session
	}
	return &brief.Envelope, err
}

// commitBehind returns a user's last commit, given their last record. Its envelope is nil if there is none.
func (m *Mailboxes) commitBehind(ctx context.Context, last *bus.Record) (c commit, err error) {
	switch {
	case last == nil:
	case KindOf(last) == events.KindCommit:
		c.sequence = last.Sequence
		c.Envelope, err = m.Read(ctx, last)
	default:
		if c.sequence = sequenceIn(last, baseHeader); c.sequence != 0 {
			c.Envelope, err = m.Commit(ctx, c.sequence)
		}
	}
	return c, err
}

// head returns a user's first input after a commit, or nil.
func (m *Mailboxes) head(ctx context.Context, mailbox, epoch string, after commit) (*bus.Record, error) {
	return m.bus.Next(ctx, bus.Input, "chat.in."+mailbox, after.cursor(epoch))
}

func (c commit) cursor(epoch string) uint64 {
	if c.Envelope == nil || c.Position.Epoch != epoch {
		return 0
	}
	return c.Position.Input
}

// InFlight reports whether some stage has an envelope's turn waiting or in hand.
func (m *Mailboxes) InFlight(ctx context.Context, env *events.Envelope) (bool, error) {
	record, err := m.bus.Last(ctx, bus.Stages, StageSubject("*", env.Position.Mailbox, env.Position.Input))
	return record != nil, err
}
