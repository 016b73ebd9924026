package schema

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

const (
	// MaxDepth limits the nesting of JSON from outside. Records wrap it in more, and must still decode.
	MaxDepth = 100
	// maxDigits limits a number's length and its exponent. The validator computes exactly, and fails on a huge one.
	maxDigits = 400
)

// ErrTooDeep refuses JSON past MaxDepth.
var ErrTooDeep = fmt.Errorf("the JSON nests deeper than the limit of %d levels", MaxDepth)

// TooDeep reports whether JSON passes MaxDepth. It is safe to ask before any parser has seen the text.
func TooDeep[Text ~string | ~[]byte](text Text) bool {
	for i, depth, quoted := 0, 0, false; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			if depth++; depth > MaxDepth {
				return true
			}
		case c == ']' || c == '}':
			depth--
		}
	}
	return false
}

func checkNumbers(value any) error {
	switch value := value.(type) {
	case json.Number:
		exponent := 0
		if i := strings.IndexAny(string(value), "eE"); i >= 0 {
			exponent, _ = strconv.Atoi(string(value[i+1:])) // out of range, it gives the nearest integer
		}
		if len(value) > maxDigits || exponent > maxDigits || exponent < -maxDigits {
			return fmt.Errorf("the number %.30s is past the limit of %d digits", value, maxDigits)
		}
	case []any:
		for _, item := range value {
			if err := checkNumbers(item); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, item := range value {
			if err := checkNumbers(item); err != nil {
				return err
			}
		}
	}
	return nil
}
