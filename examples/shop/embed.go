// Package shop is the example agent, built into "skillbus demo". To copy it, you need only agent.yaml and skills/.
package shop

import "embed"

// Files is the agent's folder.
//
//go:embed agent.yaml skills
var Files embed.FS
