package bus

import (
	"context"
	"encoding/base64"
	"errors"
	"iter"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go/jetstream"
)

// Object reads a whole object. Its pieces may come from a replica that has only some of them yet, which is soon over.
func (b *Bus) Object(ctx context.Context, store, name string) ([]byte, error) {
	return backoff.Retry(ctx, func() ([]byte, error) {
		data, err := b.Objects(store).GetBytes(ctx, name)
		if err != nil && !errors.Is(err, jetstream.ErrDigestMismatch) {
			return nil, backoff.Permanent(err)
		}
		return data, err
	}, backoff.WithMaxTries(4))
}

// PutContent stores data under a name that says what it is, unless it is there already.
func (b *Bus) PutContent(ctx context.Context, name string, data []byte) error {
	_, err, _ := b.storing.Do(name, func() (any, error) {
		_, err := b.Objects(Content).GetInfo(brief(ctx), name)
		if errors.Is(err, jetstream.ErrObjectNotFound) {
			_, err = b.Objects(Content).PutBytes(brief(ctx), name, data)
		}
		return nil, err
	})
	return err
}

// AllPayloads yields what is known of each payload. The store's own List would trust a replica that is behind.
func (b *Bus) AllPayloads(ctx context.Context) iter.Seq2[*jetstream.ObjectInfo, error] {
	return func(yield func(*jetstream.ObjectInfo, error) bool) {
		for record, err := range b.Scan(ctx, ObjectStream(Payloads), "$O."+Payloads+".M.>") {
			info := &jetstream.ObjectInfo{}
			if err == nil {
				err = Decode(record.Data, info)
			}
			if !yield(info, err) {
				return
			}
		}
	}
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
