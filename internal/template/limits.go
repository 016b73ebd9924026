package template

import (
	"fmt"

	"github.com/expr-lang/expr/ast"
)

const (
	maxSourceBytes = 8 << 10
	// maxValueBytes limits what an expression or a template makes. It is twice the largest result of a tool.
	maxValueBytes = 2 << 20
	// maxValueDepth leaves room for a composition to wrap the deepest result.
	maxValueDepth = 256
	// maxSteps allows several passes over the longest list that a result can hold. A limit in time would let a retried
	// turn end otherwise than its first try.
	maxSteps = 5_000_000
)

var errTooLarge = fmt.Errorf("the value is over the limit of %d MiB, or of %d levels", maxValueBytes>>20, maxValueDepth)

// roomAfter takes about a value's size as JSON from the room, and stops once that is used up. The language has a budget
// of its own, but counts a part that a list holds many times only once.
func roomAfter(value any, room, depth int) int {
	if room--; depth > maxValueDepth {
		return -1
	}
	switch value := value.(type) {
	case string:
		return room - len(value)
	case []any:
		for i := 0; i < len(value) && room >= 0; i++ {
			room = roomAfter(value[i], room, depth+1)
		}
	case map[string]any:
		for key, item := range value {
			if room = roomAfter(item, room-len(key), depth+1); room < 0 {
				break
			}
		}
	}
	return room
}

// stepCounter has the body of each loop call Scope.Step first.
type stepCounter struct{}

func (stepCounter) Visit(node *ast.Node) {
	if loop, ok := (*node).(*ast.PredicateNode); ok {
		loop.Node = &ast.SequenceNode{Nodes: []ast.Node{&ast.CallNode{Callee: &ast.IdentifierNode{Value: "$step"}}, loop.Node}}
	}
}

func countSteps() func() (bool, error) {
	steps := 0
	return func() (bool, error) {
		if steps++; steps > maxSteps {
			return false, fmt.Errorf("its loops are over the limit of %d rounds in all", maxSteps)
		}
		return true, nil
	}
}
