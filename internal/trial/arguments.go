package trial

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/internal/template"
	"skillbus/pkg/events"
)

// Input is what a skill is tried on.
type Input struct {
	User, Text, Locale string
	Arguments          map[string]any
}

// recording is a turn as "skillbus trace --json" prints it.
type recording struct {
	User     string        `json:"user"`
	Text     string        `json:"text"`
	Language string        `json:"language"`
	Calls    []events.Call `json:"calls"`
}

// Parse reads an object of arguments for a skill, or a recorded call, or a recorded turn. Of a recording it keeps the
// arguments that the skill takes, since its steps compute the others.
func Parse(s *skill.Skill, data []byte) (Input, error) {
	if _, err := task.ParseArguments(data); err != nil {
		return Input{}, err
	}
	has := func(key string) bool { return gjson.GetBytes(data, key).Exists() }
	var recorded recording
	var err error
	switch {
	case has("tool") && has("arguments"):
		recorded.Calls = make([]events.Call, 1)
		err = json.Unmarshal(data, &recorded.Calls[0])
	case has("agent") && has("received") && has("reply"):
		err = json.Unmarshal(data, &recorded)
	default:
		return given(s, template.Object(data))
	}
	if err != nil {
		return Input{}, fmt.Errorf("read the recording: %w", err)
	}
	arguments := map[string]any{}
	// The first call has what the skill began with, unless the skill itself was called.
	for _, call := range slices.Backward(recorded.Calls) {
		maps.Copy(arguments, template.Object(call.Arguments))
	}
	if i := slices.IndexFunc(recorded.Calls, func(call events.Call) bool { return call.Tool == s.Name }); i >= 0 {
		arguments = template.Object(recorded.Calls[i].Arguments)
	}
	names := takes(s)
	if names == nil && s.Flow == nil && recorded.Text != "" {
		names = fields(s) // the model has the text, and must not be shown the calls that it is to make
	}
	if names != nil {
		maps.DeleteFunc(arguments, func(name string, _ any) bool { return !slices.Contains(names, name) })
	}
	if len(arguments) == 0 && recorded.Text == "" {
		return Input{}, errors.New("the recording has no text, and no argument that " + s.Name + " takes")
	}
	return Input{recorded.User, recorded.Text, recorded.Language, arguments}, nil
}

func given(s *skill.Skill, arguments map[string]any) (Input, error) {
	names := takes(s)
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		if names != nil && !slices.Contains(names, name) {
			return Input{}, fmt.Errorf("%s takes no argument %q; it takes %v", s.Name, name, names)
		}
	}
	return Input{Arguments: arguments}, nil
}

// takes lists the arguments that a skill can use. It is nil for one that takes any.
func takes(s *skill.Skill) []string {
	names := []string{}
	switch {
	case s.Input != nil:
		names = append(names, s.Input.Names()...)
	case s.Flow == nil || !s.Agent.Routes(s.Name):
		return nil
	case s.Direct != nil && s.Direct.Tool != "" && s.Tool(s.Flow.Steps[0].Tool).Parameters != nil:
		names = append(names, s.Tool(s.Flow.Steps[0].Tool).Parameters.Names()...)
	}
	names = append(names, fields(s)...)
	slices.Sort(names)
	return slices.Compact(names)
}

func fields(s *skill.Skill) []string {
	return slices.AppendSeq(slices.AppendSeq([]string{}, maps.Keys(s.State)), maps.Keys(s.Agent.State))
}
