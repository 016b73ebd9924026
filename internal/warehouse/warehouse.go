// Package warehouse keeps every turn, tool call and model call in ClickHouse, and reads them back. docs/traces.md
// describes the views.
package warehouse

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	lru "github.com/hashicorp/golang-lru/v2"
)

// DefaultRetention is how long traces are kept unless Options says otherwise.
const DefaultRetention = 90 * 24 * time.Hour

const (
	// maxRetention keeps expiry before 2106, where ClickHouse's DateTime wraps round and rows would go at once.
	maxRetention       = 50 * 366 * day
	rememberedPrefixes = 4096
)

// userTables hold a user's rows. Prefixes belong to the agent.
var userTables = []string{"turn_rows", "call_rows", "model_call_rows", "feedback_rows"}

// Options configure a Warehouse.
type Options struct {
	// DSN is any that clickhouse-go takes, native or HTTP.
	DSN string
	// Retention is the TTL that Migrate applies. Zero means DefaultRetention.
	Retention time.Duration
	// Unmasked stores card numbers, phone numbers, e-mail addresses and national ids as they came.
	Unmasked bool
}

// Warehouse is a ClickHouse database of traces. It is safe for concurrent use.
type Warehouse struct {
	conn      driver.Conn
	overHTTP  bool
	retention time.Duration
	hide      masker
	// stored has the day for which each prefix was last written.
	stored *lru.Cache[string, time.Time]
}

// Open checks the options. It does not connect.
func Open(o Options) (*Warehouse, error) {
	if o.Retention < 0 || o.Retention > maxRetention {
		return nil, fmt.Errorf("the retention of traces is %s; it must be positive, and at most 50 years", o.Retention)
	}
	options, err := parseDSN(o.DSN)
	if err != nil {
		return nil, err
	}
	conn, err := clickhouse.Open(options)
	if err != nil {
		return nil, fmt.Errorf("opening ClickHouse: %w", err)
	}
	if options.Settings[cancelSetting] != nil {
		conn = cancelling{conn}
	}
	stored, err := lru.New[string, time.Time](rememberedPrefixes)
	return &Warehouse{
		conn: conn, overHTTP: options.Protocol == clickhouse.HTTP,
		retention: cmp.Or(o.Retention, DefaultRetention), hide: masker{off: o.Unmasked}, stored: stored,
	}, err
}

func parseDSN(dsn string) (*clickhouse.Options, error) {
	const form = "write it as clickhouse://USER:PASSWORD@HOST:9000/DATABASE or http://USER:PASSWORD@HOST:8123/DATABASE, " +
		"with the password percent-encoded"
	options, err := clickhouse.ParseDSN(dsn)
	// A bare / ? or # in a password ends the host early, and the password would show in errors as a port or a path.
	_, rest, _ := strings.Cut(dsn, "://")
	end := strings.IndexAny(rest, "/?#")
	cutShort := end >= 0 && strings.Contains(rest[end:], "@") &&
		!strings.Contains(rest[end:], "password=") && !strings.Contains(rest[end:], "username=")
	if _, quotesDSN := errors.AsType[*url.Error](err); quotesDSN || cutShort {
		return nil, errors.New("the ClickHouse DSN cannot be read; " + form)
	}
	if err != nil {
		return nil, fmt.Errorf("the ClickHouse DSN cannot be read (%w); %s", err, form)
	}
	return options, nil
}

// Close releases the connections.
func (w *Warehouse) Close() error { return w.conn.Close() }

// The server's error codes that change what is done.
const (
	codeUnknownTable       = 60
	codeIncorrectData      = 117
	codeArrayTooLarge      = 128
	codeStringTooLarge     = 131
	codeViolatedConstraint = 469
)

func hasCode(err error, codes ...int32) bool {
	exception, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && slices.Contains(codes, exception.Code)
}
