// Package assemble builds a skill's prompt in layers, each within its budget.
//
// What is stable comes first, so that providers can cache it: tools, instructions, then earlier turns. What changes
// every turn is one <context> message, just before the user's.
package assemble

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/internal/tokens"
	"skillbus/pkg/events"
)

// Run is the assembler's stage: it gives the envelope its prompt, unless the turn needs none.
func Run(ctx context.Context, services task.Services, agent *skill.Agent, env *events.Envelope) error {
	if env.Settled() {
		return nil
	}
	s := agent.Skill(env.Route.Skill)
	if s == nil || s.AnswersItself() {
		return nil
	}
	t := task.New(services, agent, env)
	fetched, err := t.Enter(ctx, s)
	if err != nil {
		return err
	}
	kit, err := KitFor(ctx, t, s, false)
	if err == nil {
		env.Prompt = Build(t, kit, Options{Prefetched: fetched})
	}
	return err
}

// Options is what differs between the prompts of one turn.
type Options struct {
	// Prefetched is what Task.Enter returned for the skill.
	Prefetched []events.Call
	// Note tells the skill what the turn has done so far, or what its caller wants.
	Note string
	// Tried names skills that the model may not switch to.
	Tried []string
	// Shrink halves the room for facts and history this many times, after a context overflow.
	Shrink int
}

// framingTokens is what the context's tags, its acknowledgement and three messages take.
const framingTokens = 10 + 3*tokens.PerMessage

// builder gathers the context message, and the account of it.
type builder struct {
	*task.Task
	kit     *Kit
	prompt  *events.Prompt
	context strings.Builder
}

// Build makes a prompt. The instructions, the tools and the user's message are never cut.
func Build(t *task.Task, kit *Kit, options Options) *events.Prompt {
	budgets, text := kit.Skill.Budgets, session.Said(&t.Env.Turn)
	b := &builder{Task: t, kit: kit, prompt: &events.Prompt{Prefix: kit.Prefix}}
	b.layer("instructions", kit.InstructionTokens, budgets.Instructions)
	b.layer("tools", kit.ToolTokens, budgets.Tools)

	situation := b.situation(options)
	turnTokens := tokens.Count(text) + tokens.Count(situation) + framingTokens
	b.context.WriteString(situation)
	stateTokens := b.addState(budgets.State)

	room := max(0, budgets.Context-budgets.Answer-kit.InstructionTokens-kit.ToolTokens-turnTokens-stateTokens)
	historyBudget := min(budgets.History, room) >> options.Shrink
	b.addFacts(options, text, min(budgets.Facts, room-historyBudget)>>options.Shrink)
	b.addHistory(text, historyBudget)
	b.layer("turn", turnTokens, 0)

	b.prompt.Messages = append(b.prompt.Messages,
		events.Message{Role: events.RoleUser, Content: "<context>\n" + defuse(b.context.String()) + "</context>"},
		events.Message{Role: events.RoleAssistant, Content: acknowledgement},
		events.Message{Role: events.RoleUser, Content: text})
	return b.prompt
}

// Context returns the <context> message among a prompt's messages.
func Context(messages []events.Message) string { return messages[len(messages)-3].Content }

// acknowledgement parts the context from the user's message: the chat templates of Gemma and Mistral refuse two user
// messages in a row, and others a second system message.
const acknowledgement = "(Noted.)"

// contextTag finds data that would pass for the end of the context.
var contextTag = regexp.MustCompile(`<(\s*/?\s*(?i:context))`)

func defuse(data string) string {
	if !strings.Contains(data, "<") {
		return data // a replacement copies it twice, even with no match
	}
	return contextTag.ReplaceAllString(data, "‹$1")
}

func (b *builder) layer(name string, size, budget int) {
	b.prompt.Layers = append(b.prompt.Layers, events.Layer{Name: name, Tokens: size, Budget: budget})
}

func (b *builder) omit(layer, what, reason string) {
	b.prompt.Omitted = append(b.prompt.Omitted, events.Omission{Layer: layer, What: what, Reason: reason})
}

// situation says where the turn stands.
func (b *builder) situation(options Options) string {
	var lines strings.Builder
	line := func(label, text string) {
		if text != "" {
			lines.WriteString(label + text + "\n")
		}
	}
	line("Today: ", b.Today().Format("Mon 2006-01-02"))
	if b.Env.Turn.Meta("locale") != "" {
		line("Customer's language: ", b.Env.Language)
	}
	line("Intent: ", b.Env.Route.Intent)
	line("Keep in mind: ", b.Env.Route.Keep)
	line("", options.Note)
	if b.kit.Builtins[skill.ToolSwitch] != nil {
		line("Other skills: ", b.alternatives(options.Tried))
	}
	return lines.String()
}

// alternatives names the skills to switch to, and describes the likeliest.
func (b *builder) alternatives(tried []string) string {
	const longest = 20 // tokens
	var parts []string
	for i, name := range b.Env.Route.Alternatives {
		switch other := b.Agent.Skill(name); {
		case other == nil || other == b.kit.Skill || slices.Contains(tried, name):
		case i < b.Env.Route.Likely:
			parts = append(parts, fmt.Sprintf("%s (%s)", name, Blurb(other, longest)))
		default:
			parts = append(parts, name)
		}
	}
	return strings.Join(parts, ", ")
}

// Blurb returns the start of a skill's description.
func Blurb(s *skill.Skill, limit int) string {
	type blurbKey struct {
		skill *skill.Skill
		limit int
	}
	blurb, _ := skill.Derive(s.Agent, blurbKey{s, limit}, func() (string, error) {
		return tokens.Clip(strings.Join(strings.Fields(s.Description), " "), limit).Text, nil
	})
	return blurb
}

// addState shows the skill's fields. Over the budget, the oldest values go.
func (b *builder) addState(budget int) (used int) {
	var fields map[string]events.Field
	b.State(func(state *session.State) { fields = state.Visible(b.kit.Skill) })
	names := slices.Sorted(maps.Keys(fields))
	slices.SortStableFunc(names, func(x, y string) int { return fields[y].At.Compare(fields[x].At) })
	heading := "State:\n"
	for _, name := range names {
		line := tokens.Counted(heading + name + ": " + string(fields[name].Value) + "\n")
		if used+line.Tokens > budget {
			b.omit("state", name, "over budget; loadable")
			continue
		}
		b.context.WriteString(line.Text)
		used, heading = used+line.Tokens, ""
	}
	b.layer("state", used, budget)
	return used
}

func (b *builder) addHistory(text string, budget int) {
	const heading, headingTokens = "Earlier:\n", 2
	var history session.History
	b.State(func(state *session.State) { history = state.History(b.kit.Skill, text, max(0, budget-headingTokens)) })
	for _, exchange := range history.Exchanges {
		b.prompt.Messages = append(b.prompt.Messages,
			events.Message{Role: events.RoleUser, Content: exchange.User},
			events.Message{Role: events.RoleAssistant, Content: exchange.Reply})
	}
	if history.Notes != "" {
		b.context.WriteString(heading + history.Notes)
		history.Tokens += headingTokens
	}
	b.prompt.Omitted = append(b.prompt.Omitted, history.Omitted...)
	b.layer("history", history.Tokens, budget)
}
