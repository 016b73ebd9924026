package mailbox

import (
	"context"

	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/nats-io/nats.go"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

// Handover makes the message that passes an envelope to a stage.
func (m *Mailboxes) Handover(ctx context.Context, stage string, env *events.Envelope) ([]*message.Message, error) {
	if err := m.savePrefixes(ctx, env); err != nil {
		return nil, err
	}
	return m.bus.Handover(ctx, StageSubject(stage, env.Position.Mailbox, env.Position.Input), env)
}

// pack makes a message for TURNS.
func (m *Mailboxes) pack(ctx context.Context, subject string, env *events.Envelope) (*nats.Msg, error) {
	if err := m.savePrefixes(ctx, env); err != nil {
		return nil, err
	}
	packed, err := m.bus.Pack(ctx, subject, env)
	if err == nil {
		packed.Header.Set(kindHeader, string(env.Kind))
	}
	return packed, err
}

// Aside stores calls that ended after their turn's commit, for the tracer.
func (m *Mailboxes) Aside(ctx context.Context, of *events.Envelope, journal events.Journal) error {
	aside := asideOf(of)
	aside.Journal = journal
	return m.storeAside(ctx, aside)
}

func asideOf(of *events.Envelope) *events.Envelope {
	return &events.Envelope{
		Format: events.Format, Kind: events.KindAside, Agent: of.Agent, User: of.User, Received: of.Received, Release: of.Release,
		Position: events.Position{Mailbox: of.Position.Mailbox, Epoch: of.Position.Epoch, Input: of.Position.Input},
		Turn:     events.Turn{ID: of.Turn.ID, Session: of.Turn.Session},
	}
}

func (m *Mailboxes) storeAside(ctx context.Context, aside *events.Envelope) error {
	ctx = bus.Fence(ctx, bus.OriginOf(&aside.Position))
	packed, err := m.pack(ctx, "turn.aside."+aside.Position.Mailbox, aside)
	if err == nil {
		_, err = m.bus.Put(ctx, packed)
	}
	return err
}

func notesSubject(env *events.Envelope) string {
	return "notes." + env.Position.Mailbox + "." + events.EncodeToken(env.Turn.Session)
}

// Notes returns the summarizer's notes on an envelope's session, and their sequence.
func (m *Mailboxes) Notes(ctx context.Context, env *events.Envelope) (*events.Notes, uint64, error) {
	notes := &events.Notes{}
	sequence, err := m.bus.Load(ctx, bus.Notes, notesSubject(env), notes)
	if sequence == 0 {
		notes.Summaries = env.Session.Summaries // notes expire a little before the commit that has taken them in
	}
	return notes, sequence, err
}

// SaveNotes replaces the notes of that sequence, or fails with bus.ErrConflict.
func (m *Mailboxes) SaveNotes(ctx context.Context, env *events.Envelope, notes *events.Notes, replaces uint64) error {
	return m.bus.Store(ctx, notesSubject(env), notes, replaces, 0)
}
