package bus

import (
	"context"
	"sync"
	"time"
)

// mergeTime bounds one write of merged changes.
const mergeTime = 5 * time.Second

// Merger changes the keys of a Table that many goroutines change at once. A process has one write under way for each
// key, and the changes that come meanwhile all go into the next. T must hold no pointer, slice or map that changes.
type Merger[T any] struct {
	*Table[T]

	mu sync.Mutex
	// waiting has an entry for each key that is being written.
	waiting map[string][]*mergedChange[T]
}

type mergedChange[T any] struct {
	apply   func(*T) bool
	changed bool
	done    chan error
}

// NewMerger reads and writes a bucket.
func NewMerger[T any](b *Bus, bucket string) *Merger[T] {
	return &Merger[T]{Table: NewTable[T](b, bucket), waiting: map[string][]*mergedChange[T]{}}
}

// Update is Table.Update. The change may still be made after ctx has ended.
func (m *Merger[T]) Update(ctx context.Context, key string, change func(*T) bool) (bool, error) {
	mine := &mergedChange[T]{apply: change, done: make(chan error, 1)}
	m.mu.Lock()
	if _, writing := m.waiting[key]; !writing {
		go m.write(key)
	}
	m.waiting[key] = append(m.waiting[key], mine)
	m.mu.Unlock()
	select {
	case err := <-mine.done:
		return mine.changed && err == nil, err
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (m *Merger[T]) write(key string) {
	for changes := m.take(key); changes != nil; changes = m.take(key) {
		ctx, cancel := context.WithTimeout(context.Background(), mergeTime)
		_, err := m.Table.Update(ctx, key, func(value *T) (changed bool) {
			for _, change := range changes {
				trial := *value
				if change.changed = change.apply(&trial); change.changed {
					*value, changed = trial, true
				}
			}
			return changed
		})
		cancel()
		for _, change := range changes {
			change.done <- err
		}
	}
}

func (m *Merger[T]) take(key string) []*mergedChange[T] {
	m.mu.Lock()
	defer m.mu.Unlock()
	changes := m.waiting[key]
	if m.waiting[key] = nil; changes == nil {
		delete(m.waiting, key)
	}
	return changes
}
