package yamlfile

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/agnivade/levenshtein"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/width"
)

// Shorthand is a struct that may be written as one word, which is then the value of the key that it names.
type Shorthand interface{ ShorthandKey() string }

// Decode sets the fields of the struct at target that node gives, and leaves the others. Keys come from `yaml` tags;
// an `enum` tag lists the words that a field takes, and a `min` tag its least number.
func Decode(file string, node *yaml.Node, target any, problems *Problems) {
	decoder{file, problems}.value(node, reflect.ValueOf(target).Elem(), "", "")
}

// Fields returns the fields of a struct type by their folded keys.
func Fields(structType reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(structType) {
		if name := keyOf(field); name != "" && name != "-" {
			fields[Fold(name)] = field
		}
	}
	return fields
}

func keyOf(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
	return name
}

type decoder struct {
	file     string
	problems *Problems
}

func (d decoder) place(node *yaml.Node) Place { return Place{File: d.file, Line: node.Line} }

func (d decoder) value(node *yaml.Node, target reflect.Value, name string, tag reflect.StructTag) {
	if isNull(node) {
		// A switch or a condition that was left blank would silently guard nothing.
		if target.Kind() == reflect.Bool || name == "if" {
			d.problems.Errorf(d.place(node), "%s has no value; give it one, or remove the key", name)
		}
		return
	}
	if target.Kind() == reflect.Pointer {
		target.Set(reflect.New(target.Type().Elem()))
		target = target.Elem()
	}
	var err error
	switch custom, ok := target.Addr().Interface().(yaml.Unmarshaler); {
	case ok:
		if err = custom.UnmarshalYAML(node); target.Kind() == reflect.Struct && target.FieldByName("At").IsValid() {
			target.FieldByName("At").Set(reflect.ValueOf(d.place(node)))
		}
	case target.Kind() == reflect.Struct:
		err = d.structure(node, target)
	case target.Kind() == reflect.Map:
		err = d.mapping(node, target)
	case target.Kind() == reflect.Slice:
		err = d.list(node, target, name, tag)
	default:
		err = scalar(node, target, tag)
	}
	if err != nil {
		d.problems.Errorf(d.place(node), "%s: %v", name, err)
	}
}

func (d decoder) structure(node *yaml.Node, target reflect.Value) error {
	if short, ok := target.Addr().Interface().(Shorthand); ok && node.Kind != yaml.MappingNode {
		key := &yaml.Node{Kind: yaml.ScalarNode, Value: short.ShorthandKey(), Line: node.Line}
		node = &yaml.Node{Kind: yaml.MappingNode, Line: node.Line, Content: []*yaml.Node{key, node}}
	}
	if node.Kind != yaml.MappingNode {
		return errors.New(`expected "key: value" lines`)
	}
	fields, given := Fields(target.Type()), map[string]Place{}
	for key, value := range Entries(node) {
		field, known := fields[Fold(key.Value)]
		name := keyOf(field)
		if !known {
			d.problems.Errorf(d.place(key), "unknown key %q; %s", key.Value, suggest(key.Value, fields))
		} else if first, again := given[name]; again {
			d.problems.Errorf(d.place(key), "%s is given again; the first is on line %d", name, first.Line)
		} else {
			given[name] = d.place(key)
			d.value(value, target.FieldByIndex(field.Index), name, field.Tag)
		}
	}
	if field := target.FieldByName("At"); field.IsValid() {
		// A struct may be filled from two files, and then keeps the places of both.
		place, _ := reflect.TypeAssert[Place](field)
		if place.File == "" {
			place = d.place(node)
		}
		maps.Insert(given, maps.All(place.keys))
		place.keys = given
		field.Set(reflect.ValueOf(place))
	}
	return nil
}

func suggest(key string, fields map[string]reflect.StructField) string {
	var names []string
	for _, folded := range slices.Sorted(maps.Keys(fields)) {
		if levenshtein.ComputeDistance(Fold(key), folded) <= min(2, len(folded)/3) {
			return fmt.Sprintf("did you mean %q?", keyOf(fields[folded]))
		}
		names = append(names, keyOf(fields[folded]))
	}
	return "the keys here are " + strings.Join(names, ", ")
}

func (d decoder) mapping(node *yaml.Node, target reflect.Value) error {
	if node.Kind != yaml.MappingNode {
		return errors.New(`expected "name: value" lines`)
	}
	target.Set(reflect.MakeMap(target.Type()))
	for key, value := range Entries(node) {
		if target.MapIndex(reflect.ValueOf(key.Value)).IsValid() {
			d.problems.Errorf(d.place(key), "%s is given again", key.Value)
		}
		item := reflect.New(target.Type().Elem()).Elem()
		if isNull(value) && item.Kind() == reflect.Pointer {
			value = &yaml.Node{Kind: yaml.MappingNode, Line: key.Line}
		}
		d.value(value, item, key.Value, "")
		target.SetMapIndex(reflect.ValueOf(key.Value), item)
	}
	return nil
}

func (d decoder) list(node *yaml.Node, target reflect.Value, name string, tag reflect.StructTag) error {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
		// Brackets that YAML did not take for a list are a slip, and would pass for one long item.
		if node.Style == 0 && strings.ContainsAny(node.Value, "【［") {
			return errors.New("write a list with [ and ], not full-width brackets")
		}
	}
	target.SetZero()
	for _, entry := range items {
		if node.Style == yaml.FlowStyle && entry.Style == 0 && strings.ContainsAny(entry.Value, "“”‘，、") {
			return errors.New(`this list has curly quotes or full-width commas; use "straight quotes" around each item, and "," between them`)
		}
		if !isNull(entry) {
			target.Set(reflect.Append(target, reflect.Zero(target.Type().Elem())))
			d.value(entry, target.Index(target.Len()-1), name, tag)
		}
	}
	return nil
}

func scalar(node *yaml.Node, target reflect.Value, tag reflect.StructTag) error {
	if node.Kind != yaml.ScalarNode {
		return errors.New(`expected one value; put quotes around text that holds ": " or starts with a bracket`)
	}
	text := strings.TrimSpace(node.Value)
	switch {
	case target.Type() == reflect.TypeFor[time.Duration]():
		duration, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
		if err != nil || duration <= 0 {
			return fmt.Errorf("%q is not a length of time such as 500ms, 10s or 2h", text)
		}
		target.SetInt(int64(duration))
	case target.Kind() == reflect.Bool:
		return setBool(target, text)
	case target.Kind() == reflect.Int:
		least, _ := strconv.Atoi(tag.Get("min"))
		number, err := strconv.Atoi(text)
		if err != nil || number < least {
			return fmt.Errorf("%q is not a whole number of %d or more", text, least)
		}
		target.SetInt(int64(number))
	case target.Kind() == reflect.Float64:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil || !(number >= 0) {
			return fmt.Errorf("%q is not a number of 0 or more", text)
		}
		target.SetFloat(number)
	case tag.Get("enum") != "":
		words := strings.Split(tag.Get("enum"), ",")
		i := slices.IndexFunc(words, func(word string) bool { return Fold(word) == Fold(width.Fold.String(text)) })
		if i < 0 {
			return fmt.Errorf("%q is not one of %s", text, strings.Join(words, ", "))
		}
		target.SetString(words[i])
	default:
		target.SetString(text)
	}
	return nil
}

func setBool(target reflect.Value, text string) error {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		target.SetBool(true)
	case "false", "no", "off":
		target.SetBool(false)
	default:
		return fmt.Errorf("%q is not true or false", text)
	}
	return nil
}
