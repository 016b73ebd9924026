package warehouse

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"strings"
	"time"

	"skillbus/internal/terminal"
)

var (
	selectStart  = regexp.MustCompile(`(?is)^(\s|\(|--[^\n]*\n|/\*.*?\*/)*(SELECT|WITH|FROM)\b`)
	resultStart  = regexp.MustCompile(`(?is)^(\s|\(|--[^\n]*\n|/\*.*?\*/)*(SELECT|WITH|FROM|SHOW|DESC|DESCRIBE|EXPLAIN|EXISTS|CHECK|KILL)\b`)
	formatClause = regexp.MustCompile(`(?i)\sFORMAT\s+(TSV|TabSeparated|CSV|JSON|Pretty|Vertical|Values|Markdown|Parquet)\w*$`)

	escapeTSV = strings.NewReplacer(`\`, `\\`, `'`, `\'`, "\t", `\t`, "\n", `\n`, "\r", `\r`, "\x00", `\0`, "\b", `\b`, "\f", `\f`)
	// A table keeps the escapes of control characters, and drops those that only a program needs.
	unescapeQuotes = strings.NewReplacer(`\\`, `\`, `\'`, `'`)
)

// Query runs one statement. It writes the result as ClickHouse's TSV with no header, or as an aligned table with one.
func (w *Warehouse) Query(ctx context.Context, sql string, out io.Writer, table bool) error {
	sql = strings.TrimRight(sql, "; \t\r\n")
	if clause := formatClause.FindStringSubmatch(sql); clause != nil {
		if name := strings.Fields(clause[0])[1]; !strings.EqualFold(name, "TSV") && !strings.EqualFold(name, "TabSeparated") {
			return fmt.Errorf("results come as TSV or a table, not as %s; for other formats, select formatRowNoNewline('CSV', ...)", name)
		}
		sql, table = strings.TrimSuffix(sql, clause[0]), false
	}
	if !resultStart.MatchString(sql) {
		return w.conn.Exec(ctx, sql)
	}
	if table {
		return w.queryTable(ctx, sql, out)
	}
	buffered := bufio.NewWriter(out)
	_, err := w.eachLine(ctx, sql, func(line string) error {
		_, err := buffered.WriteString(line + "\n")
		return err
	})
	return cmp.Or(err, buffered.Flush())
}

func (w *Warehouse) queryTable(ctx context.Context, sql string, out io.Writer) error {
	rows := [][]string{nil}
	header, err := w.eachLine(ctx, sql, func(line string) error {
		rows = append(rows, strings.Split(unescapeQuotes.Replace(line), "\t"))
		return nil
	})
	if err != nil || len(header) == 0 {
		return err
	}
	rows[0] = header
	var text bytes.Buffer
	terminal.Table(&text, "", rows)
	_, err = text.WriteTo(out)
	return err
}

// eachLine gives each row to emit as a line of TSV, and returns the names of the columns.
func (w *Warehouse) eachLine(ctx context.Context, sql string, emit func(string) error) (header []string, err error) {
	// The server formats a SELECT, because only it knows every type. If it cannot describe the query, running that as
	// it was typed gives the better error.
	if selectStart.MatchString(sql) {
		if header, err = w.describe(ctx, sql); err == nil {
			_, err = w.scan(ctx, "SELECT formatRowNoNewline('TSV', *) FROM ("+sql+"\n)", func(cells []string) error { return emit(cells[0]) })
			return header, err
		}
	}
	return w.scan(ctx, sql, func(cells []string) error {
		for i := range cells {
			cells[i] = escapeTSV.Replace(cells[i])
		}
		return emit(strings.Join(cells, "\t"))
	})
}

func (w *Warehouse) describe(ctx context.Context, sql string) (names []string, err error) {
	_, err = w.scan(ctx, "DESCRIBE ("+sql+"\n)", func(cells []string) error {
		names = append(names, cells[0])
		return nil
	})
	return names, err
}

// scan reads results of plain types, such as those of SHOW and EXPLAIN.
func (w *Warehouse) scan(ctx context.Context, sql string, emit func([]string) error) (header []string, err error) {
	// Closing rows reads them to the end, which a reader that has gone must not wait for.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := w.conn.Query(ctx, sql)
	if errors.Is(err, io.EOF) && ctx.Err() == nil && !selectStart.MatchString(sql) {
		return nil, w.conn.Ping(ctx) // the driver reports "no result" and a lost connection alike
	}
	if err != nil {
		return nil, err
	}
	defer func() { cancel(); _ = rows.Close() }()
	var targets []any
	for _, column := range rows.ColumnTypes() {
		targets = append(targets, reflect.New(column.ScanType()).Interface())
	}
	cells := make([]string, len(targets))
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		for i, target := range targets {
			cells[i] = cellText(reflect.ValueOf(target).Elem())
		}
		if err := emit(cells); err != nil {
			return nil, err
		}
	}
	return rows.Columns(), rows.Err()
}

func cellText(value reflect.Value) string {
	if value = reflect.Indirect(value); !value.IsValid() {
		return "NULL"
	}
	if t, ok := value.Interface().(time.Time); ok {
		return t.Format(time.DateTime)
	}
	return fmt.Sprint(value)
}
