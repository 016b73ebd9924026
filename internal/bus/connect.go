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
