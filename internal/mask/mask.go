// Package mask hides card numbers, phone numbers, e-mail addresses and national ids in text. It goes by shape and
// checksum, so that order numbers, dates and amounts stay readable.
package mask

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"
)

// What stands in for each kind of value.
const (
	card       = "[card]"
	phone      = "[phone]"
	email      = "[email]"
	nationalID = "[national-id]"
)

// Text masks free text. Text that is a JSON object or array stays one. With nothing to mask it does not allocate.
func Text(text string) string {
	masked := plain(text)
	if trimmed := strings.TrimLeft(text, " \t\r\n"); trimmed != "" && (trimmed[0] == '{' || trimmed[0] == '[') {
		return keepJSON(text, masked)
	}
	return masked
}

// JSON masks any JSON value, and keeps it valid: a masked number becomes a string. What is not JSON is masked as text.
func JSON(text string) string { return keepJSON(text, plain(text)) }

// keepJSON masks text again, value by value, if it is JSON in which plain found something or an escape may hide it.
func keepJSON(text, masked string) string {
	if masked == text && !strings.Contains(text, `\`) || !gjson.Valid(text) {
		return masked
	}
	out := editor{source: text}
	for i := 0; i < len(text); i++ {
		start := i
		switch c := text[i]; {
		case c == '"':
			for i++; text[i] != '"'; i++ {
				if text[i] == '\\' {
					i++
				}
			}
			value := gjson.Parse(text[start : i+1]).Str
			if hidden := Text(value); hidden != value {
				out.replace(start, i+1, quote(hidden))
			}
		case c == '-' || isDigit(c):
			for i+1 < len(text) && strings.IndexByte("0123456789.eE+-", text[i+1]) >= 0 {
				i++
			}
			if hidden := numbers(text[start : i+1]); hidden != text[start:i+1] {
				out.replace(start, i+1, quote(hidden))
			}
		}
	}
	return out.result()
}

func quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}

func plain(text string) string { return numbers(emails(text)) }

// editor replaces spans from left to right, and copies nothing until the first.
type editor struct {
	source string
	done   int
	out    []byte
}

func (e *editor) replace(start, end int, with string) {
	e.out = append(append(e.out, e.source[e.done:start]...), with...)
	e.done = end
}

func (e *editor) result() string {
	if e.done == 0 {
		return e.source
	}
	return string(e.out) + e.source[e.done:]
}

// at is text[i], or 0 outside text.
func at(text string, i int) byte {
	if i < 0 || i >= len(text) {
		return 0
	}
	return text[i]
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
func isAlnum(c byte) bool  { return isDigit(c) || isLetter(c) }
