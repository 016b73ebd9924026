// Package bus is skillbus on JetStream: the streams, the reads and writes that the protocol is made of, and a
// Watermill Subscriber and Publisher.
package bus

import (
	"cmp"
	"fmt"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"
)

// The streams.
const (
	Input   = "INPUT"
	Stages  = "STAGES"
	Turns   = "TURNS"
	Replies = "REPLIES"
	Notes   = "NOTES"
	// Desk holds small records about sessions, on desk.<kind>.<agent>.<user>.<name>. Hooks queues webhooks.
	Desk  = "DESK"
	Hooks = "HOOKS"
)

// Nobody stands in a subject for the user of a record that has none. No user is encoded as it.
const Nobody = "="

// The stores.
const (
	// Content holds published folders and prompt prefixes by their digests, for ever.
	Content = "CONTENT"
	// Payloads holds records that are too large for a message.
	Payloads = "PAYLOADS"
	Releases = "RELEASES"
	Attempts = "ATTEMPTS"
	Breakers = "BREAKERS"
	Keys     = "KEYS"
	Spending = "SPENDING"
)

const (
	day              = 24 * time.Hour
	defaultRetention = 90 * day
	epochKey         = "skillbus.epoch"
)

// Bus is a connection to a broker that has the streams.
type Bus struct {
	Conn *nats.Conn
	JS   jetstream.JetStream

	retention time.Duration
	replicas  int
	handles   atomic.Pointer[handles]
	storing   singleflight.Group
	erasures  erasures
}

type handles struct {
	streams map[string]jetstream.Stream
	objects map[string]jetstream.ObjectStore
	tables  map[string]jetstream.KeyValue
}

// Close sends what is buffered, such as acks, and disconnects.
func (b *Bus) Close() {
	_ = b.Conn.FlushTimeout(time.Second) // an ack that is lost only causes a redelivery
	b.Conn.Close()
}

// Epoch names this life of the INPUT stream. Its sequences mean nothing in another.
func (b *Bus) Epoch() string {
	info := b.stream(Input).CachedInfo()
	return cmp.Or(info.Config.Metadata[epochKey], fmt.Sprintf("%x", info.Created.Unix()))
}

// RestoredKey names, in INPUT's metadata, the last input that was sent before the end of the backup that it came from.
const RestoredKey = "skillbus.restored"

// Restored returns the value of RestoredKey, which is 0 for a broker that came from no backup.
func (b *Bus) Restored() (input uint64) {
	if text := b.stream(Input).CachedInfo().Config.Metadata[RestoredKey]; text != "" {
		input, _ = strconv.ParseUint(text, 10, 64) // restore wrote it
	}
	return input
}

// Retention is how long the broker keeps a user's turns.
func (b *Bus) Retention() time.Duration { return b.stream(Input).CachedInfo().Config.MaxAge }

func (b *Bus) stream(name string) jetstream.Stream { return b.handles.Load().streams[name] }

// Objects returns an object store.
func (b *Bus) Objects(name string) jetstream.ObjectStore { return b.handles.Load().objects[name] }

// Ack acknowledges a message by its ack subject. An ack that is lost only causes a redelivery.
func (b *Bus) Ack(ackSubject string) error { return b.Conn.Publish(ackSubject, []byte("+ACK")) }
