package warehouse

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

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

// read selects whole rows. The clause follows WHERE.
func read[Row any](ctx context.Context, conn driver.Conn, table, clause string, args ...any) (rows []Row, err error) {
	err = conn.Select(ctx, &rows, "SELECT "+columnsOf[Row]()+" FROM "+table+" WHERE "+clause, args...)
	return rows, err
}
