package warehouse

import "context"

// Select runs another package's query. Rows points to a slice of structs, whose `ch` tags name the columns.
func (w *Warehouse) Select(ctx context.Context, rows any, sql string, args ...any) error {
	return ignoring(w.conn.Select(ctx, rows, sql, args...), codeUnknownTable) // no tracer has made the tables yet
}
