package mailbox

import (
	"context"
	"encoding/json"
	"errors"
	"iter"

	"github.com/nats-io/nats.go/jetstream"

	"skillbus/internal/bus"
	"skillbus/pkg/events"
)

type storedPrefix struct {
	Format       int             `json:"format"`
	Instructions string          `json:"instructions"`
	Tools        json.RawMessage `json:"tools,omitempty"`
}

func prefixesOf(env *events.Envelope) iter.Seq[*events.Prefix] {
	return func(yield func(*events.Prefix) bool) {
		if env.Prompt != nil && !yield(env.Prompt.Prefix) {
			return
		}
		for i := range env.ModelCalls {
			if prefix := env.ModelCalls[i].Prefix; prefix != nil && !yield(prefix) {
				return
			}
		}
	}
}

// savePrefixes stores the text of each prefix that this process has made, the first time that it is used.
func (m *Mailboxes) savePrefixes(ctx context.Context, env *events.Envelope) error {
	for prefix := range prefixesOf(env) {
		if prefix.Instructions == "" || m.prefixes.Contains(prefix.ID) {
			continue
		}
		data, err := bus.Encode(storedPrefix{events.Format, prefix.Instructions, prefix.Tools})
		if err == nil {
			err = m.bus.PutContent(ctx, "prefix/"+prefix.ID, data)
		}
		if err != nil {
			return err
		}
		m.prefixes.Add(prefix.ID, prefix)
	}
	return nil
}

// FillPrefixes gives a decoded envelope the text of its prefixes.
func (m *Mailboxes) FillPrefixes(ctx context.Context, env *events.Envelope) error {
	for prefix := range prefixesOf(env) {
		known, ok := m.prefixes.Get(prefix.ID)
		if !ok {
			stored := storedPrefix{Instructions: "(the text of this prefix is no longer stored)"}
			data, err := m.bus.Object(ctx, bus.Content, "prefix/"+prefix.ID)
			if err == nil {
				err = bus.Decode(data, &stored)
			}
			if err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
				return err
			}
			if known = (&events.Prefix{ID: prefix.ID, Instructions: stored.Instructions, Tools: stored.Tools}); err == nil {
				m.prefixes.Add(prefix.ID, known)
			}
		}
		*prefix = *known
	}
	return nil
}
