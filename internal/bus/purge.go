package bus

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// StreamNames lists every stream of skillbus, those behind its stores included.
func (b *Bus) StreamNames() []string {
	h := b.handles.Load()
	names := slices.Collect(maps.Keys(h.streams))
	for bucket := range h.objects {
		names = append(names, ObjectStream(bucket))
	}
	for bucket := range h.tables {
		names = append(names, "KV_"+bucket)
	}
	slices.Sort(names)
	return names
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

// PurgePayload removes a payload that was stored up to a sequence. The store's own Delete would keep its name, which
// holds its user's.
func (b *Bus) PurgePayload(ctx context.Context, info *jetstream.ObjectInfo, through uint64) (uint64, error) {
	prefix, stream := "$O."+Payloads, ObjectStream(Payloads)
	if _, err := b.Purge(ctx, stream, prefix+".C."+info.NUID, through); err != nil {
		return 0, err
	}
	return b.Purge(ctx, stream, prefix+".M."+base64.URLEncoding.EncodeToString([]byte(info.Name)), through)
}

func (b *Bus) putPayload(ctx context.Context, name string, data []byte) error {
	var info *jetstream.ObjectInfo
	return b.fenced(ctx, func(ctx context.Context) (err error) {
		info, err = b.Objects(Payloads).PutBytes(brief(ctx), name, data)
		return err
	}, func(ctx context.Context) error {
		stream, err := b.JS.Stream(brief(ctx), ObjectStream(Payloads))
		if err == nil {
			_, err = b.PurgePayload(ctx, info, stream.CachedInfo().State.LastSeq)
		}
		return err
	})
}
