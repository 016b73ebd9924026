package tool

import (
	"encoding/json"
	"strings"

	"skillbus/internal/secret"
	"skillbus/internal/skill"
	"skillbus/internal/template"
)

// A shorter value is no secret, and would match ordinary text.
const shortestSecret = 8

// expand fills in ${NAME}. The loader has checked that the agent lists each name.
func (b *Box) expand(text string) (expanded string, failure *Failure) {
	expanded = skill.EnvReference.ReplaceAllStringFunc(text, func(reference string) string {
		value := b.options.Getenv(reference[2 : len(reference)-1])
		if value == "" {
			failure = misconfigured("%s is not set in the worker's environment", reference)
		}
		return value
	})
	return expanded, failure
}

// scrub takes the agent's environment values out of what a tool said, since that is stored and shown to the model.
func (b *Box) scrub(agent *skill.Agent, text string) string {
	for _, name := range agent.Env {
		if value := b.options.Getenv(name); len(value) >= shortestSecret {
			text = secret.Hide(text, value, "${"+name+"}")
		}
	}
	return text
}

// asJSON returns JSON compacted, and any other text as a JSON string.
func asJSON(text string) json.RawMessage {
	text = strings.TrimSpace(strings.ToValidUTF8(strings.TrimPrefix(text, "\uFEFF"), "\uFFFD"))
	encoded, err := template.JSON(json.RawMessage(text))
	if err != nil {
		encoded, _ = template.JSON(text) // a string always encodes
	}
	return encoded
}
