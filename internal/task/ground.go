package task

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

var number = regexp.MustCompile(`\b\d{1,3}(,\d{3})+(\.\d+)?\b|\b\d+(\.\d+)?\b`)

type claim struct {
	name  string
	value gjson.Result
}

// ungrounded returns an argument that must have a source and has none, or "". Sources are what the customer wrote and
// what tools answered, in the whole session. What the model wrote is no source.
func (t *Task) ungrounded(ctx context.Context, called *skill.Tool, arguments json.RawMessage) (string, error) {
	var claims []claim
	for _, name := range called.Grounded {
		for _, value := range leaves(gjson.GetBytes(arguments, gjson.Escape(name)), nil) {
			claims = append(claims, claim{name, value})
		}
	}
	strike := func(text string, calls []events.Call) {
		sources := []string{text}
		for _, call := range calls {
			// Only a real tool has an effect. Built-in tools and skills pass on the model's own words.
			if call.Status == events.CallOK && call.Effect != "" {
				sources = append(sources, plainText(gjson.ParseBytes(call.Result)))
			}
		}
		haystack := strings.ToLower(tool.Narrow(strings.Join(sources, "\n")))
		claims = slices.DeleteFunc(claims, func(c claim) bool { return mentions(haystack, c.value) })
	}
	if len(claims) > 0 {
		strike(written(&t.Env.Turn), t.Calls())
	}
	if len(claims) == 0 {
		return "", nil
	}
	for earlier, err := range session.Earlier(ctx, t.Archive, t.Env) {
		if err != nil {
			return "", err
		}
		if strike(written(&earlier.Turn), earlier.Calls); len(claims) == 0 {
			return "", nil
		}
	}
	return fmt.Sprintf("%s %s", claims[0].name, claims[0].value.Raw), nil
}

// written returns the customer's own words in a turn.
func written(turn *events.Turn) string {
	texts := []string{turn.Text}
	for _, earlier := range turn.History {
		texts = append(texts, earlier.Text)
	}
	return strings.Join(texts, "\n")
}

func leaves(value gjson.Result, found []gjson.Result) []gjson.Result {
	if value.Type == gjson.String || value.Type == gjson.Number {
		return append(found, value)
	}
	if value.Type == gjson.JSON {
		for _, inner := range value.ForEach {
			found = leaves(inner, found)
		}
	}
	return found
}

// plainText gives JSON's keys and values with their escapes undone.
func plainText(value gjson.Result) string {
	if value.Type != gjson.JSON {
		return value.String()
	}
	var text strings.Builder
	for key, inner := range value.ForEach {
		text.WriteString(key.Str + "\n" + plainText(inner) + "\n")
	}
	return text.String()
}

// mentions reports whether a text has the value whole: 1001 is not in 10012, and #W12 is in "order w12".
func mentions(text string, value gjson.Result) bool {
	if value.Type == gjson.Number {
		return slices.ContainsFunc(number.FindAllString(text, -1), func(found string) bool {
			parsed, err := strconv.ParseFloat(strings.ReplaceAll(found, ",", ""), 64)
			return err == nil && parsed == value.Num
		})
	}
	wanted := strings.TrimFunc(strings.ToLower(value.Str), unicode.IsPunct)
	for from := 0; wanted != ""; {
		i := strings.Index(text[from:], wanted)
		if i < 0 {
			break
		}
		start, end := from+i, from+i+len(wanted)
		if (start == 0 || !joined(text[start-1], wanted[0])) && (end == len(text) || !joined(wanted[len(wanted)-1], text[end])) {
			return true
		}
		from = start + 1
	}
	return value.Str == ""
}

// joined reports whether two neighbouring bytes are parts of one word.
func joined(a, b byte) bool {
	inWord := func(c byte) bool { return c < utf8.RuneSelf && (unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))) }
	return inWord(a) && inWord(b)
}
