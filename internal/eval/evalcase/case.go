// Package evalcase is the format of a skill's evals/*.yaml. docs/testing.md describes it.
package evalcase

import (
	"cmp"
	"fmt"
	"time"

	"go.yaml.in/yaml/v3"

	"skillbus/internal/skill"
	"skillbus/internal/yamlfile"
	"skillbus/pkg/events"
)

// Group is the list that a case stands in.
type Group string

// The groups of cases.
const (
	Positive Group = "positive"
	Negative Group = "negative"
	Edge     Group = "edge"
)

// Kind says where a case comes from, and so how much its failure weighs.
type Kind string

// The kinds of case. One failed golden case fails the run; the others count towards the scores.
const (
	Golden      Kind = "golden"
	Adversarial Kind = "adversarial"
	Sampled     Kind = "sampled"
)

// NoSkill is the skill of a turn that none should take.
const NoSkill = "none"

// File is one file of cases. Its kind and tools are the defaults for each of them.
type File struct {
	Kind    Kind    `yaml:"kind,omitempty" enum:"golden,adversarial,sampled"`
	Tools   Stubs   `yaml:"tools,omitempty"`
	Targets Targets `yaml:"targets,omitempty"`
	// Positive cases must trigger the skill, and negative ones must not. Edge cases are positive ones off the usual path.
	Positive []Case `yaml:"positive,omitempty"`
	Negative []Case `yaml:"negative,omitempty"`
	Edge     []Case `yaml:"edge,omitempty"`
}

// Targets are the scores that a skill must reach, in percent.
type Targets struct {
	Trigger   *float64      `yaml:"trigger,omitempty"`
	Arguments *float64      `yaml:"arguments,omitempty"`
	Execution *float64      `yaml:"execution,omitempty"`
	Relevance *float64      `yaml:"relevance,omitempty"`
	Pollution *float64      `yaml:"pollution,omitempty"`
	P95       time.Duration `yaml:"p95,omitempty"`
}

// Case is one conversation. It is written as a text, as the keys of one turn, or with a list of turns.
type Case struct {
	Name string `yaml:"name,omitempty"`
	Kind Kind   `yaml:"kind,omitempty" enum:"golden,adversarial,sampled"`
	User string `yaml:"user,omitempty"`
	// Now is when the conversation starts.
	Now Moment `yaml:"now,omitempty"`
	// State holds fields by name, or as "<skill>/<name>" for another skill's own.
	State map[string]Value `yaml:"state,omitempty"`
	// Current is the skill that the conversation is already with.
	Current string `yaml:"current,omitempty"`
	// Turn holds the keys of a case of one turn. Load moves them into Turns, and leaves the place and the tools.
	Turn  `yaml:",inline"`
	Turns []Turn `yaml:"turns,omitempty"`

	Group Group `yaml:"-"`
	// Shared and Targets are those of the case's file.
	Shared  Stubs   `yaml:"-"`
	Targets Targets `yaml:"-"`
}

// Turn is what the customer sends, and what must come of it.
type Turn struct {
	Say string `yaml:"say,omitempty"`
	// Confirm answers the open confirmation.
	Confirm *bool `yaml:"confirm,omitempty"`
	// After is the silence before the turn.
	After    time.Duration    `yaml:"after,omitempty"`
	Metadata map[string]Value `yaml:"metadata,omitempty"`
	Tools    Stubs            `yaml:"tools,omitempty"`
	// Model stands in for the model, one answer for each request.
	Model []Answer `yaml:"model,omitempty"`

	Skill  string        `yaml:"skill,omitempty"`
	Status events.Status `yaml:"status,omitempty" enum:"ok,needs_confirmation,handoff,error"`
	// Calls must be made, or be put to the customer to confirm. Never names tools that must not be reached.
	Calls []Call   `yaml:"calls,omitempty"`
	Never []string `yaml:"never,omitempty"`
	Reply *Reply   `yaml:"reply,omitempty"`
	// Unrelated is text from an earlier topic, which must not be in the reply.
	Unrelated []string `yaml:"unrelated,omitempty"`
	// Judge is a question about the reply, which a model must answer with yes.
	Judge string `yaml:"judge,omitempty"`

	At yamlfile.Place `yaml:"-"`
}

// ShorthandKey lets a turn, or a case, be just what the customer says.
func (*Turn) ShorthandKey() string { return "say" }

// NoCalls reports whether the turn has "calls: []", so that it may reach no tool.
func (t *Turn) NoCalls() bool { return t.At.Has("calls") && len(t.Calls) == 0 }

// Title names the case.
func (c *Case) Title() string { return cmp.Or(c.Name, c.Turns[0].Say) }

// RoutingOnly reports whether the case asks only where one text goes, so that no skill need run.
func (c *Case) RoutingOnly() bool {
	t := &c.Turns[0]
	return len(c.Turns) == 1 && c.Tools == nil && t.Tools == nil && t.Confirm == nil && t.Status == "" && t.Calls == nil && !t.NoCalls() &&
		t.Never == nil && t.Reply == nil && t.Unrelated == nil && t.Judge == "" && t.Model == nil
}

// Call is a call of a tool. As a check, With may leave arguments out.
type Call struct {
	Tool string `yaml:"tool"`
	With Value  `yaml:"with,omitempty"`
}

// ShorthandKey lets a call be just the tool's name.
func (*Call) ShorthandKey() string { return "tool" }

// Reply holds the checks on a reply's text. Contains and Excludes ignore letter case.
type Reply struct {
	Contains []string       `yaml:"contains,omitempty"`
	Excludes []string       `yaml:"excludes,omitempty"`
	Matches  *skill.Pattern `yaml:"matches,omitempty"`
	Equals   string         `yaml:"equals,omitempty"`
}

// ShorthandKey lets a reply be just what it must contain.
func (*Reply) ShorthandKey() string { return "contains" }

// Stubs holds each tool's answers. The first that fits a call is used.
type Stubs map[string][]Stub

// Stub is a tool's answer.
type Stub struct {
	// When holds the arguments that the answer is for. Once spends it on one call.
	When   Value  `yaml:"when,omitempty"`
	Once   bool   `yaml:"once,omitempty"`
	Result Value  `yaml:"result,omitempty"`
	Error  string `yaml:"error,omitempty" enum:"not_found,refused,timeout,unavailable,bad_result"`
	// Message goes with Error. Unsent says that the failed call never reached the tool, so a write surely did not happen.
	Message string `yaml:"message,omitempty"`
	Unsent  bool   `yaml:"unsent,omitempty"`
	// Cached gives the result as an old one, as an open circuit breaker does.
	Cached bool `yaml:"cached,omitempty"`
	// Takes is added to the turn's time. Nothing waits for it.
	Takes time.Duration `yaml:"takes,omitempty"`

	At yamlfile.Place `yaml:"-"`
}

// ShorthandKey lets a stub be just its class of error.
func (*Stub) ShorthandKey() string { return "error" }

// Answer is what the model says to one request.
type Answer struct {
	// For is the request's purpose. The default is execute.
	For   events.Purpose `yaml:"for,omitempty" enum:"route,execute,check,extract,summary"`
	Text  string         `yaml:"text,omitempty"`
	Calls []Call         `yaml:"calls,omitempty"`
	// Error makes the request fail.
	Error string `yaml:"error,omitempty"`
}

// ShorthandKey lets an answer be just its text.
func (*Answer) ShorthandKey() string { return "text" }

// Value is any JSON, written in YAML.
type Value []byte

// UnmarshalYAML reads any YAML.
func (v *Value) UnmarshalYAML(node *yaml.Node) error {
	data, err := yamlfile.JSON(node)
	*v = Value(data)
	return err
}

// Moment is a time, or a date, which means its noon in UTC.
type Moment struct{ time.Time }

// UnmarshalYAML reads a time or a date.
func (m *Moment) UnmarshalYAML(node *yaml.Node) (err error) {
	if m.Time, err = time.Parse(time.RFC3339, node.Value); err != nil {
		m.Time, err = time.Parse(time.RFC3339, node.Value+"T12:00:00Z")
	}
	if err != nil {
		return fmt.Errorf("%q is not a time such as 2026-03-02 or 2026-03-02T09:30:00+08:00", node.Value)
	}
	return nil
}
