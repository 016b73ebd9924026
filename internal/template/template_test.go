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
		`{{ reduce(1..60, #acc + #acc, user) }}`:                 "memory budget",
		`{{ reduce(1..60, [#acc, #acc], user) }}`:                "over the limit",
		`{{ reduce(1..9000, [#acc], user) }}`:                    "over the limit",
		`{{ reduce(1..60, toJSON(#acc), "'") }}`:                 "memory budget",
		`{{ map(1..90000, text) }}`:                              "over the limit",
		`{{ replace(text, "x", text) }}`:                         "memory budget",
		`{{ join(split(text, ""), text) }}`:                      "memory budget",
		`{{ string(reduce(1..60, [#acc, #acc], user)) }}`:        "memory budget",
		`{{ let n = 1..9000; sum(n, sum(n, count(n, # > 1))) }}`: "5000000 rounds",
		`{{ 1..999999999 }}`:                                     "memory budget",
		strings.Repeat("{{ text }}", 40):                         "over the limit",
		"{{" + strings.Repeat("(", 9000) + "}}":                  "the limit is 8192",
	} {
		_, err := render(source)
		require.ErrorContains(t, err, cause, "%.60s", source)
	}
}

func TestLoopsWithinTheLimitKeepTheirMeaning(t *testing.T) {
	for source, want := range map[string]string{
		`sum(map(result.items, .n))`:                                 "3.5",
		`map(filter(result.items, .n > 1), .n * 2)`:                  "[5]",
		`filter(result.items, .n > 1)[0].n`:                          "2.5",
		`any(result.items, .n == 9) || any(result.items, .n == 1)`:   "true",
		`sortBy(result.items, .n, "desc") | map(#index + .n)`:        "[2.5,2]",
		`reduce(result.items, #acc + .n, 1)`:                         "4.5",
		`let n = 1..1000; sum(n, count(n, # > 1))`:                   "999000",
		`map(result.items, {let twice = .n * 2; twice + 1}) | max()`: "6",
	} {
		text, err := render("{{ " + source + " }}")
		require.NoError(t, err, source)
		require.Equal(t, want, text, source)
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
