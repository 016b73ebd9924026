package session

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"skillbus/internal/tool"
)

const month = `(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)`

var (
	// A value is an address, or anything with a digit in it, together with the word or unit that says what it is.
	exactValue = regexp.MustCompile(`[\w.+-]+@[\w-]+(?:\.[\w-]+)+` +
		`|\d+(?:st|nd|rd|th)? (?:of )?` + month + `\b(?:,? \d{4})?` +
		`|(?:[A-Za-z]{3,}[: ]+|\p{Han}{1,3})?[#$¥￥€£]?[\w-]*\d(?:[\w:/.,-]*\w)?(?: ?(?:%|[ap]m\b)|(?:[年月日号点元块分天晚件个人折]\d*)+)?` +
		`|\b[A-Z][A-Z0-9_-]{3,}\b`)
	identifier = regexp.MustCompile(`[A-Za-z0-9_]*\d{3}[A-Za-z0-9_]*`)
	labelKey   = regexp.MustCompile(`(?i)(^|_)(name|title|status|id|code|email)$|[a-z](Name|Id|Code)$|名称|状态`)
)

// exactValues returns the identifiers, amounts and dates in a text, each once.
func exactValues(text string) (values []string) {
	seen := map[string]bool{}
	for _, value := range exactValue.FindAllString(tool.Narrow(text), -1) {
		// A lone digit is nearly always the number of a list's item.
		if len(value) > 1 && !seen[value] {
			seen[value], values = true, append(values, value)
		}
	}
	return values
}

// Compact writes JSON in few tokens: no quotes, nothing that is empty, and like objects as the rows of a table.
func Compact(data json.RawMessage) string {
	return compactor{func(string, gjson.Result) bool { return true }}.write("", gjson.ParseBytes(data))
}

// brief is Compact with only the exact values, and the names that tell them apart.
func brief(data json.RawMessage) string {
	const longest = 60
	parsed := gjson.ParseBytes(data)
	if parsed.Type == gjson.String && len(parsed.Str) > longest {
		return strings.Join(exactValues(parsed.Str), ", ")
	}
	return compactor{func(key string, leaf gjson.Result) bool {
		return len(leaf.Raw) <= longest && (key == "" || strings.ContainsFunc(leaf.Raw, unicode.IsDigit) || labelKey.MatchString(key))
	}}.write("", parsed)
}

type compactor struct {
	keep func(key string, leaf gjson.Result) bool
}

type cell struct{ key, text string }

func (c compactor) write(key string, value gjson.Result) string {
	switch {
	case value.IsArray():
		return c.list(key, value.Array())
	case value.IsObject():
		if rows := keyedRows(value); rows != nil {
			return c.list(key, rows)
		}
		var parts []string
		for _, cell := range c.cells(value) {
			parts = append(parts, cell.key+":"+cell.text)
		}
		return enclose("{", strings.Join(parts, ", "), "}")
	case value.Type == gjson.Null:
		return ""
	case !c.keep(key, value):
		return strings.Join(exactValues(value.Str), " ")
	case value.Type == gjson.String && !strings.ContainsAny(value.Str, "|;{}[]\n"):
		return value.Str
	}
	return value.Raw
}

func (c compactor) cells(object gjson.Result) (cells []cell) {
	for key, field := range object.ForEach {
		if text := c.write(key.Str, field); text != "" {
			cells = append(cells, cell{key.Str, text})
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
	return enclose("[", strings.Join(parts, "; "), "]")
}

func (c compactor) table(items []gjson.Result) string {
	var columns []string
	position := map[string]int{}
	rows := make([][]string, len(items))
	for i, item := range items {
		for _, cell := range c.cells(item) {
			if _, known := position[cell.key]; !known {
				position[cell.key], columns = len(columns), append(columns, cell.key)
			}
			rows[i] = append(rows[i], make([]string, max(0, position[cell.key]+1-len(rows[i])))...)
			rows[i][position[cell.key]] = cell.text
		}
	}
	if columns == nil {
		return ""
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = strings.Join(row, "|")
	}
	return "[" + strings.Join(columns, "|") + ": " + strings.Join(lines, "; ") + "]"
}

// keyedRows returns the values of an object that is a list in disguise: each value is an object that repeats its key.
func keyedRows(object gjson.Result) (rows []gjson.Result) {
	for key, field := range object.ForEach {
		if !field.IsObject() || !strings.Contains(field.Raw, ":"+key.Raw) {
			return nil
		}
		rows = append(rows, field)
	}
	return rows
}

func enclose(opening, text, closing string) string {
	if text == "" {
		return ""
	}
	return opening + text + closing
}
