package schemas

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/invopop/jsonschema"
	"github.com/stretchr/testify/require"

	"skillbus/internal/skill"
	"skillbus/internal/template"
	"skillbus/internal/yamlfile"
)

func typed(name string) *jsonschema.Schema { return &jsonschema.Schema{Type: name} }

func anyOf(forms ...*jsonschema.Schema) *jsonschema.Schema { return &jsonschema.Schema{AnyOf: forms} }

// ownForm describes the types that read their own YAML.
func ownForm(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[time.Duration]():
		return &jsonschema.Schema{Type: "string", Pattern: `^(\d+(\.\d+)? ?(ms|s|m|h) ?)+$`}
	case reflect.TypeFor[template.Text]():
		return anyOf(typed("string"), &jsonschema.Schema{Type: "object", AdditionalProperties: typed("string")})
	case reflect.TypeFor[template.Expr]():
		return anyOf(typed("string"), typed("boolean"))
	case reflect.TypeFor[skill.Pattern]():
		return typed("string")
	case reflect.TypeFor[skill.Schema]():
		return typed("object")
	case reflect.TypeFor[template.Value](), reflect.TypeFor[skill.Literal]():
		return &jsonschema.Schema{Title: "Any value"}
	}
	return nil
}

// generate writes a file's schema from its Go type, and that type's comments.
func generate(t *testing.T, title string, root reflect.Type) []byte {
	t.Helper()
	reflector := &jsonschema.Reflector{FieldNameTag: "yaml", RequiredFromJSONSchemaTags: true, Anonymous: true, Mapper: ownForm}
	require.NoError(t, reflector.AddGoComments("skillbus/schemas", "../internal/skill"))
	document := reflector.ReflectFromType(root)
	l := loosener{document.Definitions, map[reflect.Type]bool{}, root == reflect.TypeFor[skill.Skill]()}
	l.structure(root)
	document.Title = title
	data, err := json.MarshalIndent(document, "", "  ")
	require.NoError(t, err)
	return append(data, '\n')
}

// loosener adds what package yamlfile reads from tags, and the short forms that it takes.
type loosener struct {
	definitions jsonschema.Definitions
	done        map[reflect.Type]bool
	parameters  bool
}

func (l loosener) structure(t reflect.Type) {
	if l.done[t] {
		return
	}
	l.done[t] = true
	object, fields := l.definitions[t.Name()], yamlfile.Fields(t)
	for key, property := range object.Properties.FromOldest() {
		field, description := fields[yamlfile.Fold(key)], strings.Join(strings.Fields(property.Description), " ")
		property.Description = ""
		property = l.value(property, field.Type, field.Tag)
		property.Description = description
		object.Properties.Set(key, property)
	}
	if short, ok := reflect.New(t).Interface().(yamlfile.Shorthand); ok {
		word := *object.Properties.Value(short.ShorthandKey())
		word.Not = typed("object")
		l.definitions[t.Name()] = anyOf(object, &word)
	}
}

func (l loosener) value(s *jsonschema.Schema, t reflect.Type, tag reflect.StructTag) *jsonschema.Schema {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case ownForm(t) != nil && t.Kind() == reflect.Struct:
		return s
	case t.Kind() == reflect.Struct:
		l.structure(t)
		return s
	case t.Kind() == reflect.Slice:
		s.Items = l.value(s.Items, t.Elem(), tag)
		return anyOf(s, s.Items)
	case t.Kind() == reflect.Map:
		s.AdditionalProperties = anyOf(l.value(s.AdditionalProperties, t.Elem(), ""), typed("null"))
		return s
	case t.Kind() == reflect.Int:
		if s.Minimum = json.Number(tag.Get("min")); s.Minimum == "" {
			s.Minimum = "0"
		}
	case tag.Get("enum") != "":
		for word := range strings.SplitSeq(tag.Get("enum"), ",") {
			s.Enum = append(s.Enum, word)
		}
	case t.Kind() == reflect.String:
		return &jsonschema.Schema{Extras: map[string]any{"type": []string{"string", "number"}}} // such as "version: 1.0"
	}
	if l.parameters {
		return anyOf(s, &jsonschema.Schema{Type: "string", Pattern: `\{\{\s*params\.\w+\s*\}\}`})
	}
	return s
}
