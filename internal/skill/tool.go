package skill

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"skillbus/internal/template"
	"skillbus/internal/yamlfile"
	"skillbus/pkg/events"
)

// The tools that the runtime itself offers to the model.
const (
	ToolSwitch    = "switch_skill"
	ToolRecall    = "recall"
	ToolReference = "read_reference"
	ToolHandOff   = "hand_off"
)

var (
	toolName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	// EnvReference matches ${NAME}.
	EnvReference = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)
	// URLPart matches ${NAME}, or {argument}.
	URLPart = regexp.MustCompile(`\$?\{[^{}/]+\}`)
	// An argument may stand only after the slash that ends the host.
	urlShape = regexp.MustCompile(`^(?i:https?://|\$\{\w+\})(\$\{\w+\}|[^{}/?])*([/?].*)?$`)
)

// Tool is something that a skill can call: by HTTP, as a command, or on an MCP server.
type Tool struct {
	Name string `yaml:"name"`
	// What the tool does, and when to use it.
	Description string `yaml:"description"`
	// A JSON Schema for the arguments. An MCP tool without one gets its server's.
	Parameters *Schema `yaml:"parameters"`
	HTTP       *HTTP   `yaml:"http"`
	// A program and its arguments, run in the skill's folder with no shell. It reads JSON and writes JSON.
	Command []string `yaml:"command"`
	MCP     *MCP     `yaml:"mcp"`
	// The environment variables that a command or a stdio server gets. Each must be listed in agent.yaml.
	Env []string `yaml:"env"`
	// A read or idempotent call may be repeated; a write never is. The default is write, or read for a GET.
	Effect events.Effect `yaml:"effect" enum:"read,idempotent,write"`
	// The customer must agree to the exact call first.
	Confirm bool `yaml:"confirm"`
	// The question that asks them. It can read args.
	Question *template.Text `yaml:"question"`
	// How long one attempt may take: 10s.
	Timeout time.Duration `yaml:"timeout"`
	// The data source, whose tools share a circuit breaker. The default is the host or program.
	Source string `yaml:"source"`
	// Arguments that the runtime sets and the model never sees, such as "{{ user }}".
	Bind map[string]template.Value `yaml:"bind"`
	// Arguments whose values must have come from the customer or from a tool's result.
	Grounded []string `yaml:"grounded"`
	// What must be so before the tool is called.
	Preconditions []*Precondition `yaml:"preconditions"`
	// The fields of the result that the model is shown, such as items.name. The default is all.
	Keep []string `yaml:"keep"`
	// A successful call passes the conversation to a person.
	Handoff bool `yaml:"handoff"`
	// The capabilities that a shared tool offers to skills.
	Provides []string `yaml:"provides"`

	At yamlfile.Place `json:"-" yaml:"-"`
	// Dir is the folder that a command runs in, within the agent's.
	Dir string `yaml:"-"`
}

// ShorthandKey lets a skill list a shared tool by its name.
func (*Tool) ShorthandKey() string { return "name" }

// HTTP calls a URL, with the arguments as the JSON body, or in the query for a GET.
type HTTP struct {
	// The default is POST.
	Method string `yaml:"method" enum:"GET,POST,PUT,PATCH,DELETE"`
	// ${NAME} is an environment variable, and {name} in the path or query is an argument.
	URL string `yaml:"url"`
	// Values may hold ${NAME}.
	Headers map[string]string `yaml:"headers"`
}

// MCP calls a tool of a Model Context Protocol server.
type MCP struct {
	// A streamable HTTP endpoint. It may hold ${NAME}.
	URL string `yaml:"url"`
	// Values may hold ${NAME}.
	Headers map[string]string `yaml:"headers"`
	// A stdio server's program and arguments.
	Command []string `yaml:"command"`
	// The tool's name on the server, if it is not the same.
	Tool string `yaml:"tool"`
}

// Precondition blocks a call.
type Precondition struct {
	// A tool that must have succeeded earlier in the session.
	After string `yaml:"after"`
	// Arguments that must be equal in the two calls.
	Same []string `yaml:"same"`
	// With after, a condition on that call's args and result. Without, one on state and this call's args.
	If *template.Expr `yaml:"if"`
	// What the model is told when the call is blocked.
	Message string `yaml:"message"`

	At yamlfile.Place `json:"-" yaml:"-"`
	// ID names the precondition by its content, so that a proof outlives a release that leaves it alone.
	ID string `yaml:"-"`
}

// ShorthandKey lets a precondition be just the earlier tool's name.
func (*Precondition) ShorthandKey() string { return "after" }

// isReference reports whether the tool is only the name of a shared one.
func (t *Tool) isReference() bool {
	return fingerprint(t) == fingerprint(&Tool{Name: t.Name})
}

// check gives the tool its defaults, and reports what is wrong with it alone.
func (t *Tool) check(agent *Agent, dir string, problems *yamlfile.Problems) {
	if !toolName.MatchString(t.Name) {
		problems.Errorf(t.At, "a tool needs a name of 1 to 64 letters, digits, _ and -, not %q", t.Name)
	}
	if slices.Contains([]string{ToolSwitch, ToolRecall, ToolReference, ToolHandOff}, t.Name) {
		problems.Errorf(t.At, "%s is the name of a built-in tool; choose another", t.Name)
	}
	if count(t.HTTP != nil, t.Command != nil, t.MCP != nil) != 1 {
		problems.Errorf(t.At, "tool %s needs exactly one of http, command and mcp", t.Name)
	}
	if t.Parameters == nil && t.MCP == nil {
		t.Parameters = NoParameters
	}
	if t.Question != nil && !t.Confirm {
		problems.Errorf(t.At.Key("question"), "tool %s has a question, which is asked only with confirm: true", t.Name)
	}
	expanding := t.checkTransport(dir, problems)
	t.Effect, t.Timeout = cmp.Or(t.Effect, events.EffectWrite), cmp.Or(t.Timeout, 10*time.Second)

	names := slices.Clone(t.Env)
	for _, match := range EnvReference.FindAllStringSubmatch(strings.Join(expanding, " "), -1) {
		names = append(names, match[1])
	}
	for _, name := range names {
		if !slices.Contains(agent.Env, name) {
			problems.Errorf(t.At, "tool %s reads ${%s}, which agent.yaml does not list under env", t.Name, name)
		}
	}
	t.checkArguments("grounded", t.Grounded, problems)
	for _, p := range t.Preconditions {
		if p.After == "" && (p.If == nil || p.Same != nil) {
			problems.Errorf(p.At, `a precondition needs "after", or an "if" alone`)
		}
		t.checkArguments("preconditions", p.Same, problems)
		p.ID = fingerprint(Precondition{After: p.After, Same: p.Same, If: p.If})
	}
}

// checkTransport returns the texts in which ${NAME} expands.
func (t *Tool) checkTransport(dir string, problems *yamlfile.Problems) (expanding []string) {
	var url, key string
	var headers map[string]string
	switch {
	case t.HTTP != nil:
		url, headers, key = t.HTTP.URL, t.HTTP.Headers, "http"
		if t.HTTP.Method = cmp.Or(t.HTTP.Method, http.MethodPost); t.HTTP.Method == http.MethodGet {
			t.Effect = cmp.Or(t.Effect, events.EffectRead)
		}
		for _, part := range URLPart.FindAllString(url, -1) {
			if part[0] != '$' {
				t.checkArguments("http", []string{strings.Trim(part, "{}")}, problems)
			}
		}
	case t.MCP != nil && (t.MCP.URL == "") == (t.MCP.Command == nil):
		problems.Errorf(t.At.Key("mcp"), "tool %s needs either mcp.url or mcp.command", t.Name)
		return nil
	case t.MCP != nil && t.MCP.URL != "":
		url, headers, key = t.MCP.URL, t.MCP.Headers, "mcp"
	default:
		t.Dir = dir
		return nil
	}
	if !urlShape.MatchString(url) {
		problems.Errorf(t.At.Key(key), "tool %s: the url %q must start with http://, https:// or ${NAME}, and have no {argument} in its host", t.Name, url)
	}
	for _, value := range headers {
		expanding = append(expanding, value)
	}
	return append(expanding, url)
}

// checkArguments reports names that the tool does not take, since a misspelt one would guard nothing.
func (t *Tool) checkArguments(key string, names []string, problems *yamlfile.Problems) {
	for _, name := range names {
		if _, bound := t.Bind[name]; !bound && t.Parameters != nil && t.Parameters.Property(name) == nil {
			problems.Errorf(t.At.Key(key), "%s: tool %s has no parameter %q", key, t.Name, name)
		}
	}
}

func fingerprint(value any) string {
	encoded, _ := json.Marshal(value) // the types that are given here always encode
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
