package tool

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"skillbus/internal/schema"
	"skillbus/internal/skill"
)

var (
	// A comma counts only between groups of three digits: "1,5" may mean one and a half.
	numberText = regexp.MustCompile(`^-?(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?$`)
	dateName   = regexp.MustCompile(`(^|_)(date|day)($|_)|[a-z]Date$|日期`)
	namedDays  = map[string]int{
		"today": 0, "tomorrow": 1, "yesterday": -1, "day after tomorrow": 2,
		"今天": 0, "今日": 0, "明天": 1, "明日": 1, "后天": 2, "昨天": -1, "昨日": -1, "前天": -2,
	}
)

// Tidy mends the slips in arguments that have one meaning, fills in defaults, and checks them against the schema.
// Where the schema lists properties and does not mention others, others are refused.
func Tidy(arguments map[string]any, shape *skill.Schema, today time.Time) error {
	root := schema.Resolve(shape.Schema.Schema)
	if root.Properties != nil && root.AdditionalProperties == nil && root.PatternProperties == nil {
		for _, name := range slices.Sorted(maps.Keys(arguments)) {
			if shape.Property(name) == nil {
				return fmt.Errorf("unknown argument %q; the arguments are [%s]", name, strings.Join(shape.Names(), ", "))
			}
		}
	}
	tidier{today}.object(arguments, root)
	return shape.Check(arguments)
}

type tidier struct{ today time.Time }

func (t tidier) object(object map[string]any, shape *jsonschema.Schema) {
	for name, property := range schema.Properties(shape) {
		value, given := object[name]
		switch {
		case value != nil:
			object[name] = t.value(name, value, schema.Resolve(property))
		case property.Default != nil:
			object[name] = property.Default
		case given && property.Validate(nil) != nil:
			delete(object, name) // models write null for "not given"
		}
	}
}

func (t tidier) value(name string, value any, shape *jsonschema.Schema) any {
	switch value := value.(type) {
	case string:
		return t.text(name, value, shape)
	case json.Number, int:
		if slices.Equal(shape.Types, []string{"string"}) {
			return fmt.Sprint(value)
		}
	case map[string]any:
		t.object(value, shape)
	case []any:
		items, _ := shape.Items.(*jsonschema.Schema)
		if shape.Items2020 != nil {
			items = shape.Items2020
		}
		for i := 0; items != nil && i < len(value); i++ {
			value[i] = t.value(name, value[i], schema.Resolve(items))
		}
	}
	return value
}

func (t tidier) text(name, text string, shape *jsonschema.Schema) any {
	text = strings.TrimSpace(Narrow(text))
	lower := strings.ToLower(text)
	wants := func(kind string) bool {
		return slices.Contains(shape.Types, kind) && !slices.Contains(shape.Types, "string")
	}
	switch digits := strings.NewReplacer("．", ".", "，", ",", "－", "-").Replace(text); {
	case (wants("number") || wants("integer")) && numberText.MatchString(digits):
		return json.Number(strings.ReplaceAll(digits, ",", ""))
	case wants("boolean") && (lower == "true" || lower == "false"):
		return lower == "true"
	case wants("array") || wants("object"):
		if inner, err := schema.Decode([]byte(text)); err == nil && !schema.TooDeep(text) && strings.ContainsAny(text[:1], "[{") {
			return t.value(name, inner, shape)
		}
	}
	if slices.Contains(shape.Enum, any(text)) {
		return text
	}
	for _, choice := range shape.Enum {
		if word, ok := choice.(string); ok && strings.EqualFold(word, text) {
			return word
		}
	}
	if days, named := namedDays[lower]; named && (shape.Format == "date" || dateName.MatchString(name)) {
		return t.today.AddDate(0, 0, days).Format(time.DateOnly)
	}
	return text
}

// Narrow turns full-width digits and letters into ASCII. Punctuation stays, as it is right in Chinese text.
func Narrow(text string) string {
	if strings.IndexByte(text, "０"[0]) < 0 { // all of them start with this byte
		return text
	}
	return strings.Map(func(r rune) rune {
		if '０' <= r && r <= '９' || 'Ａ' <= r && r <= 'Ｚ' || 'ａ' <= r && r <= 'ｚ' {
			return r - ('０' - '0')
		}
		return r
	}, text)
}
