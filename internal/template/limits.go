package template

import (
	"fmt"
)

const (
	maxSourceBytes = 8 << 10
	// maxValueBytes limits what an expression or a template makes. It is twice the largest result of a tool.
	maxValueBytes = 2 << 20
	// maxValueDepth leaves room for a composition to wrap the deepest result.
	maxValueDepth = 256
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
