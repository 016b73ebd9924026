package skill

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"skillbus/internal/template"
	"skillbus/internal/yamlfile"
	"skillbus/pkg/events"
)

// linker resolves the names by which an agent's parts refer to each other.
type linker struct {
	*Agent
	*yamlfile.Problems
	shared    map[string]*Tool
	defined   map[string]definition
	providers map[string][]provider
	// lacking holds each skill and missing tool that has been reported.
	lacking map[[2]string]bool
}

type definition struct {
	tool *Tool
	dir  string
}

// provider is a skill or a shared tool.
type provider struct {
	skill *Skill
	tool  *Tool
}

func (a *Agent) link(problems *yamlfile.Problems) {
	l := &linker{a, problems, map[string]*Tool{}, map[string]definition{}, map[string][]provider{}, map[[2]string]bool{}}
	for _, t := range a.Tools {
		l.define(t, ".")
		l.shared[t.Name] = t
		for _, capability := range t.Provides {
			l.providers[capability] = append(l.providers[capability], provider{tool: t})
		}
	}
	for _, s := range a.Skills {
		l.linkTools(s)
		for _, capability := range s.Provides {
			l.providers[capability] = append(l.providers[capability], provider{skill: s})
		}
	}
	l.linkState()
	for _, s := range a.Skills {
		l.linkRequirements(s)
		l.linkCalls(s)
	}
	for _, s := range a.Skills {
		l.linkPreconditions(s)
	}
	l.findCycles()
	if len(a.Routed) == 0 && len(a.Skills) > 0 && a.broken == nil {
		l.Errorf(a.Skills[0].At, "no turn can be routed: the agent needs a domain skill, or one with triggers")
	}
	if name := a.Fallback.Skill; name != "" && a.Skill(name) == nil && !slices.Contains(a.broken, name) {
		l.Errorf(a.Fallback.At, "the fallback skill %s does not exist", name)
	}
}

// define records a tool. Two skills may define one alike, and the variants of one skill may differ.
func (l *linker) define(t *Tool, dir string) {
	first, known := l.defined[t.Name]
	if !known {
		l.defined[t.Name] = definition{t, dir}
	} else if (first.dir != dir || dir == ".") && fingerprint(first.tool) != fingerprint(t) {
		l.Errorf(t.At, "the tool name %s has two definitions: here and at %s:%d", t.Name, first.tool.At.File, first.tool.At.Line)
	}
}

// missing reports whether no skill defines a tool. That is not known while one of them does not load.
func (l *linker) missing(tool string) bool { return l.defined[tool].tool == nil && l.broken == nil }

func (l *linker) linkTools(s *Skill) {
	listed := s.Tools
	s.Tools = nil
	for _, t := range listed {
		switch {
		case s.Tool(t.Name) != nil:
			l.Errorf(t.At, "the tool name %s has two definitions in this skill", t.Name)
		case t.isReference():
			l.borrow(s, t.Name, t.At)
		default:
			l.define(t, s.Dir)
			s.Tools = append(s.Tools, t)
		}
	}
}

// borrow returns the skill's tool of that name, giving it the shared one if it has none.
func (l *linker) borrow(s *Skill, name string, at yamlfile.Place) *Tool {
	if t := s.Tool(name); t != nil {
		return t
	}
	t := l.shared[name]
	if t == nil {
		if key := [2]string{s.Name, name}; !l.lacking[key] {
			l.lacking[key] = true
			l.Errorf(at, "the tool %s is defined neither in this skill nor in agent.yaml; add it under tools in one of them", name)
		}
		return nil
	}
	s.Tools = append(s.Tools, t)
	return t
}

// linkState gives each shared field one definition. Otherwise a skill could declare a verified field, such as the
// customer's id, without its source, and have a model fill it.
func (l *linker) linkState() {
	for _, s := range l.Skills {
		for _, name := range sortedKeys(s.State) {
			field, shared := s.State[name], l.State[name]
			if !field.Shared && (shared == nil || shared.At.File != l.At.File) {
				field.Key = s.Name + "/" + name
				continue
			}
			if shared == nil {
				shared = &Field{Shared: true, Key: name, At: field.At}
				l.State[name] = shared
			}
			if field.Pattern != nil && shared.Pattern != nil && field.Pattern.String() != shared.Pattern.String() {
				l.Errorf(field.At, "the shared field %s has two patterns: here and in %s", name, shared.At.File)
			}
			shared.Pattern = cmp.Or(shared.Pattern, field.Pattern)
			shared.Description, shared.Keep = cmp.Or(shared.Description, field.Description), cmp.Or(shared.Keep, field.Keep)
			from := map[string]*template.Expr{}
			maps.Copy(from, field.From)
			maps.Copy(from, shared.From)
			shared.From, s.State[name] = from, shared
		}
	}
	for _, s := range l.Skills {
		for _, name := range sortedKeys(s.State) {
			for _, tool := range sortedKeys(s.State[name].From) {
				if l.missing(tool) {
					l.Errorf(s.State[name].At, "state %s comes from the tool %s, which does not exist", name, tool)
				}
			}
		}
	}
}

func (l *linker) linkRequirements(s *Skill) {
	for _, requirement := range s.Requires.Skills {
		name, versions, _ := strings.Cut(strings.Replace(requirement, "@", " ", 1), " ")
		at := s.Requires.At.Key("skills")
		used := l.use(s, name, at)
		if used == nil || versions == "" {
			continue
		}
		wanted, err := semver.NewConstraint(versions)
		if err != nil {
			l.Errorf(at, "%q is not a version range such as ^1.2", versions)
		} else if version, err := semver.NewVersion(used.Version); err != nil || !wanted.Check(version) {
			l.Errorf(at, "%s requires %s %s, and the agent has %s", s.Name, name, versions, used.Version)
		}
	}
	for _, capability := range s.Requires.Capabilities {
		at := s.Requires.At.Key("capabilities")
		switch found := l.providers[capability]; {
		case len(found) != 1:
			l.Errorf(at, "%s requires the capability %s, which needs exactly one provider and has %d", s.Name, capability, len(found))
		case found[0].tool != nil:
			l.borrow(s, found[0].tool.Name, at)
		default:
			l.use(s, found[0].skill.Name, at)
		}
	}
}

// use records that s depends on a skill, given by name or capability.
func (l *linker) use(s *Skill, name string, at yamlfile.Place) *Skill {
	used := l.Skill(name)
	if found := l.providers[name]; used == nil && len(found) == 1 {
		used = found[0].skill
	}
	switch {
	case used == nil && slices.Contains(l.broken, name):
	case used == nil:
		l.Errorf(at, "%s depends on the skill %s, which does not exist", s.Name, name)
	case used.Layer.height() > s.Layer.height():
		l.Errorf(at, "%s (%s) depends on %s, which is in a higher layer (%s)", s.Name, s.Layer, used.Name, used.Layer)
	case s.Tool(used.Name) != nil && s.Flow == nil:
		l.Errorf(at, "the name %s has two definitions: it is a tool of this skill, and a skill that it requires", used.Name)
	case !toolName.MatchString(used.Name):
		l.Errorf(at, "the skill %s is called as a tool, so its name must be of A-Z, a-z, 0-9, _ and -", used.Name)
	case !slices.Contains(s.Uses, used):
		s.Uses = append(s.Uses, used)
	}
	return used
}

func (l *linker) linkCalls(s *Skill) {
	for step := range s.Flow.AllSteps() {
		if found := l.providers[step.Tool]; s.Tool(step.Tool) == nil && len(found) == 1 && found[0].tool != nil {
			step.Tool = found[0].tool.Name
		}
		if step.Skill != "" {
			step.Callee = l.use(s, step.Skill, step.At)
		} else if step.Tool != "" {
			l.checkWith(l.borrow(s, step.Tool, step.At), step.With, step.At)
		}
		step.Name = cmp.Or(step.Name, step.Tool, strings.ReplaceAll(step.Skill, "-", "_"))
	}
	for _, prefetch := range s.Prefetch {
		t := l.borrow(s, prefetch.Tool, prefetch.At)
		if t != nil && (t.Effect != events.EffectRead || t.Confirm) {
			l.Errorf(prefetch.At, "only a tool with effect: read, and no confirmation, can be prefetched")
		}
		l.checkWith(t, prefetch.With, prefetch.At)
	}
	for _, policy := range s.OnFailure {
		if policy.Tool != "" && l.missing(policy.Tool) {
			l.Errorf(policy.At, "the failure policy is for the tool %s, which does not exist", policy.Tool)
		}
		if policy.Reply == nil && !policy.Handoff {
			l.Errorf(policy.At, "a failure policy needs a reply, or handoff: true")
		}
	}
}

func (l *linker) checkWith(t *Tool, with map[string]template.Value, at yamlfile.Place) {
	if t == nil || t.Parameters == nil {
		return
	}
	for _, name := range sortedKeys(with) {
		if t.Parameters.Property(name) == nil {
			l.Errorf(at.Key("with"), "with: tool %s has no parameter %q", t.Name, name)
		}
	}
}

func (l *linker) linkPreconditions(s *Skill) {
	for _, t := range s.Tools {
		for _, p := range t.Preconditions {
			if p.After == "" || slices.ContainsFunc(l.Awaited[p.After], func(other *Precondition) bool { return other.ID == p.ID }) {
				continue
			}
			l.Awaited[p.After] = append(l.Awaited[p.After], p)
			if earlier := l.defined[p.After].tool; earlier != nil {
				earlier.checkArguments("same", p.Same, l.Problems)
			} else if l.missing(p.After) {
				l.Errorf(p.At, "tool %s must come after %s, which does not exist", t.Name, p.After)
			}
		}
	}
}

func (l *linker) findCycles() {
	finished := map[*Skill]bool{}
	var visit func(s *Skill, trail []string)
	visit = func(s *Skill, trail []string) {
		if i := slices.Index(trail, s.Name); i >= 0 {
			l.Errorf(s.placeOfUse(append(trail, s.Name)[i+1]), "the skills depend on each other in a cycle: %s -> %s", strings.Join(trail[i:], " -> "), s.Name)
			return
		}
		if !finished[s] {
			for _, used := range s.Uses {
				visit(used, append(trail, s.Name))
			}
			finished[s] = true
		}
	}
	for _, s := range l.Skills {
		visit(s, nil)
	}
}

// placeOfUse returns where the skill says that it uses another.
func (s *Skill) placeOfUse(name string) yamlfile.Place {
	for step := range s.Flow.AllSteps() {
		if step.Callee != nil && step.Callee.Name == name {
			return step.At
		}
	}
	return s.At.Key("requires")
}
