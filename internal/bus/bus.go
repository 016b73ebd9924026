// Package bus is skillbus on JetStream: the streams, the reads and writes that the protocol is made of, and a
// Watermill Subscriber and Publisher.
package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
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

// Ensure creates what is missing, as STAGES is after the broker restarts.
func (b *Bus) Ensure(ctx context.Context) (err error) {
	replicas, kept := b.replicas, cmp.Or(b.retention, defaultRetention)
	h := &handles{map[string]jetstream.Stream{}, map[string]jetstream.ObjectStore{}, map[string]jetstream.KeyValue{}}
	// A cursor must outlive the inputs behind it, and a reply the commit that would send it again.
	for _, config := range []jetstream.StreamConfig{
		{Name: Input, Subjects: []string{"chat.in.*.*"}, MaxAge: kept, Metadata: map[string]string{epochKey: strings.ToLower(rand.Text()[:6])}},
		{Name: Stages, Subjects: []string{"turn.route.>", "turn.assemble.>", "turn.execute.>"}, Storage: jetstream.MemoryStorage, Retention: jetstream.WorkQueuePolicy},
		{Name: Turns, Subjects: []string{"turn.done.*.*", "turn.aside.*.*"}, MaxAge: kept + day},
		{Name: Replies, Subjects: []string{"reply.*.*"}, MaxAge: kept + 2*day, RePublish: &jetstream.RePublish{Source: "reply.>", Destination: "chat.out.>"}},
		{Name: Notes, Subjects: []string{"notes.*.*.*"}, MaxAge: kept, MaxMsgsPerSubject: 1},
		{Name: Desk, Subjects: []string{"desk.*.*.*.*"}, MaxAge: kept, MaxMsgsPerSubject: 1, AllowMsgTTL: true},
		{Name: Forgotten, Subjects: []string{"forgotten.*.*"}, AllowMsgTTL: true},
		{Name: Slots, Subjects: []string{"slot.*.*"}, Storage: jetstream.MemoryStorage},
		{Name: Hooks, Subjects: []string{"hook.*.*.*"}, MaxAge: kept, Retention: jetstream.WorkQueuePolicy},
	} {
		// A full stream refuses new messages. Only a lone node is read directly, as a replica may be behind.
		config.Discard, config.Replicas, config.AllowDirect = jetstream.DiscardNew, replicas, replicas == 1
		// The shortest window there is: two clients that both send the message id "1" must not suppress each other.
		config.Duplicates = 100 * time.Millisecond
		h.streams[config.Name], err = b.ensureStream(ctx, config, func() error {
			_, err := b.JS.CreateStream(ctx, config)
			return err
		})
		if err != nil {
			return fmt.Errorf("set up the stream %s: %w", config.Name, err)
		}
	}
	for _, config := range []jetstream.ObjectStoreConfig{{Bucket: Content}, {Bucket: Payloads, TTL: h.streams[Turns].CachedInfo().Config.MaxAge}} {
		config.Replicas = replicas
		err = b.ensureBucket(ctx, "OBJ_"+config.Bucket, config.TTL, func() error {
			_, err := b.JS.CreateObjectStore(ctx, config)
			return err
		})
		var store jetstream.ObjectStore
		if err == nil {
			store, err = b.JS.ObjectStore(brief(ctx), config.Bucket)
		}
		if h.objects[config.Bucket] = store; err != nil {
			return fmt.Errorf("set up the store %s: %w", config.Bucket, err)
		}
	}
	for _, config := range []jetstream.KeyValueConfig{{Bucket: Releases, History: 64}, {Bucket: Attempts, TTL: 2 * day}, {Bucket: Breakers, TTL: day}, {Bucket: Spending, TTL: 2 * day}, {Bucket: Keys}} {
		config.Replicas = replicas
		err = b.ensureBucket(ctx, "KV_"+config.Bucket, config.TTL, func() error {
			_, err := b.JS.CreateKeyValue(ctx, config)
			return err
		})
		var table jetstream.KeyValue
		if err == nil {
			table, err = b.JS.KeyValue(brief(ctx), config.Bucket)
		}
		if h.tables[config.Bucket] = table; err != nil {
			return fmt.Errorf("set up the store %s: %w", config.Bucket, err)
		}
	}
	b.handles.Store(h)
	return nil
}

// ensureBucket treats a bucket's stream as any other. Buckets are made with direct reads, which a cluster must not have.
func (b *Bus) ensureBucket(ctx context.Context, stream string, lifetime time.Duration, create func() error) error {
	_, err := b.ensureStream(ctx, jetstream.StreamConfig{Name: stream, MaxAge: lifetime, AllowDirect: b.replicas == 1}, create)
	return err
}

// ensureStream leaves a stream that exists as the operator has it, but for its retention and its direct reads.
func (b *Bus) ensureStream(ctx context.Context, config jetstream.StreamConfig, create func() error) (jetstream.Stream, error) {
	stream, err := b.JS.Stream(brief(ctx), config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		refusal := create() // it is no matter if another worker was first
		if stream, err = b.JS.Stream(brief(ctx), config.Name); err != nil {
			err = cmp.Or(refusal, err)
		}
	}
	if err != nil {
		return nil, err
	}
	current := stream.CachedInfo().Config
	wanted := current
	if wanted.AllowDirect = current.AllowDirect && config.AllowDirect; b.retention != 0 {
		wanted.MaxAge = config.MaxAge
	}
	if wanted.MaxAge != current.MaxAge || wanted.AllowDirect != current.AllowDirect {
		return b.JS.UpdateStream(ctx, wanted)
	}
	return stream, nil
}

// Ack acknowledges a message by its ack subject. An ack that is lost only causes a redelivery.
func (b *Bus) Ack(ackSubject string) error { return b.Conn.Publish(ackSubject, []byte("+ACK")) }
