package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"skillbus/pkg/events"
)

// How long a program that starts waits for a cluster to elect its leaders.
const startPatience = time.Minute

// Connect connects, and creates whatever is missing. A retention of 0 leaves the streams' as it is.
func Connect(ctx context.Context, urls, name string, retention time.Duration, options ...nats.Option) (*Bus, error) {
	conn, err := nats.Connect(urls, append(options,
		nats.Name(name), nats.CustomInboxPrefix(inboxOf(urls)),
		nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.ReconnectJitter(100*time.Millisecond, 250*time.Millisecond), nats.IgnoreAuthErrorAbort(),
		// By default a link that has gone silent is trusted for minutes.
		nats.PingInterval(2*time.Second), nats.MaxPingsOutstanding(3),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { slog.Error("the broker objects", "error", err) }),
	)...)
	if _, quotesURL := errors.AsType[*url.Error](err); quotesURL {
		return nil, errors.New("SKILLBUS_NATS_URL cannot be read; write it as nats://USER:PASSWORD@HOST:4222, with the password percent-encoded")
	} else if err != nil {
		return nil, fmt.Errorf("connect to the broker: %w", withTLSAdvice(err))
	}
	b := &Bus{Conn: conn, retention: retention, replicas: 1}
	if conn.ConnectedClusterName() != "" {
		b.replicas = 3
	}
	if b.JS, err = jetstream.New(conn); err == nil {
		err = b.ensureAtStart(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return b, nil
}

// inboxOf gives each of the broker's users inboxes of its own, so that it can be kept from hearing the others' answers.
func inboxOf(urls string) string {
	first, _, _ := strings.Cut(urls, ",")
	if address, err := url.Parse(strings.TrimSpace(first)); err == nil {
		// A name with no password is a token, and a secret.
		if _, named := address.User.Password(); named && address.User.Username() != "" {
			return "_INBOX." + events.EncodeToken(address.User.Username())
		}
	}
	return "_INBOX"
}

func withTLSAdvice(err error) error {
	if strings.Contains(err.Error(), "certificate signed by unknown authority") {
		return fmt.Errorf("%w; set SKILLBUS_NATS_CA to the file of the CA's certificate", err)
	}
	return err
}

func (b *Bus) ensureAtStart(ctx context.Context) error {
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		err := b.Ensure(ctx)
		// A request that is refused gets no answer, and so looks like an outage.
		if refusal := b.Conn.LastError(); err != nil && errors.Is(refusal, nats.ErrPermissionViolation) {
			return struct{}{}, backoff.Permanent(fmt.Errorf("this user may not set up the broker; run \"skillbus setup\" as admin, with the same settings (%w)", refusal))
		} else if err != nil && (b.replicas == 1 || !Unavailable(err) && !beingMade(err)) {
			return struct{}{}, backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxElapsedTime(startPatience), backoff.WithBackOff(backoff.NewConstantBackOff(250*time.Millisecond)))
	return err
}

// beingMade recognises a stream that one node of a cluster has, and another has not yet heard of.
func beingMade(err error) bool {
	return errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) || errors.Is(err, jetstream.ErrStreamNotFound) ||
		errors.Is(err, jetstream.ErrBucketExists) || errors.Is(err, jetstream.ErrBucketNotFound)
}

// Unavailable reports whether an error is the broker's, and will pass: it is out of reach, has no leader, or is full.
func Unavailable(err error) bool {
	const accountFull, noPeers, serverError = 10002, 10005, 500
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.Code >= serverError || refusal.ErrorCode == accountFull || refusal.ErrorCode == noPeers
	}
	for _, passing := range []error{
		context.DeadlineExceeded, nats.ErrTimeout, nats.ErrNoResponders, jetstream.ErrNoStreamResponse,
		nats.ErrReconnectBufExceeded, nats.ErrConnectionReconnecting, nats.ErrDisconnected,
	} {
		if errors.Is(err, passing) {
			return true
		}
	}
	return false
}

// Persist repeats some work for as long as it fails because the broker is Unavailable, or until ctx ends.
func Persist(ctx context.Context, work func() error) error {
	err := work()
	if err == nil || !Unavailable(err) {
		return err
	}
	pauses := backoff.ExponentialBackOff{InitialInterval: 100 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 3 * time.Second}
	for ; Unavailable(err); err = work() {
		outage.Do(func() { slog.Warn("turns wait for the broker", "error", err) })
		if err := pause(ctx, pauses.NextBackOff()); err != nil {
			return err
		}
	}
	return err
}

// outage keeps thousands of waiting turns from each saying so.
var outage = rate.Sometimes{Interval: 5 * time.Second}

// brief hides a context's deadline, so that a request under it gets the library's own time-out of seconds. A request
// that a node took with it when it died is never answered, and would otherwise use up all of a turn's ten minutes.
func brief(ctx context.Context) context.Context { return undated{ctx} }

type undated struct {
	context.Context //nolint:containedctx // it is a context
}

func (undated) Deadline() (deadline time.Time, ok bool) { return }
