package warehouse

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"
)

// ClickHouse has no transactions or locks for DDL. So that several tracers can migrate at once, and a half-run file can
// run again, every statement must be harmless to repeat. A released file is never edited: add the next number.
//
//go:embed migrations/*.sql
var migrations embed.FS

// Migrate brings the tables and views up to date, and applies the retention. Any number of processes may run it at once.
func (w *Warehouse) Migrate(ctx context.Context) error {
	if err := w.migrate(ctx); err != nil {
		return fmt.Errorf("migrating ClickHouse: %w", err)
	}
	return nil
}

func (w *Warehouse) migrate(ctx context.Context) error {
	err := w.conn.Exec(ctx, "CREATE TABLE IF NOT EXISTS migrations (name String) ENGINE = ReplacingMergeTree ORDER BY name")
	if err != nil {
		return err
	}
	var applied []string
	if err := w.conn.QueryRow(ctx, "SELECT groupArray(name) FROM migrations").Scan(&applied); err != nil {
		return err
	}
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	for _, file := range files {
		if slices.Contains(applied, path.Base(file)) {
			continue
		}
		if err := w.apply(ctx, file); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
	}
	for _, table := range append([]string{"change_rows", "tally_rows"}, userTables...) {
		if err := w.expire(ctx, table, "time", w.retention); err != nil {
			return err
		}
	}
	// last_used is the start of a day, and that day's turns go together some time after its end has expired.
	return w.expire(ctx, "prefix_rows", "last_used", w.retention+3*day)
}

func (w *Warehouse) apply(ctx context.Context, file string) error {
	script, err := migrations.ReadFile(file)
	if err != nil {
		return err
	}
	for statement := range strings.SplitSeq(strings.TrimSpace(string(script)), ";\n") {
		if err := w.conn.Exec(ctx, statement); err != nil {
			return err
		}
	}
	return w.conn.Exec(ctx, "INSERT INTO migrations SELECT ?", path.Base(file))
}

// expire sets a table's TTL only if it differs, because setting it visits every part.
func (w *Warehouse) expire(ctx context.Context, table, column string, after time.Duration) error {
	ttl := fmt.Sprintf("TTL toDateTime(%s) + toIntervalSecond(%d)", column, after/time.Second)
	var definition string
	if err := w.conn.QueryRow(ctx, "SHOW CREATE TABLE "+table).Scan(&definition); err != nil || strings.Contains(definition, ttl) {
		return err
	}
	return w.conn.Exec(ctx, "ALTER TABLE "+table+" MODIFY "+ttl)
}
