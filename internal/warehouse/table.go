package warehouse

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// blockRows keeps the driver's buffers small enough to reuse. The server still joins an INSERT's blocks into one part.
const blockRows = 256

// fieldsOf returns the fields of a row type that its tags name as columns.
func fieldsOf[Row any]() []reflect.StructField {
	return slices.DeleteFunc(reflect.VisibleFields(reflect.TypeFor[Row]()), func(field reflect.StructField) bool { return field.Tag.Get("ch") == "" })
}

// columnsOf lists a row type's columns. Naming them lets an old tracer write to newer tables.
func columnsOf[Row any]() string {
	var names []string
	for _, field := range fieldsOf[Row]() {
		names = append(names, field.Tag.Get("ch"))
	}
	return strings.Join(names, ", ")
}

// send is one INSERT. It appends whole columns, since AppendStruct looks up and boxes every value.
func send[Row any](ctx context.Context, conn driver.Conn, table string, rows []Row) error {
	batch, err := conn.PrepareBatch(ctx, "INSERT INTO "+table+" ("+columnsOf[Row]()+")")
	if err != nil {
		return err
	}
	defer func() { _ = batch.Close() }()
	fields := fieldsOf[Row]()
	columns := make([]reflect.Value, len(fields))
	for i, field := range fields {
		columns[i] = reflect.MakeSlice(reflect.SliceOf(field.Type), min(len(rows), blockRows), blockRows)
	}
	for block := range slices.Chunk(rows, blockRows) {
		values := reflect.ValueOf(block)
		for i, column := range columns {
			for row := range block {
				column.Index(row).Set(values.Index(row).FieldByIndex(fields[i].Index))
			}
			if err := batch.Column(i).Append(column.Slice(0, len(block)).Interface()); err != nil {
				return err
			}
		}
		if err := batch.Flush(); err != nil {
			return err
		}
	}
	return batch.Send()
}

// read selects whole rows. The clause follows WHERE.
func read[Row any](ctx context.Context, conn driver.Conn, table, clause string, args ...any) (rows []Row, err error) {
	err = conn.Select(ctx, &rows, "SELECT "+columnsOf[Row]()+" FROM "+table+" WHERE "+clause, args...)
	return rows, err
}
