package skill

import (
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	"skillbus/internal/template"
	"skillbus/internal/yamlfile"
)

// Only this one form is filled in ahead of time, so that other braces in a borrowed skill's text are left alone.
var paramReference = regexp.MustCompile(`\{\{\s*params\.(\w+)\s*\}\}`)

// Limits that keep parameters from multiplying a skill's size.
const (
	maxParamBytes  = 64 << 10
	maxFilledBytes = 16 << 20
)

// fills counts one more use of a parameter, and reports whether it is within the limit.
func (s *Skill) fills(value any, at yamlfile.Place, problems *yamlfile.Problems) bool {
	if s.filled > maxFilledBytes {
		return false
	}
	if s.filled += len(template.Show(value)); s.filled > maxFilledBytes {
		problems.Errorf(at, "the parameters that are filled into this skill are over the limit of %d MiB", maxFilledBytes>>20)
	}
	return true
}

// setParams gives each declared parameter the agent's value, or its default.
func (s *Skill) setParams(variant *Variant, problems *yamlfile.Problems) {
	s.Params = map[string]any{}
	for _, name := range sortedKeys(s.Parameters) {
		value := s.Parameters[name].Default
		if given, ok := variant.Parameters[name]; ok {
			value = given
		}
		if len(value.JSON) > maxParamBytes {
			problems.Errorf(s.Parameters[name].At, "parameter %s is over the limit of %d KiB", name, maxParamBytes>>10)
		} else if s.Params[name] = template.Data(value.JSON); s.Params[name] == nil {
			problems.Errorf(s.Parameters[name].At, "parameter %s has no default; set it in agent.yaml under skills", name)
		}
	}
	for _, name := range sortedKeys(variant.Parameters) {
		if s.Parameters[name] == nil {
			problems.Errorf(variant.At.Key("parameters"), "%s has no parameter %s", s.Dir, name)
		}
	}
}

func (s *Skill) fillText(text string, at yamlfile.Place, problems *yamlfile.Problems) string {
	return paramReference.ReplaceAllStringFunc(text, func(reference string) string {
		name := paramReference.FindStringSubmatch(reference)[1]
		value, declared := s.Params[name]
		if declared && s.fills(value, at, problems) {
			return template.Show(value)
		} else if declared {
			return ""
		}
		if len(s.Params) > 0 || !strings.HasSuffix(strings.ToLower(at.File), ".md") {
			problems.Errorf(at, "%s: the skill declares no parameter %s", reference, name)
		}
		return reference
	})
}

// fillNode fills parameters into a tree. A value that is one reference takes the parameter's type.
func (s *Skill) fillNode(file string, node *yaml.Node, problems *yamlfile.Problems) {
	for _, child := range node.Content {
		s.fillNode(file, child, problems)
	}
	match := paramReference.FindStringSubmatch(node.Value)
	if match == nil {
		return
	}
	line := node.Line
	if value, declared := s.Params[match[1]]; declared && match[0] == node.Value && s.fills(value, yamlfile.Place{File: file, Line: line}, problems) && node.Encode(value) == nil {
		node.Line = line
		return
	}
	node.Value = s.fillText(node.Value, yamlfile.Place{File: file, Line: line}, problems)
}
