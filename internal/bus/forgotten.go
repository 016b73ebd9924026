package bus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"skillbus/pkg/events"
)

// Forgotten is the stream that tells every process of the users who are being erased, or lately were, by a hash.
const Forgotten = "FORGOTTEN"

const (
	// lease is how old a process's knowledge of FORGOTTEN may be. An erasure waits this long after it announces itself,
	// so a write either comes before its purge, or is followed by a check that knows of it.
	lease = time.Second
	// holdTime frees a user whose erasure was killed.
	holdTime = 2 * time.Minute
	// cutTime is how long a worker can be paused, and still learn that the turn in its hands is void.
	cutTime = 2 * day

	holdSubject = "forgotten.hold."
	cutSubject  = "forgotten.cut."
)

// Cut divides what is erased of a user from what they may send later: each stream's last sequence at the erasure.
type Cut struct {
	Format  int               `json:"format"`
	Epoch   string            `json:"epoch"`
	Time    time.Time         `json:"time"`
	Through map[string]uint64 `json:"through"`
}

// UserKey names a user in FORGOTTEN.
func UserKey(agent, user string) string {
	sum := sha256.Sum256([]byte(agent + "\x00" + user))
	return hex.EncodeToString(sum[:16])
}

// UserOf returns the user of a subject's token, however it is spelled. A token that is not valid stands for itself.
func UserOf(token string) string {
	if user, err := events.DecodeUser(token); err == nil {
		return user
	}
	return token
}

// MailboxKey is the UserKey of "<agent>.<user>" as a subject spells it.
func MailboxKey(mailbox string) string {
	agent, token, _ := strings.Cut(mailbox, ".")
	return UserKey(agent, UserOf(token))
}

// Erase holds up all work for a user, voids what has begun, and runs purge. What the user sends meanwhile waits, and
// is served afterwards. Purge must remove nothing past the cut.
func (b *Bus) Erase(ctx context.Context, agent, user string, purge func(Cut) error) (cut Cut, err error) {
	key := UserKey(agent, user)
	hold, err := b.JS.Publish(brief(ctx), holdSubject+key, fmt.Appendf(nil, `{"format":%d}`, events.Format), jetstream.WithMsgTTL(holdTime))
	if err != nil {
		return cut, fmt.Errorf("announce the erasure: %w", err)
	}
	defer b.stream(Forgotten).DeleteMsg(context.WithoutCancel(ctx), hold.Sequence) //nolint:errcheck // it also expires
	if err := pause(ctx, lease+lease/10); err != nil {
		return cut, err
	}
	cut = Cut{Format: events.Format, Epoch: b.Epoch(), Time: time.Now().UTC(), Through: map[string]uint64{}}
	for _, name := range b.StreamNames() {
		stream, err := b.JS.Stream(brief(ctx), name)
		if err != nil {
			return cut, fmt.Errorf("read %s: %w", name, err)
		}
		cut.Through[name] = stream.CachedInfo().State.LastSeq
	}
	data, err := Encode(cut)
	if err == nil {
		// Had the hold run out, the cut could take a new commit and leave its input to run again.
		_, err = b.JS.Publish(brief(ctx), cutSubject+key, data, jetstream.WithMsgTTL(cutTime), jetstream.WithExpectLastSequenceForSubject(hold.Sequence, holdSubject+key))
	}
	if isConflict(err) {
		return cut, errors.New("another erasure of this user began, or this one stalled; run it again")
	} else if err != nil {
		return cut, fmt.Errorf("announce the erasure: %w", err)
	}
	return cut, purge(cut)
}

// erasures is what a process knows of FORGOTTEN.
type erasures struct {
	reading sync.Mutex
	known   atomic.Pointer[knownErasures]
}

// knownErasures never changes once it is shared.
type knownErasures struct {
	asked, created time.Time
	seen           uint64
	holds          map[string]uint64
	cuts           map[string]*Cut
}

// erasuresWithin returns what FORGOTTEN held at most an age ago. It waits for a broker that is away.
func (b *Bus) erasuresWithin(ctx context.Context, age time.Duration) (*knownErasures, error) {
	oldest := time.Now().Add(-age)
	for {
		known := b.erasures.known.Load()
		if known != nil && known.asked.After(oldest) {
			return known, nil
		}
		if b.erasures.reading.TryLock() {
			next, err := b.readErasures(ctx, b.erasures.known.Load())
			if err == nil {
				b.erasures.known.Store(next)
			}
			if b.erasures.reading.Unlock(); err == nil {
				return next, nil
			} else if b.Conn.IsClosed() {
				return nil, nats.ErrConnectionClosed
			}
		}
		if err := pause(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

func (b *Bus) readErasures(ctx context.Context, old *knownErasures) (*knownErasures, error) {
	next := knownErasures{created: b.stream(Forgotten).CachedInfo().Created, cuts: map[string]*Cut{}}
	if old != nil && old.created.Equal(next.created) {
		next = *old
	}
	holds, shared := next.holds, true
	next.asked, next.holds = time.Now(), map[string]uint64{}
	// Holds come first: whoever sees that one has ended must also see its cut.
	for key, sequence := range holds {
		if record, err := b.At(ctx, Forgotten, sequence); err != nil {
			return nil, err
		} else if record != nil {
			next.holds[key] = sequence
		}
	}
	for {
		record, err := b.Next(ctx, Forgotten, "forgotten.>", next.seen)
		if err != nil || record == nil {
			return &next, err
		}
		next.seen = record.Sequence
		if key, isHold := strings.CutPrefix(record.Subject, holdSubject); isHold {
			next.holds[key] = record.Sequence
			continue
		}
		if shared {
			next.cuts, shared = maps.Clone(next.cuts), false
			maps.DeleteFunc(next.cuts, func(_ string, cut *Cut) bool { return time.Since(cut.Time) > cutTime })
		}
		cut := &Cut{}
		if err := Decode(record.Data, cut); err == nil {
			next.cuts[strings.TrimPrefix(record.Subject, cutSubject)] = cut
		}
	}
}

// WatchErasures keeps the process's knowledge fresh until ctx ends, so that no turn has to ask the broker. It passes on
// the UserKey of each user who is erased, for whatever the process keeps of them in memory.
func (b *Bus) WatchErasures(ctx context.Context, erased func(key string)) {
	for old := (&knownErasures{}); ; {
		known, err := b.erasuresWithin(ctx, lease/5)
		if err != nil {
			return
		}
		if known.seen != old.seen {
			for key, cut := range known.cuts {
				if old.cuts[key] != cut {
					erased(key)
				}
			}
		}
		if old = known; pause(ctx, lease/4) != nil {
			return
		}
	}
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
