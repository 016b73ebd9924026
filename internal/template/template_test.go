package template

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func render(source string) (string, error) {
	compiled, err := compileLine(source)
	if err != nil {
		return "", err
	}
	return compiled.render(Scope{Text: strings.Repeat("x", 60_000), User: "ann", Result: Data([]byte(`{"items":[{"n":1},{"n":2.5}]}`))})
}

func TestLimits(t *testing.T) {
	for source, cause := range map[string]string{
		`{{ reduce(1..60, #acc + #acc, user) }}`:          "memory budget",
		`{{ reduce(1..60, [#acc, #acc], user) }}`:         "over the limit",
		`{{ reduce(1..9000, [#acc], user) }}`:             "over the limit",
		`{{ reduce(1..60, toJSON(#acc), "'") }}`:          "memory budget",
		`{{ map(1..90000, text) }}`:                       "over the limit",
		`{{ replace(text, "x", text) }}`:                  "memory budget",
		`{{ join(split(text, ""), text) }}`:               "memory budget",
		`{{ string(reduce(1..60, [#acc, #acc], user)) }}`: "memory budget",
		`{{ 1..999999999 }}`:                              "memory budget",
		strings.Repeat("{{ text }}", 40):                  "over the limit",
		"{{" + strings.Repeat("(", 9000) + "}}":           "the limit is 8192",
	} {
		_, err := render(source)
		require.ErrorContains(t, err, cause, "%.60s", source)
	}
}

func FuzzRender(f *testing.F) {
	f.Add(`{{ fixed(result.items[0].n, 2) }} for {{ upper(user) ?? "you" }}`)
	f.Add(`{{ let a = [1, {b: user}]; filter(a, # != nil) | len() }} {{`)
	f.Fuzz(func(t *testing.T, source string) {
		text, _ := render(source)
		require.LessOrEqual(t, len(text), maxValueBytes+len(source))
	})
}
