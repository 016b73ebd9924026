package warehouse

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
)

// Erasure names the rows of a user. Those of later inputs than Input, in that Epoch, are the user's new life and stay.
type Erasure struct {
	Agent, User string
	Epoch       string
	Input       uint64
}

// Forget rewrites every part that holds rows of a user, in every table with the columns agent and user. It returns when
// none is left, with the number of rows that each table had.
func (w *Warehouse) Forget(ctx context.Context, e Erasure) (map[string]uint64, error) {
	var tables []struct {
		Name     string `ch:"table"`
		HasInput bool   `ch:"has_input"`
	}
	err := w.conn.Select(ctx, &tables, `
		SELECT table, toBool(hasAll(groupArray(name), ['epoch', 'input'])) AS has_input FROM system.columns
		WHERE database = currentDatabase() AND table IN (SELECT name FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%MergeTree')
		GROUP BY table HAVING hasAll(groupArray(name), ['agent', 'user'])`)
	if err != nil {
		return nil, fmt.Errorf("listing the tables of ClickHouse: %w", err)
	}
	// ClickHouse keeps the statement in its list of mutations, so the user is named only by a hash.
	sum := sha256.Sum256([]byte(e.User))
	erased := map[string]uint64{}
	for _, table := range tables {
		name := "`" + strings.NewReplacer(`\`, `\\`, "`", "\\`").Replace(table.Name) + "`"
		rows, args := " WHERE agent = ? AND SHA256(user) = unhex(?)", []any{e.Agent, hex.EncodeToString(sum[:])}
		if table.HasInput && e.Epoch != "" {
			rows, args = rows+" AND NOT (epoch = ? AND input > ?)", append(args, e.Epoch, e.Input)
		}
		var count uint64
		if err = w.conn.QueryRow(ctx, "SELECT count() FROM "+name+rows, args...).Scan(&count); err == nil && count > 0 {
			err = w.conn.Exec(ctx, "ALTER TABLE "+name+" DELETE"+rows+" SETTINGS mutations_sync = 2", args...)
		}
		if err != nil {
			return erased, fmt.Errorf("erasing the user from %s: %w", table.Name, err)
		}
		erased[table.Name] = count
	}
	return erased, nil
}
