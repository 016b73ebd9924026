package template

import (
	"encoding/json"

	"go.yaml.in/yaml/v3"

	"skillbus/internal/yamlfile"
)

// Value is JSON whose strings may hold expressions. A string that is one expression and nothing else keeps the
// expression's type.
type Value struct {
	Source json.RawMessage
	tree   any
}

// UnmarshalYAML reads any YAML.
func (v *Value) UnmarshalYAML(node *yaml.Node) (err error) {
	if v.Source, err = yamlfile.JSON(node); err != nil {
		return err
	}
	v.tree, err = mapLeaves(Data(v.Source), func(leaf any) (any, error) {
		if text, ok := leaf.(string); ok {
			return compileLine(text)
		}
		return leaf, nil
	})
	return err
}

// Eval computes the value. Keys whose value comes out as nil are left out.
func (v *Value) Eval(scope Scope) (any, error) {
	value, err := mapLeaves(v.tree, func(leaf any) (any, error) {
		text, ok := leaf.(line)
		switch {
		case !ok:
			return leaf, nil
		case len(text.exprs) == 1 && text.literals[0] == "" && text.literals[1] == "":
			return text.exprs[0].Eval(scope)
		}
		return text.render(scope)
	})
	if roomAfter(value, maxValueBytes, 0) < 0 {
		return nil, errTooLarge
	}
	return value, err
}

func mapLeaves(tree any, change func(any) (any, error)) (_ any, err error) {
	switch tree := tree.(type) {
	case []any:
		list := make([]any, len(tree))
		for i, item := range tree {
			if list[i], err = mapLeaves(item, change); err != nil {
				return nil, err
			}
		}
		return list, nil
	case map[string]any:
		object := make(map[string]any, len(tree))
		for key, item := range tree {
			if item, err = mapLeaves(item, change); err != nil {
				return nil, err
			} else if item != nil {
				object[key] = item
			}
		}
		return object, nil
	}
	return change(tree)
}

// EvalAll computes named values, and leaves out those that are nil.
func EvalAll(values map[string]Value, scope Scope) (map[string]any, error) {
	object := make(map[string]any, len(values))
	for name, value := range values {
		computed, err := value.Eval(scope)
		if err != nil {
			return nil, err
		}
		if computed != nil {
			object[name] = computed
		}
	}
	return object, nil
}
