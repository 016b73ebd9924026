package bus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A batch is gathered in pulls of this long, so that a lull or a shutdown is soon noticed.
const gatherTime = 50 * time.Millisecond

// Batch says when a batch of packed records is complete.
type Batch struct {
	// Bytes is how much it may expand to, and Time how long its first message may wait.
	Bytes int
	Time  time.Duration
	// It goes at a lull once it has Enough messages, or has waited for Patience.
	Enough   int
	Patience time.Duration
}

// gather waits for a message, and delivers it with those that follow.
func (s *Subscriber) gather(consumer jetstream.Consumer, epoch string, deliver func(*Delivery)) error {
	batch, limits, size := &Delivery{Stream: s.queue.Stream}, s.queue.Batch, 0
	add := func(d *Delivery) {
		batch.mu.Lock()
		defer batch.mu.Unlock()
		batch.Parts, size = append(batch.Parts, d), size+d.weight()
	}
	waiting, cancel := context.WithTimeout(s.pulling, pullTime)
	defer cancel()
	err := s.take(consumer, epoch, 1, jetstream.FetchContext(waiting), add)
	if size == 0 {
		return err
	}
	batch.Sequence = batch.Parts[0].Sequence
	s.held.Store(batch, nil)
	for began, lull := time.Now(), false; err == nil && s.pulling.Err() == nil && !lull && size < limits.Bytes && time.Since(began) < limits.Time; {
		had := len(batch.Parts)
		// The records so far are the guide to how many more fit, and a few are a poor one.
		most := min(maxPull, 4*had, 1+(limits.Bytes-size)/(size/had))
		err = s.take(consumer, epoch, most, jetstream.FetchMaxWait(gatherTime), add)
		lull = len(batch.Parts) == had && (had >= limits.Enough || time.Since(began) >= limits.Patience)
	}
	deliver(batch)
	return err
}

// weight is about how much memory a record takes once it is read.
func (r *Record) weight() int {
	const overhead = 1 << 10
	if r.Header.Get(payloadHeader) != "" {
		return 4 * maxInlineBytes
	}
	return overhead + Size(r.Data)
}
