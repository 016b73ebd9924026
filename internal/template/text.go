package template

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/language"

	"skillbus/internal/yamlfile"
)

// line is text with expressions in it: literals[0], exprs[0], literals[1] and so on.
type line struct {
	literals []string
	exprs    []*Expr
}

func compileLine(source string) (compiled line, err error) {
	for {
		literal, rest, found := strings.Cut(source, "{{")
		compiled.literals = append(compiled.literals, literal)
		if !found {
			return compiled, nil
		}
		inner, after, closed := strings.Cut(rest, "}}")
		if !closed {
			return compiled, errors.New(`a "{{" is not closed with "}}"`)
		}
		expression, err := compile(inner)
		if err != nil {
			return compiled, err
		}
		compiled.exprs, source = append(compiled.exprs, expression), after
	}
}

func (l line) render(scope Scope) (string, error) {
	var out strings.Builder
	for i, expression := range l.exprs {
		value, err := expression.Eval(scope)
		if err != nil {
			return "", err
		}
		if value == nil {
			// A gap in a sentence would pass for an answer.
			return "", fmt.Errorf(`{{ %s }} has no value; check its spelling, or give it a default with ?? "..."`, expression.Source)
		}
		out.WriteString(l.literals[i])
		if out.WriteString(Show(value)); out.Len() > maxValueBytes {
			return "", describe(expression.Source, errTooLarge)
		}
	}
	return out.String() + l.literals[len(l.exprs)], nil
}

// Text is a template for customers: one text, or one for each language.
type Text struct {
	Sources map[string]string
	// At is where the text was written, which also orders a skill's questions.
	At         yamlfile.Place `json:"-"`
	first      string
	byLanguage map[string]line
	// lineOf says where each language of a mapping was written.
	lineOf map[string]int
}

// UnmarshalYAML reads a text, or a mapping from language to text.
func (t *Text) UnmarshalYAML(node *yaml.Node) error {
	t.Sources, t.byLanguage, t.lineOf = map[string]string{}, map[string]line{}, map[string]int{}
	if node.Kind == yaml.ScalarNode {
		return t.add("", node.Value)
	}
	if node.Kind != yaml.MappingNode || len(node.Content) == 0 {
		return errors.New("expected text, or text for each language such as {en: ..., zh: ...}")
	}
	for key, value := range yamlfile.Entries(node) {
		tag, err := language.Parse(key.Value)
		if err != nil || value.Kind != yaml.ScalarNode || value.ShortTag() == "!!null" {
			return fmt.Errorf(`expected a language such as en or zh and its text, not %q; put quotes around text that holds "," or ": ", or starts with "{{"`, key.Value)
		}
		base, _ := tag.Base()
		t.lineOf[base.String()] = value.Line
		if err := t.add(base.String(), value.Value); err != nil {
			return err
		}
	}
	return nil
}

func (t *Text) add(language, source string) (err error) {
	if _, again := t.Sources[language]; again {
		return fmt.Errorf("the language %s is given twice", language)
	}
	if source = strings.TrimSpace(source); source == "" {
		return errors.New("the text is empty")
	}
	t.first, t.Sources[language] = cmp.Or(t.first, language), source
	t.byLanguage[language], err = compileLine(source)
	return err
}

// Render writes the text in the scope's language, or else in the first one given.
func (t *Text) Render(scope Scope) (string, error) {
	chosen, ok := t.byLanguage[scope.Language]
	if !ok {
		chosen = t.byLanguage[t.first]
	}
	text, err := chosen.render(scope)
	if err != nil && t.At.File != "" {
		err = fmt.Errorf("%s:%d: %w", t.At.File, cmp.Or(t.lineOf[scope.Language], t.At.Line), err)
	}
	return text, err
}
