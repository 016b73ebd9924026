package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Entries yields the keys and values of a mapping.
func Entries(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

// Lookup returns the value of a key, or nil.
func Lookup(mapping *yaml.Node, name string) *yaml.Node {
	for key, value := range Entries(mapping) {
		if Fold(key.Value) == Fold(name) {
			return value
		}
	}
	return nil
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Fold makes "Not-Triggers", "notTriggers" and "not_triggers" one key.
func Fold(key string) string { return separators.Replace(strings.ToLower(key)) }

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

// JSON writes a node as JSON, with keys in the author's order. What is not a JSON number stays text, so that a date or
// a code such as 007 is not changed.
func JSON(node *yaml.Node) (json.RawMessage, error) {
	var out bytes.Buffer
	err := writeJSON(&out, node)
	return out.Bytes(), err
}

func writeJSON(out *bytes.Buffer, node *yaml.Node) error {
	switch tag := node.ShortTag(); {
	case node.Kind == yaml.MappingNode:
		return writeObject(out, node)
	case node.Kind == yaml.SequenceNode:
		out.WriteByte('[')
		for i, item := range node.Content {
			if i > 0 {
				out.WriteByte(',')
			}
			if err := writeJSON(out, item); err != nil {
				return err
			}
		}
		out.WriteByte(']')
	case tag == "!!null":
		out.WriteString("null")
	case tag == "!!bool":
		out.WriteString(strings.ToLower(node.Value))
	case (tag == "!!int" || tag == "!!float") && json.Valid([]byte(node.Value)):
		out.WriteString(node.Value)
	default:
		return writeString(out, node.Value)
	}
	return nil
}

func writeObject(out *bytes.Buffer, node *yaml.Node) error {
	seen := map[string]bool{}
	out.WriteByte('{')
	for key, value := range Entries(node) {
		if key.Kind != yaml.ScalarNode {
			return fmt.Errorf(`put quotes around the text that starts with "{{" on line %d`, key.Line)
		}
		if seen[key.Value] {
			return fmt.Errorf("%q is given again on line %d", key.Value, key.Line)
		}
		if len(seen) > 0 {
			out.WriteByte(',')
		}
		seen[key.Value] = true
		if err := writeString(out, key.Value); err != nil {
			return err
		}
		out.WriteByte(':')
		if err := writeJSON(out, value); err != nil {
			return err
		}
	}
	out.WriteByte('}')
	return nil
}

func writeString(out *bytes.Buffer, text string) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(text); err != nil {
		return err
	}
	out.Truncate(out.Len() - 1) // the encoder's newline
	return nil
}
