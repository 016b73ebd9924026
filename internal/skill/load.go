package skill

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"skillbus/internal/yamlfile"
	"skillbus/pkg/events"
)

// Load reads an agent from its files. The agent holds the skills that load, and may be run only if no problem is an
// error.
func Load(folder *Folder) (*Agent, yamlfile.Problems) {
	var problems yamlfile.Problems
	agent := newAgent(folder)
	parsed := agent.readSettings(&problems)
	sources := findSources(folder, &problems)
	if len(sources) == 0 {
		problems.Errorf(yamlfile.Place{File: "skills"}, "the agent has no skills; each is a folder skills/NAME/ with a SKILL.md")
	}
	if !parsed {
		// Each skill would be blamed for the tools and variables that agent.yaml holds.
		return agent, problems
	}
	agent.readSkills(sources, &problems)
	agent.link(&problems)
	return agent, problems
}

// LoadValid is Load for a caller that wants an agent to run, or the errors as one.
func LoadValid(folder *Folder) (*Agent, error) {
	agent, problems := Load(folder)
	if failures := problems.Errors(); len(failures) > 0 {
		return nil, fmt.Errorf("the agent %s does not load: %v", agent.Name, failures)
	}
	return agent, nil
}

func (a *Agent) readSettings(problems *yamlfile.Problems) (parsed bool) {
	file, text := readText("", a.Folder.Files, problems, "agent.yaml", "agent.yml")
	a.At = yamlfile.Place{File: cmp.Or(file, "agent.yaml")}
	if keys := yamlfile.Parse(file, text, problems); keys != nil {
		yamlfile.Decode(file, keys, a, problems)
	}
	if len(*problems) > 0 {
		return false // what did not decode is half built
	}
	if err := events.CheckAgent(a.Name); err != nil {
		problems.Errorf(a.At.Key("name"), "%v; rename the folder, or give a name in agent.yaml", err)
	}
	if location, err := time.LoadLocation(a.Timezone); err == nil {
		a.Location = location
	} else {
		problems.Errorf(a.At.Key("timezone"), "timezone: %v; use a name such as Asia/Shanghai", err)
	}
	if options := a.Models.Options.JSON; options != nil {
		for _, taken := range []string{"model", "messages", "tools", "stream", "stream_options", "response_format"} {
			if parsed := gjson.ParseBytes(options); !parsed.IsObject() || parsed.Get(taken).Exists() {
				problems.Errorf(a.At.Key("models"), `models.options must be "field: value" lines, and cannot set %s`, taken)
				break
			}
		}
	}
	for _, t := range a.Tools {
		t.check(a, ".", problems)
	}
	a.Webhook.check(a, problems)
	a.Rollout.check(problems)
	a.Caps.check(a, problems)
	if a.State == nil {
		a.State = map[string]*Field{}
	}
	for name, field := range a.State {
		field.Shared, field.Key = true, name
	}
	return true
}

func (a *Agent) readSkills(sources []*source, problems *yamlfile.Problems) {
	byName := map[string]*source{}
	for _, src := range sources {
		s := a.readSkill(src, "", problems, func(name string) *Variant {
			if v := a.Variants[name]; v != nil && v.From == "" {
				return v
			}
			return &Variant{}
		})
		if s != nil {
			byName[s.Name] = src
		} else {
			a.broken = append(a.broken, path.Base(src.dir))
		}
	}
	for _, name := range sortedKeys(a.Variants) {
		v := a.Variants[name]
		switch src := byName[cmp.Or(v.From, name)]; {
		case src == nil && !slices.Contains(a.broken, cmp.Or(v.From, name)):
			problems.Errorf(v.At, "there is no skill named %s", cmp.Or(v.From, name))
		case !skillName.MatchString(name):
			problems.Errorf(v.At, "%q cannot name a skill", name)
		case src != nil && v.From != "":
			a.readSkill(src, name, problems, func(string) *Variant { return v })
		}
	}
	slices.SortFunc(a.Skills, func(x, y *Skill) int { return strings.Compare(x.Name, y.Name) })
	for _, s := range a.Skills {
		if s.routable() {
			a.Routed = append(a.Routed, s)
		}
	}
}

func (a *Agent) readSkill(src *source, rename string, all *yamlfile.Problems, variantOf func(string) *Variant) *Skill {
	var problems yamlfile.Problems
	defer func() { *all = append(*all, problems...) }()
	s := src.read(a, variantOf, &problems)
	if len(problems.Errors()) > 0 {
		return nil
	}
	s.Name = cmp.Or(rename, s.Name)
	for _, t := range s.Tools {
		if !t.isReference() {
			t.check(a, s.Dir, &problems)
		}
	}
	s.checkFlow(&problems)
	if other := a.byName[s.Name]; other != nil {
		problems.Errorf(s.At.Key("name"), "the name %s has two definitions: here and in %s", s.Name, other.Dir)
	}
	if len(problems.Errors()) > 0 {
		return nil
	}
	a.byName[s.Name], a.Skills = s, append(a.Skills, s)
	return s
}
