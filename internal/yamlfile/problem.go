// Package yamlfile reads the YAML that people write into Go types. It forgives what has one meaning (letter case, a
// single value for a list), and reports the rest with file and line.
package yamlfile

import (
	"fmt"
	"slices"
)

// Level says whether a Problem stops an agent from being published.
type Level string

// The levels of a Problem.
const (
	Error   Level = "error"
	Warning Level = "warning"
)

// Problem is something wrong at a line of a file.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	return fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Level, p.Message)
}

// Place is where a mapping was written. The decoder fills any struct field of this type.
type Place struct {
	File string
	Line int
	keys map[string]Place
}

// Key returns where a key of the mapping was written, or the mapping's own place.
func (p Place) Key(name string) Place {
	if place, ok := p.keys[name]; ok {
		return place
	}
	return p
}

// Has reports whether the mapping has a key.
func (p Place) Has(name string) bool {
	_, ok := p.keys[name]
	return ok
}

// Problems collects what is wrong.
type Problems []Problem

// Errorf adds an error.
func (ps *Problems) Errorf(at Place, format string, args ...any) {
	*ps = append(*ps, Problem{at.File, max(at.Line, 1), Error, fmt.Sprintf(format, args...)})
}

// Warnf adds a warning.
func (ps *Problems) Warnf(at Place, format string, args ...any) {
	*ps = append(*ps, Problem{at.File, max(at.Line, 1), Warning, fmt.Sprintf(format, args...)})
}

// Errors returns the problems that are errors.
func (ps Problems) Errors() Problems {
	return slices.DeleteFunc(slices.Clone(ps), func(p Problem) bool { return p.Level != Error })
}
