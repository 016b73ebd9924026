package execute

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/internal/template"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

// builtinArguments holds the arguments of any built-in tool.
type builtinArguments struct {
	Skill  string `json:"skill"`
	Done   string `json:"done"`
	Query  string `json:"query"`
	Path   string `json:"path"`
	Page   int    `json:"page"`
	Reason string `json:"reason"`
}

func (c *conversation) callBuiltin(ctx context.Context, call events.Call) (events.Call, error) {
	parsed, err := task.ParseArguments(call.Arguments)
	if err == nil {
		err = tool.Tidy(parsed, c.kit.Builtins[call.Tool], c.Today())
	}
	var arguments builtinArguments
	if err == nil {
		call.Arguments = json.RawMessage(template.Show(parsed))
		err = json.Unmarshal(call.Arguments, &arguments)
	}
	if err != nil {
		return c.reject(call, task.InvalidArguments, err)
	}
	if err := c.repeats(call.Tool, call.Arguments); err != nil {
		return c.reject(call, task.Repeated, err)
	}
	text, err := c.serve(ctx, call.Tool, &arguments)
	if refused := (*refusal)(nil); errors.As(err, &refused) {
		return c.reject(call, task.InvalidArguments, refused)
	}
	call.Status, call.Result, call.Duration = events.CallOK, json.RawMessage(showJSON(text)), time.Since(call.Start)
	c.Record(call)
	return call, err
}

// refusal is a built-in tool's reason for not doing what it was asked.
type refusal struct{ reason string }

func (r *refusal) Error() string { return r.reason }

func refusef(format string, args ...any) error { return &refusal{fmt.Sprintf(format, args...)} }

func (c *conversation) serve(ctx context.Context, name string, arguments *builtinArguments) (string, error) {
	switch name {
	case skill.ToolHandOff:
		return "ok", &ending{handoff: "the model asked for a person: " + arguments.Reason}
	case skill.ToolSwitch:
		return "ok", c.switchTo(arguments.Skill, arguments.Done)
	case skill.ToolRecall:
		return c.recall(ctx, arguments.Query)
	}
	// Only what was published as the skill's references can be read, so no path leads anywhere else.
	wanted := path.Clean(arguments.Path)
	for _, name := range []string{wanted, "references/" + wanted} {
		if text, ok := c.kit.Skill.References[name]; ok {
			return c.page(text, max(arguments.Page, 1))
		}
	}
	return "", refusef("%q is not one of this skill's references", arguments.Path)
}

func (c *conversation) switchTo(name, done string) error {
	switch {
	case name == c.skill.Name || slices.Contains(c.tried, name):
		return refusef("%s has already had this message; answer as best you can", name)
	case !c.Agent.Routes(name):
		return refusef("there is no skill named %q; choose among %s", name, strings.Join(c.Env.Route.Alternatives, ", "))
	case hasMarkup(done):
		return refusef("done must be plain text for the customer")
	}
	return &switching{to: c.Agent.Skill(name), done: done}
}

// page returns one page of a text, counting from 1.
func (c *conversation) page(text string, number int) (string, error) {
	const bytesPerToken = 2 // few texts are denser
	pages := split(text, c.resultBudget()*bytesPerToken)
	switch {
	case number < 1 || number > len(pages):
		return "", refusef("there are %d pages", len(pages))
	case len(pages) == 1:
		return text, nil
	}
	return fmt.Sprintf("%s\n[page %d of %d]", pages[number-1], number, len(pages)), nil
}

// split cuts text into pieces of at most size bytes, between values where it can.
func split(text string, size int) (pieces []string) {
	for len(text) > size {
		end := strings.LastIndexAny(text[:size], "\n;, ") + 1
		if end <= size/2 {
			for end = size; end > 1 && !utf8.RuneStart(text[end]); {
				end--
			}
		}
		pieces, text = append(pieces, text[:end]), text[end:]
	}
	return append(pieces, text)
}
