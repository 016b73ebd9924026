// Package template compiles the expressions in a skill's files: conditions, values and replies with {{ }} in them.
// The language is expr (expr-lang.org). What an expression yields is data, and is never evaluated again.
package template

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/vm"
	"go.yaml.in/yaml/v3"

	"skillbus/internal/schema"
)

// Scope is the task context: everything that an expression can name.
type Scope struct {
	User     string         `expr:"user"`
	Session  string         `expr:"session"`
	Text     string         `expr:"text"`
	Language string         `expr:"language"`
	Today    string         `expr:"today"`
	Metadata map[string]any `expr:"metadata"`
	Params   map[string]any `expr:"params"`
	State    map[string]any `expr:"state"`
	Input    map[string]any `expr:"input"`
	Steps    map[string]any `expr:"steps"`
	Args     map[string]any `expr:"args"`
	Result   any            `expr:"result"`
	Error    Failure        `expr:"error"`
	// Step is Eval's own, and counts the rounds of loops.
	Step func() (bool, error) `expr:"$step" json:"-"`
}

// Failure is what went wrong, for a fallback or a failure policy to read.
type Failure struct {
	Class   string `expr:"class"`
	Message string `expr:"message"`
}

var options = []expr.Option{
	expr.Env(Scope{}),
	// A retried turn must compute what the first try did, so the only clock is "today".
	expr.DisableBuiltin("now"),
	expr.Patch(stepCounter{}),
	expr.Function("fixed", func(args ...any) (any, error) {
		number, err := strconv.ParseFloat(Show(args[0]), 64)
		digits, _ := args[1].(int)
		return strconv.FormatFloat(number, 'f', min(digits, 20), 64), err
	}, new(func(any, int) string)),
}

// Expr is one expression.
type Expr struct {
	Source  string
	program *vm.Program
}

func compile(source string) (*Expr, error) {
	source = strings.TrimSpace(source)
	if len(source) > maxSourceBytes {
		return nil, fmt.Errorf("an expression has %d bytes, and the limit is %d", len(source), maxSourceBytes)
	}
	program, err := expr.Compile(source, options...)
	if err != nil {
		return nil, describe(source, err)
	}
	return &Expr{source, program}, nil
}

func describe(source string, err error) error {
	firstLine, _, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("in {{ %s }}: %s", source, firstLine)
}

// UnmarshalYAML reads an expression, with or without braces around it.
func (e *Expr) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind != yaml.ScalarNode {
		return errors.New("expected an expression; put quotes around it")
	}
	source := strings.TrimSpace(node.Value)
	if node.Tag != "" && !strings.HasPrefix(node.Tag, "!!") {
		return errors.New(`put quotes around an expression that starts with "!"`)
	}
	if strings.HasPrefix(source, "{{") && strings.HasSuffix(source, "}}") {
		source = source[2 : len(source)-2]
	}
	compiled, err := compile(source)
	if err == nil {
		*e = *compiled
	}
	return err
}

// MarshalText gives the source, by which two definitions are compared.
func (e *Expr) MarshalText() ([]byte, error) { return []byte(e.Source), nil }

// Eval computes the expression.
func (e *Expr) Eval(scope Scope) (any, error) {
	scope.Step = countSteps()
	value, err := expr.Run(e.program, scope)
	if roomAfter(value, maxValueBytes, 0) < 0 {
		err = errTooLarge
	}
	if err != nil {
		return nil, describe(e.Source, err)
	}
	return value, nil
}

// Holds computes a condition. A missing condition holds.
func (e *Expr) Holds(scope Scope) (bool, error) {
	if e == nil {
		return true, nil
	}
	value, err := e.Eval(scope)
	holds, isBool := value.(bool)
	if err == nil && !isBool && value != nil {
		err = fmt.Errorf("the condition %q gave %s, not true or false", e.Source, Show(value))
	}
	return holds, err
}

// Data decodes JSON for expressions: whole numbers become integers, so that long ids stay exact.
func Data(raw json.RawMessage) any {
	value, _ := schema.Decode(raw) // nothing, and anything invalid, is nil
	return native(value)
}

// Object is Data for a JSON object.
func Object(raw json.RawMessage) map[string]any {
	if object, ok := Data(raw).(map[string]any); ok {
		return object
	}
	return map[string]any{}
}

func native(value any) any {
	switch value := value.(type) {
	case json.Number:
		if whole, err := strconv.Atoi(value.String()); err == nil {
			return whole
		}
		if fraction, err := value.Float64(); err == nil && strings.ContainsAny(value.String(), ".eE") {
			return fraction
		}
	case []any:
		for i, item := range value {
			value[i] = native(item)
		}
	case map[string]any:
		for key, item := range value {
			value[key] = native(item)
		}
	}
	return value
}

// JSON encodes data without escaping HTML, which would cost tokens.
func JSON(value any) (json.RawMessage, error) {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return json.RawMessage(strings.TrimSuffix(out.String(), "\n")), err
}

// Show writes a value as text: a string as it is, and anything else as JSON.
func Show(value any) string {
	if text, ok := value.(string); ok {
		return text
	}
	encoded, err := JSON(value)
	if err != nil {
		return fmt.Sprint(value)
	}
	return string(encoded)
}
