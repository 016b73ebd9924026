package lint

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
)

// form is how a tool or a skill's input declares one argument.
type form struct {
	of    string
	at    yamlfile.Place
	value string
}

// checkArguments finds a name that has two formats. Values pass between skills by name, so one would refuse the other's.
// A keyword that only one of the two has is no conflict.
func checkArguments(agent *skill.Agent, problems *yamlfile.Problems) {
	first := map[[2]string]form{}
	compare := func(of string, at yamlfile.Place, shape *skill.Schema) {
		if shape == nil {
			return
		}
		for name, property := range gjson.GetBytes(shape.JSON, "properties").ForEach {
			for _, keyword := range []string{"type", "format", "pattern", "enum"} {
				key, value := [2]string{name.Str, keyword}, spell(property.Get(keyword))
				if earlier, known := first[key]; value != "" && !known {
					first[key] = form{of, at, value}
				} else if value != "" && value != earlier.value {
					problems.Warnf(at, "the parameter %s has two formats: its %s is %s in %s, and %s in %s (%s:%d); make them agree, or rename one",
						name.Str, keyword, value, of, earlier.value, earlier.of, earlier.at.File, earlier.at.Line)
					break
				}
			}
		}
	}
	for _, s := range agent.Skills {
		compare(s.Name, s.At.Key("input"), s.Input)
		for _, t := range s.Tools {
			compare(t.Name, t.At.Key("parameters"), t.Parameters)
		}
	}
}

// spell writes a keyword's value, with a list in one order.
func spell(value gjson.Result) string {
	var words []string
	for _, item := range value.Array() {
		words = append(words, item.String())
	}
	slices.Sort(words)
	return strings.Join(words, "|")
}
