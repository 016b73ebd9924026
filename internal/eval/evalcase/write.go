package evalcase

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

// Marshal writes a file as Parse reads it.
func (f *File) Marshal() ([]byte, error) {
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(f), encoder.Close())
	return out.Bytes(), err
}

// MarshalYAML writes the value on one line, with its keys in their order and its numbers as they are.
func (v Value) MarshalYAML() (any, error) { return node(gjson.ParseBytes(v)), nil }

func node(value gjson.Result) *yaml.Node {
	n := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
	switch {
	case value.Type == gjson.String && json.Valid([]byte(value.Str)):
		return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value.Str}
	case value.Type == gjson.String:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value.Str}
	case value.Type != gjson.JSON:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: value.Raw}
	case value.IsObject():
		n.Kind = yaml.MappingNode
	}
	for key, item := range value.ForEach {
		if n.Kind == yaml.MappingNode {
			n.Content = append(n.Content, node(key))
		}
		n.Content = append(n.Content, node(item))
	}
	return n
}

// MarshalYAML writes the time to the second.
func (m Moment) MarshalYAML() (any, error) { return m.Truncate(time.Second), nil }
