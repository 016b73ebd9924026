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
	return len(leaf.String()) <= longest && (key == "" || strings.ContainsAny(leaf.String(), digits) ||
		slices.ContainsFunc(labels, func(label string) bool { return strings.HasSuffix(key, label) }))
}

const addressOpen, addressClose = "«", "»"

func isAddress(key string) bool {
	return strings.HasSuffix(strings.ToLower(key), "address") || strings.HasSuffix(key, "地址")
}

// plain quotes only the text that could pass for structure.
func plain(text string) string {
	if text == "" || strings.ContainsAny(text, "|;{}[]\"\n\r") || strings.Contains(text, ",") && strings.Contains(text, ":") {
		quoted, _ := template.JSON(text) // a string always encodes
		return string(quoted)
	}
	return text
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
func (c compactor) cells(object gjson.Result, spread func(key, inner gjson.Result) bool) (cells []cell) {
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
		for key, field := range item.ForEach {
			if field.IsObject() {
				shapes[shape(key, field)]++
			}
		}
	}
	alike := func(key, field gjson.Result) bool { return shapes[shape(key, field)] == len(items) }
	var columns []string
	position, copies := map[string]int{}, map[cell]int{}
	for i, item := range items {
		rows[i] = c.cells(item, alike)
		for _, cell := range rows[i] {
			copies[cell]++
		}
	}
	var common []cell
	for i, row := range rows {
		for _, cell := range row {
			if _, known := position[cell.key]; copies[cell] != len(rows) && !known {
				position[cell.key], columns = len(columns), append(columns, cell.key)
			} else if copies[cell] == len(rows) && i == 0 {
				common = append(common, cell)
			}
			filled++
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
			if column, ok := position[cell.key]; ok {
				texts[column] = cell.text
			}
		}
		lines[i] = strings.Join(texts, "|")
	}
	heading := strings.Join(columns, "|")
	if common != nil {
		heading = "each " + c.object(common) + " " + heading
	}
	return "[" + heading + ": " + strings.Join(lines, "; ") + "]"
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
