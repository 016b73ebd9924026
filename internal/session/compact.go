package session

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"skillbus/internal/template"
)

// Compact writes JSON in few tokens and leaves nothing out: it has no needless quotes, and like objects are the rows of
// a table.
func Compact(data json.RawMessage) string { return compactor{}.write("", gjson.ParseBytes(data)) }

// Brief is Compact with only the exact values, and the names that tell them apart.
func Brief(data json.RawMessage) string {
	return compactor{brief: true}.write("", gjson.ParseBytes(data))
}

type compactor struct {
	brief bool
	depth int
}

// Each level reads all that is below it again, so what is deeper stays as it is.
const deepest = 24

// labels end the keys of the values that tell rows apart.
var labels = []string{"name", "title", "status", "id", "code", "email", "名称", "状态"}

func isExact(key string, leaf gjson.Result) bool {
	const longest = 80
	key = strings.ToLower(key)
	text := leaf.Raw
	if leaf.Type != gjson.Number {
		text = leaf.String()
	}
	return len(text) <= longest && (key == "" || strings.ContainsFunc(text, func(r rune) bool { return '0' <= r && r <= '9' }) ||
		slices.ContainsFunc(labels, func(label string) bool { return strings.HasSuffix(key, label) }))
}

const addressOpen, addressClose = "«", "»"

func isAddress(key string) bool {
	return strings.EqualFold(key[max(0, len(key)-len("address")):], "address") || strings.HasSuffix(key, "地址")
}

// plain quotes only the text that could pass for structure.
func plain(text string) string {
	if text == "" || strings.ContainsFunc(text, isStructure) || strings.Contains(text, ",") && strings.Contains(text, ":") {
		quoted, _ := template.JSON(text) // a string always encodes
		return string(quoted)
	}
	return text
}

func isStructure(r rune) bool {
	switch r {
	case '|', ';', '{', '}', '[', ']', '"', '\n', '\r':
		return true
	}
	return false
}

type cell struct{ key, text string }

func (c compactor) write(key string, value gjson.Result) string {
	switch c.depth++; {
	case c.depth > deepest:
		return value.Raw
	case value.IsArray():
		return c.list(key, value.Array())
	case value.IsObject():
		if rows := keyedRows(value); rows != nil {
			return c.list(key, rows)
		}
		if c.brief && isAddress(key) {
			var parts []string
			// An address is exact only when it is whole, and reads well without its keys.
			for _, cell := range (compactor{depth: c.depth}).cells(value, nil) {
				parts = append(parts, cell.text)
			}
			return addressOpen + strings.Join(parts, ", ") + addressClose
		}
		return c.object(c.cells(value, nil))
	case c.brief && value.Type == gjson.String && isAddress(key) && len(value.Str) < 200:
		return addressOpen + plain(value.Str) + addressClose
	case c.brief && !isExact(key, value):
		return strings.Join(exactValues(value.Str), " ")
	case value.Type == gjson.String:
		return plain(value.Str)
	}
	return value.Raw
}

func (c compactor) object(cells []cell) string {
	parts := make([]string, len(cells))
	for i, cell := range cells {
		parts[i] = cell.key + ":" + cell.text
	}
	return c.enclose("{", strings.Join(parts, ", "), "}")
}

// cells returns an object's fields, and in place of the inner objects that spread chooses, theirs.
func (c compactor) cells(object gjson.Result, spread func(key, inner gjson.Result) bool) []cell {
	cells := make([]cell, 0, 8)
	for key, field := range object.ForEach {
		if spread != nil && field.IsObject() && strings.Contains(field.Raw, ":") && !isAddress(key.Str) && spread(key, field) {
			for _, inner := range c.cells(field, nil) {
				cells = append(cells, cell{plain(key.Str) + "." + inner.key, inner.text})
			}
		} else if text := c.write(key.Str, field); text != "" {
			cells = append(cells, cell{plain(key.Str), text})
		}
	}
	return cells
}

func (c compactor) list(key string, items []gjson.Result) string {
	if len(items) > 1 && !slices.ContainsFunc(items, func(item gjson.Result) bool { return !item.IsObject() }) {
		return c.table(items)
	}
	var parts []string
	for _, item := range items {
		if text := c.write(key, item); text != "" {
			parts = append(parts, text)
		}
	}
	return c.enclose("[", strings.Join(parts, "; "), "]")
}

// table writes objects as rows. What all rows have in common is said once.
func (c compactor) table(items []gjson.Result) string {
	rows, filled := make([][]cell, len(items)), 0
	// An inner object becomes columns only if it has the same keys in every row.
	shapes := map[string]int{}
	for _, item := range items {
		if !strings.Contains(item.Raw[1:], "{") {
			continue
		}
		for key, field := range item.ForEach {
			if field.IsObject() {
				shapes[shape(key, field)]++
			}
		}
	}
	alike := func(key, field gjson.Result) bool { return shapes[shape(key, field)] == len(items) }
	for i, item := range items {
		rows[i] = c.cells(item, alike)
		filled += len(rows[i])
	}
	common := commonCells(rows)
	var columns []string
	position := map[string]int{}
	for _, cell := range common {
		position[cell.key] = -1
	}
	for _, row := range rows {
		for _, cell := range row {
			if _, known := position[cell.key]; !known {
				position[cell.key], columns = len(columns), append(columns, cell.key)
			}
		}
	}
	if columns == nil || 2*filled < len(rows)*len(columns) {
		// The objects are all the same, or too unlike.
		lines := make([]string, len(rows))
		for i, row := range rows {
			lines[i] = c.object(row)
		}
		return c.enclose("[", strings.Join(slices.DeleteFunc(lines, func(line string) bool { return line == "" }), "; "), "]")
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		texts := make([]string, len(columns))
		for _, cell := range row {
			if column := position[cell.key]; column >= 0 {
				texts[column] = cell.text
			}
		}
		lines[i] = strings.Join(texts, "|")
	}
	heading := strings.Join(columns, "|")
	if len(common) > 0 {
		heading = "each " + c.object(common) + " " + heading
	}
	return "[" + heading + ": " + strings.Join(lines, "; ") + "]"
}

// commonCells returns the cells that every row has.
func commonCells(rows [][]cell) (common []cell) {
	for i, first := range rows[0] {
		// Rows nearly always list their keys in one order. Only short ones are searched, to keep the work linear.
		lacks := func(row []cell) bool {
			return (i >= len(row) || row[i] != first) && (len(row) > 256 || !slices.Contains(row, first))
		}
		if !slices.ContainsFunc(rows[1:], lacks) {
			common = append(common, first)
		}
	}
	return common
}

func shape(key, object gjson.Result) string {
	keys := []string{key.Raw}
	for inner := range object.ForEach {
		keys = append(keys, inner.Raw)
	}
	slices.Sort(keys[1:])
	return strings.Join(keys, "")
}

// keyedRows returns the values of an object that is a list in disguise: each value is an object that repeats its key.
func keyedRows(object gjson.Result) (rows []gjson.Result) {
	for key, field := range object.ForEach {
		if !field.IsObject() || !strings.Contains(field.Raw, ":"+key.Raw) && !strings.Contains(field.Raw, ": "+key.Raw) {
			return nil
		}
		rows = append(rows, field)
	}
	return rows
}

func (c compactor) enclose(opening, text, closing string) string {
	if text == "" && c.brief {
		return ""
	}
	return opening + text + closing
}
