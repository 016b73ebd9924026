package skill

import (
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"skillbus/internal/yamlfile"
)

var (
	frontMatter = regexp.MustCompile(`(?s)\A(\s*---[ \t]*\n)(.*?\n)??[ \t]?(?:---|\.\.\.)[ \t]*(?:\n|\z)`)
	// An indented "---" may be a line of the description, so it closes the front matter only if nothing else does.
	indentedFrontMatter = regexp.MustCompile(`(?s)\A(\s*---[ \t]*\n)(.*?\n)??[ \t]*---[ \t]*(?:\n|\z)`)
	topLevelKey         = regexp.MustCompile(`^([\w-]+)[ \t]*:(?:[ \t]+(\S.*)|[ \t]*)$`)
	// The two keys that every skill has are read with a full-width colon, or without a plain space after it.
	looseKey = regexp.MustCompile(`(?im)^(name|description)[\t\p{Zs}]*[:：][\t\p{Zs}]*`)
	ownKeys  = yamlfile.Fields(reflect.TypeFor[Skill]())
	// The keys of the Agent Skills format that mean nothing to this runtime.
	standardKeys = []string{"license", "compatibility", "metadata", "allowedtools"}
)

// parseSkillFile splits SKILL.md. It returns the keys that are ours, or nil after an error.
func parseSkillFile(file, text string, problems *yamlfile.Problems) (keys *yaml.Node, body string) {
	if inner := yamlfile.Unfence(text); strings.HasPrefix(strings.TrimSpace(inner), "---") {
		text = inner
	}
	parts := frontMatter.FindStringSubmatch(text)
	if parts == nil {
		parts = indentedFrontMatter.FindStringSubmatch(text)
	}
	if parts == nil {
		if strings.HasPrefix(strings.TrimSpace(text), "---") {
			problems.Errorf(yamlfile.Place{File: file}, `the front matter is not closed with a "---" line`)
			return nil, ""
		}
		problems.Warnf(yamlfile.Place{File: file}, `there is no front matter; start with a name and a description between "---" lines`)
		return &yaml.Node{Kind: yaml.MappingNode, Line: 1}, strings.TrimSpace(text)
	}
	// Blank lines stand in for the opening, so that line numbers are the file's.
	header := strings.Repeat("\n", strings.Count(parts[1], "\n")) + quoteProse(looseKey.ReplaceAllString(parts[2], "$1: "))
	if keys = yamlfile.Parse(file, header, problems); keys != nil {
		dropForeign(file, keys, problems)
		checkPortable(file, keys, problems)
	}
	return keys, strings.TrimSpace(text[len(parts[0]):])
}

// quoteProse quotes the values that authors write as prose, in which ": " and " #" are not meant as YAML.
func quoteProse(header string) string {
	lines := strings.Split(header, "\n")
	for i, line := range lines {
		parts := topLevelKey.FindStringSubmatch(line)
		if parts == nil {
			continue
		}
		key, end := yamlfile.Fold(parts[1]), i+1
		if _, own := ownKeys[key]; own && key != "description" {
			continue
		}
		for end < len(lines) && strings.IndexAny(lines[end], " \t") == 0 {
			end++
		}
		value := strings.TrimSpace(parts[2] + " " + strings.Join(lines[i+1:end], " "))
		if value == "" || parts[2] == "" && key != "description" {
			continue
		}
		wellFormed := yaml.Unmarshal([]byte(strings.Join(lines[i:end], "\n")), new(yaml.Node)) == nil
		if wellFormed && (key != "description" || strings.ContainsAny(value[:1], `"'|>`)) {
			continue
		}
		lines[i] = parts[1] + ": " + strconv.Quote(strings.Join(strings.Fields(value), " "))
		clear(lines[i+1 : end])
	}
	return strings.Join(lines, "\n")
}

// dropForeign removes the keys that other runtimes define, including those that only share a name with ours.
func dropForeign(file string, keys *yaml.Node, problems *yamlfile.Problems) {
	var kept []*yaml.Node
	for key, value := range yamlfile.Entries(keys) {
		name := yamlfile.Fold(key.Value)
		field, own := ownKeys[name]
		switch {
		case own && fits(field, value):
			kept = append(kept, key, value)
		case own:
			problems.Warnf(yamlfile.Place{File: file, Line: key.Line}, "%s is ignored: it does not have the form that skillbus reads", key.Value)
		case !slices.Contains(standardKeys, name):
			problems.Warnf(yamlfile.Place{File: file, Line: key.Line}, "the key %q is ignored", key.Value)
		default:
			checkStandardKey(yamlfile.Place{File: file, Line: key.Line}, name, value, problems)
		}
	}
	keys.Content = kept
}

func fits(field reflect.StructField, value *yaml.Node) bool {
	isMapping := func(node *yaml.Node) bool { return node.Kind == yaml.MappingNode }
	switch field.Name {
	case "Name", "Description":
		return true
	case "Tools", "Examples":
		return isMapping(value) || slices.ContainsFunc(value.Content, isMapping)
	case "Requires":
		return isMapping(value) && (yamlfile.Lookup(value, "skills") != nil || yamlfile.Lookup(value, "capabilities") != nil)
	case "Input", "Output", "Parameters", "State":
		return isMapping(value)
	}
	return field.Type.Kind() != reflect.String || value.Kind == yaml.ScalarNode
}
