package skill

import (
	"maps"
	"slices"

	"skillbus/internal/template"
	"skillbus/internal/yamlfile"
)

// Layer orders skills: one may depend only on its own layer and those below.
type Layer string

// The layers, from the bottom.
const (
	LayerBase     Layer = "base"
	LayerComposed Layer = "composed"
	LayerDomain   Layer = "domain"
)

func (l Layer) height() int { return slices.Index([]Layer{LayerBase, LayerComposed, LayerDomain}, l) }

// Skill is SKILL.md and skill.yaml.
type Skill struct {
	// The skill's name. The default is its folder's.
	Name string `yaml:"name"`
	// What the skill does, and when to use it. The router learns from it.
	Description string `yaml:"description"`
	// A version such as 1.2.0. The default is 0.0.0.
	Version string `yaml:"version"`
	// The team or person to ask about this skill.
	Owner string `yaml:"owner"`
	// Turns are routed to domain skills (the default), and to others only if they have triggers.
	Layer Layer `yaml:"layer" enum:"base,composed,domain"`
	// Things that customers say when they want this skill.
	Triggers []string `yaml:"triggers"`
	// Things that sound alike and are not for this skill.
	NotTriggers []string `yaml:"not_triggers"`
	Requires    Requires `yaml:"requires"`
	// The capabilities that this skill offers to others.
	Provides []string `yaml:"provides"`
	// Values that an agent may set, read as {{ params.NAME }} anywhere in the skill.
	Parameters map[string]*Parameter `yaml:"parameters"`
	// A JSON Schema for what the skill takes, when it is direct, composed or called by another.
	Input *Schema `yaml:"input"`
	// A JSON Schema for what the skill gives.
	Output *Schema `yaml:"output"`

	// Who the model is.
	Role string `yaml:"role"`
	// What the model is to achieve.
	Goal string `yaml:"goal"`
	// The procedure, in order.
	Steps []string `yaml:"steps"`
	// What the model must and must not do.
	Constraints []string `yaml:"constraints"`
	// How the answer should look.
	OutputFormat string `yaml:"output_format"`
	// What the model should do when the procedure does not apply.
	Fallback string `yaml:"fallback"`
	// Points that each answer is checked on before it is sent, at the cost of a model call.
	Checks []string `yaml:"checks"`
	// Passages, beside those in knowledge/. The best three for a turn go into its prompt.
	Knowledge []string `yaml:"knowledge"`
	// Sample exchanges. The nearest one or two go into the prompt.
	Examples []Example `yaml:"examples"`

	// The skill's own tools, and the names of shared ones.
	Tools []*Tool `yaml:"tools"`
	// Read-only calls made before the model is asked.
	Prefetch []*Prefetch `yaml:"prefetch"`
	// The fields that the skill keeps between turns. Without any, it is stateless.
	State map[string]*Field `yaml:"state"`
	// Lets the model pass the conversation to a person.
	CanHandOff bool `yaml:"can_hand_off"`
	// What to do when a call has failed for good. The first policy that matches is used.
	OnFailure []*Policy `yaml:"on_failure"`
	// What to tell the customer when the skill cannot go on. Say what they can do.
	FailureReply *template.Text `yaml:"failure_reply"`
	Budgets      Budgets        `yaml:"budgets"`
	Limits       Limits         `yaml:"limits"`

	// Run with no model: ask for what is missing, call one tool, and answer from a template.
	Direct *Direct `yaml:"direct"`
	// Run as steps that call tools and other skills.
	Flow *Flow `yaml:"compose"`

	At    yamlfile.Place `yaml:"-"`
	Agent *Agent         `yaml:"-"`
	// Dir is the skill's folder within the agent's, and Files are the files in it, by their path from there.
	Dir   string          `yaml:"-"`
	Files map[string]File `yaml:"-"`
	// Body is SKILL.md below its front matter.
	Body     string         `yaml:"-"`
	BodyAt   yamlfile.Place `yaml:"-"`
	Params   map[string]any `yaml:"-"`
	Passages []Passage      `yaml:"-"`
	// References are the texts that the model may read on demand, by path.
	References map[string]string `yaml:"-"`
	// Uses are the skills that this one requires or calls.
	Uses []*Skill `yaml:"-"`

	// filled counts the bytes of parameters that were filled in.
	filled int
}

// Requires is what a skill needs from its agent. The model sees each required skill as one tool.
type Requires struct {
	// Skills by name, with a version range if it matters: "refund-order ^1.2".
	Skills []string `yaml:"skills"`
	// Capabilities, each of which one skill or shared tool must provide.
	Capabilities []string `yaml:"capabilities"`

	At yamlfile.Place `yaml:"-"`
}

// ShorthandKey lets "requires" be a list of skills.
func (*Requires) ShorthandKey() string { return "skills" }

// Parameter is a value that an agent may set.
type Parameter struct {
	Description string `yaml:"description"`
	// The value unless agent.yaml gives one. Without a default, it must.
	Default Literal `yaml:"default"`

	At yamlfile.Place `yaml:"-"`
}

// ShorthandKey lets a parameter be just its default.
func (*Parameter) ShorthandKey() string { return "default" }

// Example is a sample exchange.
type Example struct {
	User  string `yaml:"user"`
	Reply string `yaml:"reply"`
}

// Passage is a piece of a skill's knowledge.
type Passage struct{ Source, Text string }

// Prefetch is a call whose result goes into the prompt. It is skipped while a required argument has no value.
type Prefetch struct {
	Tool string `yaml:"tool"`
	// The arguments. By default, each comes from the state field of its name.
	With map[string]template.Value `yaml:"with"`
	// The fields of the result to keep, such as items.name.
	Keep []string `yaml:"keep"`
	// Prefetch only when this holds.
	If *template.Expr `yaml:"if"`

	At yamlfile.Place `yaml:"-"`
}

// ShorthandKey lets a prefetch be just a tool's name.
func (*Prefetch) ShorthandKey() string { return "tool" }

// Keep says how long a state field lasts.
type Keep string

// The lifetimes of a state field.
const (
	KeepScratch Keep = "scratch"
	KeepSession Keep = "session"
	KeepUser    Keep = "user"
)

// Field is one value of state. With neither pattern nor from, it is taken from a tool argument of the same name, or
// else by the small model after the reply.
type Field struct {
	// What the value is, for the model that extracts it.
	Description string `yaml:"description"`
	// A regular expression that finds the value in the customer's message. Its first group, if any, is the value.
	Pattern *Pattern `yaml:"pattern"`
	// By tool, an expression over args and result that gives the value after a successful call.
	From map[string]*template.Expr `yaml:"from"`
	// Lets every skill see the value.
	Shared bool `yaml:"shared"`
	// scratch ends when the session goes idle; session (the default) lasts with it; user spans the user's sessions.
	Keep Keep `yaml:"keep" enum:"scratch,session,user"`

	At yamlfile.Place `yaml:"-"`
	// Key is the field's name in the stored state.
	Key string `yaml:"-"`
}

// ShorthandKey lets a field be just its description.
func (*Field) ShorthandKey() string { return "description" }

// Free reports whether the field has no declared source, and so may be filled from arguments or by a model.
func (f *Field) Free() bool { return f.Pattern == nil && len(f.From) == 0 }

// Policy ends the turn in a set way when a call has failed.
type Policy struct {
	// The tool that it is for. The default is any.
	Tool string `yaml:"tool"`
	// The classes of error that it is for. The default is any.
	Error []string `yaml:"error" enum:"not_found,refused,timeout,unavailable,bad_result"`
	// What to tell the customer.
	Reply *template.Text `yaml:"reply"`
	// Pass the conversation to a person.
	Handoff bool `yaml:"handoff"`

	At yamlfile.Place `yaml:"-"`
}

// Tool returns the skill's tool of that name, or nil.
func (s *Skill) Tool(name string) *Tool {
	for _, t := range s.Tools {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// PolicyFor returns the first policy that matches a tool's class of error, or nil.
func (s *Skill) PolicyFor(tool, class string) *Policy {
	for _, p := range s.OnFailure {
		if (p.Tool == "" || p.Tool == tool) && (p.Error == nil || slices.Contains(p.Error, class)) {
			return p
		}
	}
	return nil
}

// AnswersItself reports whether a turn routed here is answered by the skill's flow, with no model in charge.
func (s *Skill) AnswersItself() bool { return s.Flow != nil && s.Flow.Reply != nil }

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (s *Skill) routable() bool { return s.Layer == LayerDomain || len(s.Triggers) > 0 }
