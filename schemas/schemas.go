// Package schemas holds the JSON Schemas by which editors complete skill.yaml and agent.yaml. They are made from the
// types of package skill: after changing those, run "go test ./schemas -update".
package schemas

import "embed"

// Files is skill.schema.json and agent.schema.json.
//
//go:embed *.schema.json
var Files embed.FS
