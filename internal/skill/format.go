package skill

import (
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"skillbus/internal/yamlfile"
)

// Real skills often break the rules of the Agent Skills format, so in a file each is only a warning.

const longestCompatibility = 500

var standardName = regexp.MustCompile(`^[\p{Ll}\p{Lo}\p{Nd}]+(-[\p{Ll}\p{Lo}\p{Nd}]+)*$`)

// CheckName says why the Agent Skills format refuses a name.
func CheckName(name string) error {
	if !standardName.MatchString(name) || !skillName.MatchString(name) {
		return fmt.Errorf("the name %q should be 1 to 64 lower-case letters, digits and single hyphens, such as track-parcel", name)
	}
	return nil
}

func checkStandardKey(at yamlfile.Place, name string, value *yaml.Node, problems *yamlfile.Problems) {
	notText := func(node *yaml.Node) bool { return node.ShortTag() != "!!str" }
	switch {
	case name == "metadata" && (value.Kind != yaml.MappingNode || slices.ContainsFunc(value.Content, notText)):
		problems.Warnf(at, "in the Agent Skills format, metadata maps text to text; put quotes around each value")
	case name == "compatibility" && utf8.RuneCountInString(value.Value) > longestCompatibility:
		problems.Warnf(at, "in the Agent Skills format, compatibility has at most %d characters", longestCompatibility)
	}
}

// checkPortable reports what other runtimes would refuse in the keys that we read.
func checkPortable(file string, keys *yaml.Node, problems *yamlfile.Problems) {
	if yamlfile.Lookup(keys, "name") == nil {
		problems.Warnf(yamlfile.Place{File: file}, "the front matter has no name, which the Agent Skills format requires")
	}
	for key := range yamlfile.Entries(keys) {
		if name := yamlfile.Fold(key.Value); name != "name" && name != "description" {
			problems.Warnf(yamlfile.Place{File: file, Line: key.Line}, "%s works here, but other runtimes refuse it; keep skillbus's keys in skill.yaml", key.Value)
			return
		}
	}
}
