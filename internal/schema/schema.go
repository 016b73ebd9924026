// Package schema checks JSON against a JSON Schema, and words the result for the person or model that must fix it.
package schema

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

const (
	resource    = "skillbus:///schema.json"
	maxProblems = 5
)

// Schema is a compiled JSON Schema. It is safe for concurrent use.
type Schema struct{ *jsonschema.Schema }

// Compile reads a schema. It follows no reference out of the document, since a borrowed skill could name any file.
func Compile(document []byte) (*Schema, error) {
	value, _ := Decode(document) // the compiler reports what is not JSON
	if err := checkNumbers(value); err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat = true
	compiler.ExtractAnnotations = true
	compiler.LoadURL = func(url string) (io.ReadCloser, error) {
		return nil, fmt.Errorf("a schema cannot refer to %s", url)
	}
	if err := compiler.AddResource(resource, bytes.NewReader(document)); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(resource)
	if failure := (*jsonschema.SchemaError)(nil); errors.As(err, &failure) {
		return nil, explain(failure.Err)
	}
	return &Schema{compiled}, err
}

// MustCompile is Compile for the product's own schemas.
func MustCompile(document []byte) *Schema {
	compiled, err := Compile(document)
	if err != nil {
		panic(err)
	}
	return compiled
}

// Decode reads one JSON value, keeping numbers exact.
func Decode(data []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the value")
	}
	return value, nil
}

// Check returns an error that names each field at fault.
func (s *Schema) Check(value any) error {
	if err := checkNumbers(value); err != nil {
		return err
	}
	return explain(s.Validate(value))
}

func explain(err error) error {
	var failure *jsonschema.ValidationError
	if !errors.As(err, &failure) {
		return err
	}
	problems := leaves(failure, nil)
	slices.Sort(problems)
	problems = slices.Compact(problems)
	return errors.New(strings.Join(problems[:min(len(problems), maxProblems)], "; "))
}

func leaves(failure *jsonschema.ValidationError, found []string) []string {
	for _, cause := range failure.Causes {
		found = leaves(cause, found)
	}
	if len(failure.Causes) > 0 {
		return found
	}
	message := failure.Message
	if names, ok := strings.CutPrefix(message, "additionalProperties "); ok {
		message = "unknown field " + strings.TrimSuffix(names, " not allowed")
	}
	if field := strings.TrimPrefix(failure.InstanceLocation, "/"); field != "" {
		message = strings.ReplaceAll(field, "/", ".") + ": " + message
	}
	return append(found, message)
}

// Resolve follows a schema's references.
func Resolve(s *jsonschema.Schema) *jsonschema.Schema {
	for s != nil && s.Ref != nil && len(s.Types) == 0 {
		s = s.Ref
	}
	return s
}

// Properties returns the properties that an object's schema declares, in any of its branches.
func Properties(s *jsonschema.Schema) map[string]*jsonschema.Schema {
	if s = Resolve(s); s == nil {
		return nil
	}
	branches := slices.Concat(s.AllOf, s.AnyOf, s.OneOf)
	if len(branches) == 0 {
		return s.Properties
	}
	all := map[string]*jsonschema.Schema{}
	for _, branch := range branches {
		maps.Copy(all, Properties(branch))
	}
	maps.Copy(all, s.Properties)
	return all
}
