package warehouse

import (
	"context"
	"io"
	"reflect"
	"slices"
	"time"

	wire "github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2/lib/column"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"
)

// blockRows keeps the driver's buffers small enough to reuse. The server still joins an INSERT's blocks into one part.
const blockRows = 256

// send is one INSERT.
func send[Row any](ctx context.Context, w *Warehouse, table string, rows []Row) error {
	names := columnsOf[Row]()
	insert := "INSERT INTO " + table + " (" + names + ")"
	if w.overHTTP {
		block, err := w.emptyBlock(ctx, "SELECT "+names+" FROM "+table)
		if err != nil {
			return err
		}
		return stream(ctx, w, insert, block, rows)
	}
	batch, err := w.conn.PrepareBatch(ctx, insert)
	if err != nil {
		return err
	}
	defer func() { _ = batch.Close() }()
	if err := inBlocks(rows, batch.Columns(), batch.Flush); err != nil {
		return err
	}
	return batch.Send()
}

// stream sends each block once it is full. Over HTTP the driver's batch would hold all the rows, twice.
func stream[Row any](ctx context.Context, w *Warehouse, insert string, block *proto.Block, rows []Row) error {
	body, out := io.Pipe()
	defer body.Close()
	go func() {
		var buffer wire.Buffer
		out.CloseWithError(inBlocks(rows, block.Columns, func() error {
			defer block.Reset()
			buffer.Reset()
			err := block.Encode(&buffer, 0)
			if err == nil {
				_, err = out.Write(buffer.Buf)
			}
			return err
		}))
	}()
	return w.conn.InsertFormat(ctx, "Native", insert, body)
}

// emptyBlock has the columns that a query gives.
func (w *Warehouse) emptyBlock(ctx context.Context, query string) (*proto.Block, error) {
	block := &proto.Block{ServerContext: &column.ServerContext{Timezone: time.UTC}}
	_, err := w.scan(ctx, "DESCRIBE ("+query+")", func(cells []string) error { return block.AddColumn(cells[0], column.Type(cells[1])) })
	return block, err
}

// inBlocks appends whole columns, since AppendStruct looks up and boxes every value.
func inBlocks[Row any](rows []Row, columns []column.Interface, flush func() error) error {
	fields := fieldsOf[Row]()
	cells := make([]reflect.Value, len(fields))
	for i, field := range fields {
		cells[i] = reflect.MakeSlice(reflect.SliceOf(field.Type), min(len(rows), blockRows), blockRows)
	}
	for block := range slices.Chunk(rows, blockRows) {
		values := reflect.ValueOf(block)
		for i := range cells {
			for row := range block {
				cells[i].Index(row).Set(values.Index(row).FieldByIndex(fields[i].Index))
			}
			if _, err := columns[i].Append(cells[i].Slice(0, len(block)).Interface()); err != nil {
				return err
			}
		}
		if err := flush(); err != nil {
			return err
		}
	}
	return nil
}
