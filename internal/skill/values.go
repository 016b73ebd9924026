package skill

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"go.yaml.in/yaml/v3"

	"skillbus/internal/schema"
	"skillbus/internal/yamlfile"
)

// NoParameters is the schema of a tool that takes nothing.
var NoParameters = MustSchema(`{"type":"object","properties":{}}`)

// Literal is any JSON value, written in YAML.
type Literal struct{ JSON json.RawMessage }

// UnmarshalYAML reads any YAML.
func (l *Literal) UnmarshalYAML(node *yaml.Node) (err error) {
	l.JSON, err = yamlfile.JSON(node)
	return err
}

// Schema is a JSON Schema, with the text that it was compiled from.
type Schema struct {
	JSON           json.RawMessage
	*schema.Schema `json:"-"`
}

// NewSchema compiles a JSON Schema.
func NewSchema(document json.RawMessage) (*Schema, error) {
	compiled, err := schema.Compile(document)
	if err != nil {
		return nil, fmt.Errorf("not a valid JSON Schema: %w", err)
	}
	return &Schema{document, compiled}, nil
}

// MustSchema is NewSchema for the product's own schemas.
func MustSchema(document string) *Schema {
	return &Schema{json.RawMessage(document), schema.MustCompile([]byte(document))}
}

// UnmarshalYAML reads a JSON Schema.
func (s *Schema) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.MappingNode {
		return errors.New("expected a JSON Schema, such as {type: object, properties: {...}}")
	}
	if err := checkKeywords(node); err != nil {
		return err
	}
	document, err := yamlfile.JSON(node)
	if err != nil {
		return err
	}
	compiled, err := NewSchema(document)
	if err == nil {
		*s = *compiled
	}
	return err
}

// Property returns the schema of an object's property, or nil.
func (s *Schema) Property(name string) *jsonschema.Schema {
	return schema.Properties(s.Schema.Schema)[name]
}

// Names returns the names of an object's properties, sorted.
func (s *Schema) Names() []string {
	return slices.Sorted(maps.Keys(schema.Properties(s.Schema.Schema)))
}

// Pattern is a regular expression.
type Pattern struct{ *regexp.Regexp }

// UnmarshalYAML compiles the expression.
func (p *Pattern) UnmarshalYAML(node *yaml.Node) (err error) {
	if node.Kind != yaml.ScalarNode {
		return errors.New("put the pattern in single quotes")
	}
	if slices.Contains([]byte(node.Value), '\b') {
		return errors.New(`in double quotes \b is a backspace; put the pattern in single quotes`)
	}
	p.Regexp, err = regexp.Compile(node.Value)
	return err
}
