// Package skill reads an agent's folder into the types that the stages work with. The types' `yaml` tags and comments
// are the file format, and the JSON Schemas in schemas/ are made from them.
package skill

import (
	"slices"
	"sync"
	"time"

	"skillbus/internal/template"
	"skillbus/internal/yamlfile"
)

// Agent is agent.yaml, with the skills of its folder. It does not change once loaded.
type Agent struct {
	// The agent's name in subjects and URLs. The default is the folder's name.
	Name string `yaml:"name"`
	// Rules for every skill. They are in every prompt, so keep them short.
	Instructions string `yaml:"instructions"`
	// The environment variables that ${NAME} may read. No other name expands.
	Env []string `yaml:"env"`
	// The zone of "today" for a turn that names none. The default is UTC.
	Timezone string  `yaml:"timezone"`
	Models   Models  `yaml:"models"`
	Budgets  Budgets `yaml:"budgets"`
	Limits   Limits  `yaml:"limits"`
	// Shared tools. A skill gets one by listing its name.
	Tools []*Tool `yaml:"tools"`
	// Shared entities. Every skill sees them, and one that lists the name under its own state may write it.
	State map[string]*Field `yaml:"state"`
	// Settings for skills by name, and variants of them.
	Variants map[string]*Variant `yaml:"skills"`
	Fallback Fallback            `yaml:"fallback"`
	Handoff  Handoff             `yaml:"handoff"`
	Webhook  *Webhook            `yaml:"webhook"`
	Rollout  Rollout             `yaml:"rollout"`
	// By model's name, so that traces show costs.
	Prices map[string]*Price `yaml:"prices"`
	Caps   Caps              `yaml:"caps"`

	At yamlfile.Place `yaml:"-"`
	// Skills is sorted by name, and Routed holds those that a turn can be routed to.
	Skills   []*Skill       `yaml:"-"`
	Routed   []*Skill       `yaml:"-"`
	Folder   *Folder        `yaml:"-"`
	Location *time.Location `yaml:"-"`
	// Awaited lists, by tool, the preconditions that a call of it can meet.
	Awaited map[string][]*Precondition `yaml:"-"`

	byName map[string]*Skill
	// broken names the folders of skills that did not load, so that they are not reported as missing too.
	broken  []string
	derived sync.Map
}

// Models overrides the models that the workers' environment names.
type Models struct {
	// The model that runs skills. The default is SKILLBUS_MODEL.
	Main string `yaml:"main"`
	// The model that routes, summarizes and extracts. The default is SKILLBUS_SMALL_MODEL, or else the main one.
	Small string `yaml:"small"`
	// The model to ask when the first one fails. The default is SKILLBUS_FALLBACK_MODEL.
	Fallback string `yaml:"fallback"`
	// The model whose vectors the router blends in. The default is SKILLBUS_EMBEDDING_MODEL.
	Embedding string `yaml:"embedding"`
	// Extra fields for the main model's requests, such as temperature.
	Options Literal `yaml:"options"`
}

// Budgets are the sizes of a prompt's layers, in tokens.
type Budgets struct {
	// The agent's and the skill's rules: 1200. Rules are never cut; more is a lint warning.
	Instructions int `yaml:"instructions"`
	// Tool definitions: 1500. Tools are never cut; more is a lint warning.
	Tools int `yaml:"tools"`
	// State fields: 500.
	State int `yaml:"state"`
	// Prefetched data, passages and examples: 1000.
	Facts int `yaml:"facts"`
	// Earlier turns, summaries and remembered values: 900.
	History int `yaml:"history"`
	// One tool result. A longer one is shown as an outline that the model can load from: 2000.
	Result int `yaml:"result" min:"100"`
	// Room kept free for the answer: 1024.
	Answer int `yaml:"answer"`
	// The model's context window. Facts and history shrink to leave room for the answer: 32768.
	Context int `yaml:"context" min:"1"`
}

// Limits bound what one turn may do.
type Limits struct {
	// Tool calls that the model may make in a turn: 8.
	Calls int `yaml:"calls"`
	// The same call is refused within this many steps, unless something changed since: 3.
	RepeatWindow int `yaml:"repeat_window"`
	// Retries of a call that is safe to repeat: 3.
	Retries int `yaml:"retries"`
	// Failed calls in a row that hand off to a person: 2. With 0, failures never hand off.
	Failures int `yaml:"failures"`
	// Times that an answer which breaks the output schema is asked for again: 1.
	Regenerations int `yaml:"regenerations"`
	// Rounds of checking an answer against the skill's checks: 2.
	SelfChecks int `yaml:"self_checks"`
	// Failed calls in a row, on any worker, that open a data source's circuit breaker: 5. With 0, it never opens.
	BreakerFailures int `yaml:"breaker_failures"`
	// How long a breaker stays open before one call is let through: 10s.
	BreakerPause time.Duration `yaml:"breaker_pause"`
	// How long one request to a model may take: 5m.
	Model time.Duration `yaml:"model"`
	// How long a confirmation stays open: 15m.
	Confirmation time.Duration `yaml:"confirmation"`
	// How long a turn may run: 10m.
	Turn time.Duration `yaml:"turn"`
	// The silence that ends a session's scratch values: 30m.
	Idle time.Duration `yaml:"idle"`
}

// Variant sets a skill's parameters, or makes another skill from it.
type Variant struct {
	// The skill to copy. Without it, the entry sets up the skill of its own name.
	From string `yaml:"from"`
	// Values for the skill's parameters.
	Parameters map[string]Literal `yaml:"parameters"`
	// Replaces the skill's description.
	Description string `yaml:"description"`
	// Replace the skill's triggers.
	Triggers []string `yaml:"triggers"`
	// Replace the skill's not-triggers.
	NotTriggers []string `yaml:"not_triggers"`
	// The skill comes from another agent, so those of its cases that name what this agent lacks are left out.
	Borrowed bool `yaml:"borrowed"`

	At yamlfile.Place `yaml:"-"`
}

// Fallback handles a turn that no skill is for.
type Fallback struct {
	// The skill that takes such turns.
	Skill string `yaml:"skill"`
	// What to say instead, at no token cost.
	Reply *template.Text `yaml:"reply"`

	At yamlfile.Place `yaml:"-"`
}

// Handoff is how a conversation passes to a person.
type Handoff struct {
	// What to tell the customer.
	Reply *template.Text `yaml:"reply"`
}

func newAgent(folder *Folder) *Agent {
	return &Agent{
		Name:     folder.Name,
		Folder:   folder,
		Location: time.UTC,
		Budgets:  Budgets{Instructions: 1200, Tools: 1500, State: 500, Facts: 1000, History: 900, Result: 2000, Answer: 1024, Context: 32768},
		Limits: Limits{
			Calls: 8, RepeatWindow: 3, Retries: 3, Failures: 2, Regenerations: 1, SelfChecks: 2,
			BreakerFailures: 5, BreakerPause: 10 * time.Second, Model: 5 * time.Minute,
			Confirmation: 15 * time.Minute, Turn: 10 * time.Minute, Idle: 30 * time.Minute,
		},
		Rollout: DefaultRollout(),
		Awaited: map[string][]*Precondition{},
		byName:  map[string]*Skill{},
	}
}

// Skill returns the skill of that name, or nil.
func (a *Agent) Skill(name string) *Skill { return a.byName[name] }

// Routes reports whether a turn can be routed to the skill of that name.
func (a *Agent) Routes(name string) bool {
	s := a.byName[name]
	return s != nil && s.routable()
}

// Dependents returns the skills that a change to any of the named ones affects, those included.
func (a *Agent) Dependents(names ...string) (affected []string) {
	users := map[string][]string{}
	for _, s := range a.Skills {
		for _, used := range s.Uses {
			users[used.Name] = append(users[used.Name], s.Name)
		}
	}
	seen := map[string]bool{}
	for queue := slices.Clone(names); len(queue) > 0; queue = queue[1:] {
		if name := queue[0]; !seen[name] {
			seen[name] = true
			affected, queue = append(affected, name), append(queue, users[name]...)
		}
	}
	slices.Sort(affected)
	return affected
}

type derivation[T any] struct {
	sync.Mutex
	value T
	done  bool
}

// Derive builds something from an agent once, and keeps it for as long as the agent. A failure is not kept.
func Derive[T any](a *Agent, key any, build func() (T, error)) (T, error) {
	entry, ok := a.derived.Load(key)
	if !ok {
		entry, _ = a.derived.LoadOrStore(key, &derivation[T]{})
	}
	d, _ := entry.(*derivation[T])
	d.Lock()
	defer d.Unlock()
	if d.done {
		return d.value, nil
	}
	value, err := build()
	d.value, d.done = value, err == nil
	return value, err
}
