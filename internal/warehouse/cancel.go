package warehouse

import (
	"context"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// cancelSetting, in a DSN, has the server end a query whose HTTP client has left. It ends only those marked read-only.
const cancelSetting = "cancel_http_readonly_queries_on_client_close"

// cancelling marks the reads. That is not done unasked, since a user who may only read may not set it either.
type cancelling struct{ driver.Conn }

func readOnly(ctx context.Context) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"readonly": 2})) // 1 would forbid other settings
}

func (c cancelling) Query(ctx context.Context, sql string, args ...any) (driver.Rows, error) {
	return c.Conn.Query(readOnly(ctx), sql, args...)
}

func (c cancelling) Select(ctx context.Context, rows any, sql string, args ...any) error {
	return c.Conn.Select(readOnly(ctx), rows, sql, args...)
}
