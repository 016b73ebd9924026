package tool

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
)

// Refine keeps the named fields of a result. A path such as items.name goes through lists, and * is any key.
func Refine(result json.RawMessage, keep []string) json.RawMessage {
	if len(keep) == 0 {
		return result
	}
	paths := make([][]string, len(keep))
	for i, path := range keep {
		paths[i] = strings.Split(strings.ReplaceAll(path, "[]", ""), ".")
	}
	return json.RawMessage(refine(gjson.ParseBytes(result), paths))
}

func refine(value gjson.Result, paths [][]string) string {
	var kept []string
	switch {
	case value.IsArray():
		for _, item := range value.Array() {
			kept = append(kept, refine(item, paths))
		}
		return "[" + strings.Join(kept, ",") + "]"
	case !value.IsObject():
		return value.Raw
	}
	for key, field := range value.ForEach {
		var deeper [][]string
		whole := false
		for _, path := range paths {
			if path[0] == key.Str || path[0] == "*" {
				deeper, whole = append(deeper, path[1:]), whole || len(path) == 1
			}
		}
		if whole {
			kept = append(kept, key.Raw+":"+field.Raw)
		} else if deeper != nil && field.Type == gjson.JSON {
			kept = append(kept, key.Raw+":"+refine(field, deeper))
		}
	}
	return "{" + strings.Join(kept, ",") + "}"
}

// Outline describes a result by its field names and types, with the short values near the top.
func Outline(result json.RawMessage) string { return outline(gjson.ParseBytes(result), 0) }

func outline(value gjson.Result, depth int) string {
	const deepest, widest, shortest = 4, 20, 60
	switch {
	case value.Type == gjson.JSON && depth >= deepest:
		return "…"
	case value.IsArray():
		if items := value.Array(); len(items) > 0 {
			return fmt.Sprintf("list of %d, each like %s", len(items), outline(items[0], depth+2))
		}
		return "empty list"
	case value.IsObject():
		var fields []string
		for key, field := range value.ForEach {
			if len(fields) == widest {
				fields = append(fields, fmt.Sprintf("… %d fields in all", len(value.Map())))
				break
			}
			fields = append(fields, fmt.Sprintf("%.60s: %s", key.Str, outline(field, depth+1)))
		}
		return "{" + strings.Join(fields, ", ") + "}"
	}
	kind := map[gjson.Type]string{gjson.String: "string", gjson.Number: "number", gjson.True: "boolean", gjson.False: "boolean", gjson.Null: "null"}[value.Type]
	switch {
	case depth > 1 || value.Type == gjson.Null:
		return kind
	case len(value.Raw) > shortest:
		return fmt.Sprintf("%s of %d bytes, starting %.60q", kind, len(value.Str), value.Str)
	}
	return kind + " " + value.Raw
}
