package bus

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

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
		err = b.ensureBucket(ctx, h, ObjectStream(config.Bucket), config.TTL, func() error {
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
		err = b.ensureBucket(ctx, h, "KV_"+config.Bucket, config.TTL, func() error {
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
func (b *Bus) ensureBucket(ctx context.Context, h *handles, stream string, lifetime time.Duration, create func() error) (err error) {
	h.streams[stream], err = b.ensureStream(ctx, jetstream.StreamConfig{Name: stream, MaxAge: lifetime, AllowDirect: b.replicas == 1}, create)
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
