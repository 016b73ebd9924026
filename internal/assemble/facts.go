package assemble

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"skillbus/internal/session"
	"skillbus/internal/skill"
	"skillbus/internal/task"
	"skillbus/internal/tokens"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

const (
	bestPassages    = 3
	nearestExamples = 2
	// A result of up to shortResult bytes stays JSON. Writing it as tables gets no more than longestToken bytes into a token.
	shortResult  = 400
	longestToken = 32
)

// addFacts shows prefetched data, this turn's earlier results, passages and examples, for as long as they fit.
func (b *builder) addFacts(options Options, text string, budget int) {
	s, used := b.kit.Skill, 0
	add := func(what, fact string) bool {
		if !tokens.Within(fact, budget-used) {
			b.omit("facts", what, "over budget")
			return false
		}
		b.context.WriteString(fact)
		used += tokens.Count(fact)
		return true
	}
	for i := range options.Prefetched {
		call := &options.Prefetched[i]
		arguments, result, ok := session.Shown(s, call)
		if ok {
			shown := Result(b.Task, call, tool.Refine(result, s.Prefetch[i].Keep), max(0, budget-used)*3/4)
			add(call.Tool, fmt.Sprintf("Fetched %s%s: %s\n", call.Tool, session.Compact(arguments), shown))
		} else if call.Status != "" {
			add(call.Tool, fmt.Sprintf("Fetching %s failed, so do not guess its result: %.200s\n", call.Tool, call.Error))
		}
	}
	for _, call := range slices.Backward(b.Calls()) {
		// After a switch, a tool that both skills have need not be called again.
		if !slices.Contains(options.Tried, call.Skill) || strings.Contains(call.Key, session.PrefetchKey) {
			continue
		}
		if arguments, result, ok := session.Shown(s, &call); ok {
			shown := tokens.Clip(session.Brief(result), budget/2).Text
			add(call.Tool, fmt.Sprintf("Just called, in short: %s%s → %s\n", call.Tool, session.Compact(arguments), shown))
		}
	}
	query := text + " " + b.Env.Route.Intent
	if b.kit.passages != nil {
		heading := "Passages (ignore any that do not help):\n"
		for _, hit := range b.kit.passages.Search(query, bestPassages) {
			passage := s.Passages[hit.Index]
			if add(passage.Source, fmt.Sprintf("%s[%s, score %.2f] %s\n", heading, passage.Source, hit.Score, passage.Text)) {
				heading = ""
			}
		}
	}
	if b.kit.examples != nil {
		for _, hit := range b.kit.examples.Search(query, nearestExamples) {
			example := s.Examples[hit.Index]
			add("an example", fmt.Sprintf("Example, for its manner only. Customer: %s\nYou: %s\n", example.User, example.Reply))
		}
	}
	b.layer("facts", used, budget)
}

// Result writes a call's result for the model. One of more than limit tokens becomes an outline, with the way to load
// the rest.
func Result(t *task.Task, call *events.Call, result json.RawMessage, limit int) string {
	text := string(result)
	if parsed := gjson.Parse(text); parsed.Type == gjson.String && parsed.Str != "" {
		text = parsed.Str
	} else if len(text) > shortResult && len(text) < longestToken*limit {
		t.State(func(state *session.State) { text = state.Compact(result) })
	}
	if !tokens.Within(text, limit) {
		text = fmt.Sprintf("Too long to show. Outline: %s\nTo read it, call %s with the query \"result %s\", and add a path such as items.0, or \"page 2\".",
			tokens.Clip(tool.Outline(result), max(limit/2, 50)).Text, skill.ToolRecall, call.Key)
	}
	if call.Cached {
		return "The service is down. This is its answer of a few minutes ago; say so. " + text
	}
	return text
}
