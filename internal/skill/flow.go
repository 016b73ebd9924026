package skill

import (
	"iter"
	"slices"

	"skillbus/internal/template"
	"skillbus/internal/yamlfile"
)

// Direct is a flow of at most one call. Its input comes from the state fields of the same names.
type Direct struct {
	// For each value that is needed, the question that asks for it.
	Ask map[string]*template.Text `yaml:"ask"`
	// The tool to call. The default is the skill's only tool, if it has one.
	Tool string `yaml:"tool"`
	// The arguments. By default, each comes from the input of its name.
	With map[string]template.Value `yaml:"with"`
	// The answer. It can read result, input and state.
	Reply *template.Text `yaml:"reply"`

	At yamlfile.Place `yaml:"-"`
}

// Flow is a composition of tools and skills.
type Flow struct {
	// For each value that is needed, the question that asks for it.
	Ask   map[string]*template.Text `yaml:"ask"`
	Steps []*Step                   `yaml:"steps"`
	// What a caller gets. The default is the last step's result.
	Output *template.Value `yaml:"output"`
	// The answer when a turn is routed here. Without it, the model gets the flow as its one tool.
	Reply *template.Text `yaml:"reply"`

	At yamlfile.Place `yaml:"-"`
}

// Step does one of: tool, skill, then, parallel, value, or reply and handoff.
type Step struct {
	// Later steps read the result as steps.NAME. The default is the tool's or skill's name.
	Name string `yaml:"name"`
	// The step runs only when this holds.
	If *template.Expr `yaml:"if"`
	// Call this tool.
	Tool string `yaml:"tool"`
	// Call this skill, or whichever provides this capability.
	Skill string `yaml:"skill"`
	// The arguments. By default, each comes from the input of its name.
	With map[string]template.Value `yaml:"with"`
	// Run these steps in order.
	Then []*Step `yaml:"then"`
	// Run these steps when the condition does not hold.
	Else []*Step `yaml:"else"`
	// Run these steps at once. If one fails, the whole step fails.
	Parallel []*Step `yaml:"parallel"`
	// Compute a value.
	Value *template.Value `yaml:"value"`
	// End the turn with this answer.
	Reply *template.Text `yaml:"reply"`
	// End the turn by passing it to a person, for this reason.
	Handoff string `yaml:"handoff"`
	// The step to take if this one fails. It can read error.class and error.message.
	Fallback *Step `yaml:"fallback"`

	At     yamlfile.Place `yaml:"-"`
	Callee *Skill         `yaml:"-"`
}

// AllSteps yields every step of the flow, nested ones too. A nil flow has none.
func (f *Flow) AllSteps() iter.Seq[*Step] {
	return func(yield func(*Step) bool) {
		if f != nil {
			walkSteps(f.Steps, yield)
		}
	}
}

func walkSteps(steps []*Step, yield func(*Step) bool) bool {
	for _, step := range steps {
		if step != nil && (!yield(step) || !walkSteps(slices.Concat(step.Then, step.Else, step.Parallel, []*Step{step.Fallback}), yield)) {
			return false
		}
	}
	return true
}

// checkFlow turns a direct skill into a flow, and checks what needs no other skill.
func (s *Skill) checkFlow(problems *yamlfile.Problems) {
	if d := s.Direct; d != nil {
		if s.Flow != nil {
			problems.Errorf(d.At, "a skill is either direct or composed, not both")
		}
		if d.Reply == nil && s.routable() {
			problems.Errorf(d.At, "a direct skill needs a reply")
		}
		if d.Tool == "" && len(s.Tools) == 1 {
			d.Tool = s.Tools[0].Name
		}
		s.Flow = &Flow{Ask: d.Ask, Reply: d.Reply, At: d.At}
		if d.Tool != "" {
			s.Flow.Steps = []*Step{{Tool: d.Tool, With: d.With, At: d.At}}
		} else if len(s.Tools) > 1 {
			problems.Errorf(d.At, "say which tool the direct skill calls")
		}
	}
	if s.Flow == nil {
		return
	}
	for _, name := range sortedKeys(s.Flow.Ask) {
		if s.State[name] == nil {
			problems.Errorf(s.Flow.At.Key("ask"), "ask: %s is not a state field; declare it under state, with a pattern", name)
		}
	}
	named := map[string]bool{}
	for step := range s.Flow.AllSteps() {
		if named[step.Name] {
			problems.Errorf(step.At, "two steps are named %s", step.Name)
		}
		named[step.Name] = step.Name != ""
		if count(step.Tool != "", step.Skill != "", step.Then != nil, step.Parallel != nil, step.Value != nil, step.Reply != nil || step.Handoff != "") != 1 {
			problems.Errorf(step.At, "a step does exactly one of: tool, skill, then, parallel, value, or reply and handoff")
		}
		if step.Else != nil && step.If == nil {
			problems.Errorf(step.At.Key("else"), `"else" needs an "if"`)
		}
	}
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
