package skill

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"

	"skillbus/internal/yamlfile"
)

var (
	types = strings.Fields("object array string integer number boolean null")
	// The keywords that constrain a value. JSON Schema ignores a misspelt one, and the limit would silently not hold.
	constraints = strings.Fields(`type properties required items enum const pattern format default minimum maximum
		exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems additionalProperties
		oneOf anyOf allOf`)
	otherKeywords = strings.Fields(`title description examples example deprecated nullable readOnly writeOnly definitions
		not if then else prefixItems additionalItems contains minContains maxContains minProperties maxProperties
		patternProperties propertyNames dependencies dependentRequired dependentSchemas unevaluatedItems
		unevaluatedProperties contentEncoding contentMediaType contentSchema discriminator`)
)

// checkKeywords refuses a key that is no JSON Schema keyword.
func checkKeywords(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return nil
	}
	for key, value := range yamlfile.Entries(node) {
		var children []*yaml.Node
		switch name := key.Value; {
		case name == "properties" && value.Kind == yaml.MappingNode:
			for _, property := range yamlfile.Entries(value) {
				children = append(children, property)
			}
		case name == "type" && value.Kind == yaml.ScalarNode && !slices.Contains(types, value.Value):
			return fmt.Errorf("the type %q on line %d is not one of %s", value.Value, value.Line, strings.Join(types, ", "))
		case name == "items":
			children = append(children, value)
		case name == "oneOf" || name == "anyOf" || name == "allOf":
			children = value.Content
		case slices.Contains(constraints, name), slices.Contains(otherKeywords, name), strings.HasPrefix(name, "$"), strings.HasPrefix(name, "x-"):
		default:
			return unknownKeyword(key)
		}
		for _, child := range children {
			if err := checkKeywords(child); err != nil {
				return err
			}
		}
	}
	return nil
}

func unknownKeyword(key *yaml.Node) error {
	advice := `list an object's fields under "properties", and put quotes around text that holds a comma`
	for _, keyword := range slices.Concat(constraints, otherKeywords) {
		if levenshtein.ComputeDistance(yamlfile.Fold(key.Value), yamlfile.Fold(keyword)) <= len(keyword)/4 {
			advice = fmt.Sprintf("did you mean %q?", keyword)
			break
		}
	}
	return fmt.Errorf("%q on line %d is not a JSON Schema keyword; %s", key.Value, key.Line, advice)
}
