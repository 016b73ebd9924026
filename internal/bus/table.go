package bus

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Staleness is how old a value from Table.Recent may be.
const Staleness = 100 * time.Millisecond

// Table is a KV bucket of records.
type Table[T any] struct {
	bus    *Bus
	bucket string
	cache  sync.Map
}

type cached[T any] struct {
	value T
	at    time.Time
}

// NewTable reads and writes a bucket.
func NewTable[T any](b *Bus, bucket string) *Table[T] { return &Table[T]{bus: b, bucket: bucket} }

func (t *Table[T]) kv() jetstream.KeyValue { return t.bus.handles.Load().tables[t.bucket] }

// Get returns a key's value, which is zero, at revision 0, if there is none.
func (t *Table[T]) Get(ctx context.Context, key string) (value T, revision uint64, err error) {
	entry, err := t.kv().Get(brief(ctx), key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return value, 0, nil
	} else if err != nil {
		return value, 0, fmt.Errorf("read %s: %w", t.bucket, err)
	}
	return value, entry.Revision(), Decode(entry.Value(), &value)
}

// Recent is Get for the reply path: it asks the broker only if it has not within Staleness.
func (t *Table[T]) Recent(ctx context.Context, key string) (T, error) {
	if entry, ok := t.cache.Load(key); ok {
		if kept, _ := entry.(cached[T]); time.Since(kept.at) < Staleness {
			return kept.value, nil
		}
	}
	asked := time.Now()
	value, _, err := t.Get(ctx, key)
	if err == nil {
		t.cache.Store(key, cached[T]{value, asked})
	}
	return value, err
}

// Forget drops a key from the cache.
func (t *Table[T]) Forget(key string) { t.cache.Delete(key) }

// Update changes a value atomically if change returns true, and reports whether it did. It may call change again.
func (t *Table[T]) Update(ctx context.Context, key string, change func(*T) bool) (bool, error) {
	defer t.Forget(key)
	for {
		value, revision, err := t.Get(ctx, key)
		if err != nil || !change(&value) {
			return false, err
		}
		data, err := Encode(value)
		if err == nil && revision == 0 {
			_, err = t.kv().Create(brief(ctx), key, data)
		} else if err == nil {
			_, err = t.kv().Update(brief(ctx), key, data, revision)
		}
		if !isConflict(err) {
			return err == nil, err
		}
	}
}

// Keys lists the keys, in order. The bucket's own Keys would ask any replica, and takes an interruption for the end.
func (t *Table[T]) Keys(ctx context.Context) ([]string, error) {
	prefix := "$KV." + t.bucket + "."
	keys, err := t.bus.Subjects(ctx, "KV_"+t.bucket, prefix+">")
	for i := range keys {
		keys[i] = keys[i][len(prefix):]
	}
	return keys, err
}
