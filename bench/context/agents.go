package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// skillName is a service's name as the Agent Skills format wants it.
func skillName(service string) string { return strings.ReplaceAll(strings.ToLower(service), "_", "-") }

type skillFile struct {
	Triggers []string             `json:"triggers,omitempty"`
	Tools    []toolFile           `json:"tools"`
	State    map[string]fieldFile `json:"state,omitempty"`
}

type fieldFile struct {
	Description string `json:"description,omitempty"`
	Shared      bool   `json:"shared"`
}

// fields says whether a skill declares its tools' arguments as state.
type fields int

const (
	noFields fields = iota
	// argumentFields are filled by calls alone, and extractedFields by the small model too.
	argumentFields
	extractedFields
)

// placeOrDate finds the fields that an author would share.
var placeOrDate = regexp.MustCompile(`date|city|location|area|destination`)

type toolFile struct {
	Name        string            `json:"name"`
	Description string            `json:"description"`
	Parameters  json.RawMessage   `json:"parameters"`
	Effect      events.Effect     `json:"effect"`
	HTTP        map[string]string `json:"http"`
}

// newAgent adds a skill for each service to an agent's folder, which may be empty.
func newAgent(base map[string]skill.File, services []service, state fields) (*skill.Agent, error) {
	folder := &skill.Folder{Name: "bench", Files: map[string]skill.File{}}
	maps.Copy(folder.Files, base)
	for _, s := range services {
		file := skillFile{Triggers: s.triggers, State: map[string]fieldFile{}}
		for _, t := range s.Tools {
			effect := events.EffectRead
			if t.SideEffect {
				effect = events.EffectWrite
			}
			// The URL is never called: the player answers for the tools.
			file.Tools = append(file.Tools, toolFile{t.Name, t.Description, t.Parameters, effect, map[string]string{"url": "http://127.0.0.1/" + t.Name}})
			for name, property := range gjson.GetBytes(t.Parameters, "properties").Map() {
				if state != noFields {
					field := fieldFile{Shared: placeOrDate.MatchString(name)}
					if state == extractedFields {
						field.Description = property.Get("description").Str
					}
					file.State[name] = field
				}
			}
		}
		settings, err := json.Marshal(file)
		if err != nil {
			return nil, err
		}
		name := skillName(s.Skill)
		folder.Files["skills/"+name+"/skill.yaml"] = skill.File{Data: settings}
		folder.Files["skills/"+name+"/SKILL.md"] = skill.File{Data: fmt.Appendf(nil, "---\nname: %s\ndescription: %q\n---\n%s", name, s.Description, s.rules)}
	}
	agent, err := skill.LoadValid(folder)
	if err != nil {
		return nil, err
	}
	for _, s := range agent.Skills {
		// The recorded models had no limit on calls.
		s.Limits.Calls, s.Limits.RepeatWindow = 100, 0
	}
	return agent, nil
}

// splitAgent is the retail example beside the services, without the confirmations and guards that a recording cannot
// satisfy. Given the recorded tools, it takes their definitions, so that no saving comes from shorter wording.
func splitAgent(dir string, recorded []toolSpec, services []service, state fields) (*skill.Agent, error) {
	folder, err := skill.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%w; run this from the repository's root, or give -retail", err)
	}
	agent, err := newAgent(folder.Files, services, state)
	if err != nil {
		return nil, err
	}
	for _, s := range agent.Skills {
		for _, t := range s.Tools {
			t.Confirm, t.Handoff, t.Bind, t.Grounded, t.Preconditions = false, false, nil, nil, nil
			if i := slices.IndexFunc(recorded, func(spec toolSpec) bool { return spec.Name == t.Name }); i >= 0 {
				t.Description, t.Parameters = recorded[i].Description, skill.MustSchema(compact(recorded[i].Parameters))
			}
		}
	}
	return agent, nil
}
