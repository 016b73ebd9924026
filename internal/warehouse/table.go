package warehouse

import (
	"context"
	"reflect"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// blockRows keeps the driver's buffers small enough to reuse. The server still joins an INSERT's blocks into one part.
const blockRows = 256

// columnsOf lists the columns that a row type names in its tags. Naming them lets an old tracer write to newer tables.
func columnsOf[Row any]() string {
	var names []string
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Row]()) {
		if name := field.Tag.Get("ch"); name != "" {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// send is one INSERT.
func send[Row any](ctx context.Context, conn driver.Conn, table string, rows []Row) error {
	batch, err := conn.PrepareBatch(ctx, "INSERT INTO "+table+" ("+columnsOf[Row]()+")")
	if err != nil {
		return err
	}
	defer func() { _ = batch.Close() }()
	for i := range rows {
		if err := batch.AppendStruct(&rows[i]); err != nil {
			return err
		}
		if (i+1)%blockRows == 0 {
			if err := batch.Flush(); err != nil {
				return err
			}
		}
	}
	return batch.Send()
}

// read selects whole rows. The clause follows WHERE.
func read[Row any](ctx context.Context, conn driver.Conn, table, clause string, args ...any) (rows []Row, err error) {
	err = conn.Select(ctx, &rows, "SELECT "+columnsOf[Row]()+" FROM "+table+" WHERE "+clause, args...)
	return rows, err
}
