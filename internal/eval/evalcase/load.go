package evalcase

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
)

// Load reads a skill's cases, in the order of their files. A file with an error gives none. A variant has none of its
// own, as the cases in its folder are about the skill that it copies.
func Load(s *skill.Skill) (cases []Case, problems yamlfile.Problems) {
	if variant := s.Agent.Variants[s.Name]; variant != nil && variant.From != "" {
		return nil, nil
	}
	for _, name := range slices.Sorted(maps.Keys(s.Files)) {
		if lower := strings.ToLower(name); strings.HasPrefix(lower, "evals/") && (path.Ext(lower) == ".yaml" || path.Ext(lower) == ".yml") {
			found, faults := Parse(s, path.Join(s.Dir, name), s.Files[name])
			cases, problems = append(cases, found...), append(problems, faults...)
		}
	}
	return cases, problems
}

// Parse reads one file of a skill's cases.
func Parse(s *skill.Skill, name string, content skill.File) (cases []Case, problems yamlfile.Problems) {
	text, err := content.Text()
	if err != nil {
		problems.Errorf(yamlfile.Place{File: name}, "%v", err)
		return nil, problems
	}
	var file File
	if keys := yamlfile.Parse(name, text, &problems); keys != nil {
		yamlfile.Decode(name, keys, &file, &problems)
	}
	if len(problems) > 0 {
		return nil, problems
	}
	check := checker{s, &problems, new(false)}
	check.stubs(file.Tools, yamlfile.Place{File: name})
	add := func(group Group, list []Case) {
		for _, c := range list {
			c.Group, c.Kind, c.Shared, c.Targets = group, cmp.Or(c.Kind, file.Kind, Golden), file.Tools, file.Targets
			*check.foreign = false
			if check.conversation(&c); !*check.foreign {
				cases = append(cases, c)
			}
		}
	}
	add(Positive, file.Positive)
	add(Negative, file.Negative)
	add(Edge, file.Edge)
	if len(problems.Errors()) > 0 {
		return nil, problems
	}
	if len(file.Positive)+len(file.Negative)+len(file.Edge) == 0 {
		problems.Warnf(yamlfile.Place{File: name}, "the file has no cases; list them under positive, negative or edge")
	}
	return cases, problems
}

// Field returns the state field that a case of this skill means by a name, or nil.
func Field(s *skill.Skill, name string) *skill.Field {
	if other, own, qualified := strings.Cut(name, "/"); qualified {
		if s, name = s.Agent.Skill(other), own; s == nil {
			return nil
		}
	}
	return cmp.Or(s.State[name], s.Agent.State[name])
}

// checker reports misspelt names, since a check on one could never fail.
type checker struct {
	skill    *skill.Skill
	problems *yamlfile.Problems
	// foreign is set by a case that makes sense only in the agent that the skill was borrowed from.
	foreign *bool
}

// lacks reports a name that the agent does not have. In a borrowed skill that is no mistake.
func (k checker) lacks(at yamlfile.Place, what string) {
	if settings := k.skill.Agent.Variants[k.skill.Name]; settings != nil && settings.Borrowed {
		*k.foreign = true
		return
	}
	k.problems.Errorf(at, `%s; if %s comes from another agent, put "%s: {borrowed: true}" under skills in agent.yaml`, what, k.skill.Name, k.skill.Name)
}

func (k checker) conversation(c *Case) {
	if c.Turns == nil {
		c.Turns, c.Turn = []Turn{c.Turn}, Turn{At: c.At, Tools: c.Tools}
		c.Turns[0].Tools = nil
	} else {
		for _, key := range []string{"say", "confirm", "after", "metadata", "model", "skill", "status", "calls", "never", "reply", "unrelated", "judge"} {
			if c.At.Has(key) {
				k.problems.Errorf(c.At.Key(key), "this case has turns, so %s belongs to one of them", key)
			}
		}
	}
	k.stubs(c.Tools, c.At)
	k.skillName(c.Current, c.At.Key("current"))
	for _, name := range slices.Sorted(maps.Keys(c.State)) {
		if Field(k.skill, name) == nil {
			k.lacks(c.At.Key("state"), fmt.Sprintf("state: %s has no field %q", k.skill.Name, name))
		}
	}
	for i := range c.Turns {
		k.turn(&c.Turns[i])
	}
	if last := &c.Turns[len(c.Turns)-1]; c.Group == Negative && last.Skill == k.skill.Name {
		k.problems.Errorf(last.At.Key("skill"), "a negative case cannot expect its own skill")
	}
	if c.RoutingOnly() && c.Group != Negative && !k.skill.Agent.Routes(k.skill.Name) {
		k.problems.Errorf(c.At, "no text can trigger %s, which has no triggers; check its calls or its reply", k.skill.Name)
	}
}

func (k checker) turn(t *Turn) {
	if t.Say == "" && t.Confirm == nil {
		k.problems.Errorf(t.At, `a turn needs "say" or "confirm"`)
	}
	if t.Skill != NoSkill {
		k.skillName(t.Skill, t.At.Key("skill"))
	}
	k.stubs(t.Tools, t.At)
	for _, call := range t.Calls {
		if k.toolName(call.Tool, t.At.Key("calls")); call.With != nil && call.With[0] != '{' {
			k.problems.Errorf(t.At.Key("calls"), "with: expected arguments, such as {order_id: 1001}")
		}
	}
	for _, name := range t.Never {
		k.toolName(name, t.At.Key("never"))
	}
	if r := t.Reply; r == nil && t.At.Has("reply") || r != nil && r.Contains == nil && r.Excludes == nil && r.Matches == nil && r.Equals == "" {
		k.problems.Errorf(t.At.Key("reply"), "reply checks nothing; give contains, excludes, matches or equals")
	}
}

func (k checker) stubs(stubs Stubs, at yamlfile.Place) {
	for _, name := range slices.Sorted(maps.Keys(stubs)) {
		for _, stub := range stubs[name] {
			if at = stub.At; (stub.Result == nil) == (stub.Error == "") {
				k.problems.Errorf(at, "a stub of %s needs either result or error", name)
			}
		}
		k.toolName(name, at)
	}
}

func (k checker) skillName(name string, at yamlfile.Place) {
	if name != "" && k.skill.Agent.Skill(name) == nil {
		k.lacks(at, fmt.Sprintf("there is no skill named %q", name))
	}
}

func (k checker) toolName(name string, at yamlfile.Place) {
	agent := k.skill.Agent
	builtin := slices.Contains([]string{skill.ToolSwitch, skill.ToolRecall, skill.ToolReference, skill.ToolHandOff}, name)
	if !builtin && k.skill.Tool(name) == nil && agent.Skill(name) == nil && !slices.ContainsFunc(agent.Skills, func(s *skill.Skill) bool { return s.Tool(name) != nil }) {
		k.lacks(at, fmt.Sprintf("no skill has a tool named %q", name))
	}
}
