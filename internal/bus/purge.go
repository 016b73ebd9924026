package bus

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// StreamNames lists every stream of skillbus, those behind its stores included.
func (b *Bus) StreamNames() []string { return slices.Sorted(maps.Keys(b.handles.Load().streams)) }

// Subjects lists the subjects of a filter that have messages, as the stream's leader knows them.
func (b *Bus) Subjects(ctx context.Context, name, filter string) ([]string, error) {
	stream, err := b.JS.Stream(brief(ctx), name) // Info writes to its handle, so it cannot be the shared one
	var info *jetstream.StreamInfo
	if err == nil {
		info, err = stream.Info(ctx, jetstream.WithSubjectFilter(filter))
	}
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", name, err)
	}
	return slices.Sorted(maps.Keys(info.State.Subjects)), nil
}

// ObjectStream names the stream behind an object store.
func ObjectStream(bucket string) string { return "OBJ_" + bucket }

// Purge removes a filter's messages up to a sequence, and returns how many there were.
func (b *Bus) Purge(ctx context.Context, stream, filter string, through uint64) (uint64, error) {
	if through == 0 {
		return 0, nil // the broker would take "before 1" for "all"
	}
	// The client's own Purge does not tell the count.
	var answer struct {
		Purged uint64 `json:"purged"`
	}
	if err := b.Request(ctx, "STREAM.PURGE."+stream, jetstream.StreamPurgeRequest{Subject: filter, Sequence: through + 1}, &answer); err != nil {
		return 0, fmt.Errorf("purge %s: %w", stream, err)
	}
	return answer.Purged, nil
}

// Request calls a part of the JetStream API that the client lacks.
func (b *Bus) Request(ctx context.Context, api string, request, answer any) error {
	data, err := Encode(request)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, holdTime)
	defer cancel()
	response, err := b.Conn.RequestWithContext(ctx, jetstream.DefaultAPIPrefix+api, data)
	if err != nil {
		return err
	}
	return DecodeAnswer(response.Data, answer)
}

// DecodeAnswer reads an answer of the JetStream API, or returns the error that it holds.
func DecodeAnswer(data []byte, answer any) error {
	var refusal struct {
		Error *jetstream.APIError `json:"error"`
	}
	if err := Decode(data, &refusal); err != nil {
		return err
	} else if refusal.Error != nil {
		return refusal.Error
	}
	return Decode(data, answer)
}
