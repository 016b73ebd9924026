package replay

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"skillbus/internal/model"
	"skillbus/internal/template"
	"skillbus/pkg/events"
)

// request is what a model was sent.
type request struct {
	key      string
	purpose  events.Purpose
	prefix   *events.Prefix
	messages []events.Message
	usage    events.Usage
}

// requests lists a turn's requests by key. A prompt that no model was there to read counts as one.
func requests(env *events.Envelope) (all []request) {
	for i := range env.ModelCalls {
		call := &env.ModelCalls[i]
		all = append(all, request{keyOf(call), call.Purpose, call.Prefix, env.Sent(call), call.Usage})
	}
	if all == nil && env.Prompt != nil {
		all = append(all, request{key: events.AfterPrompt, purpose: events.PurposeExecute, prefix: env.Prompt.Prefix, messages: env.Prompt.Messages})
	}
	slices.SortStableFunc(all, func(a, b request) int { return strings.Compare(a.key, b.key) })
	return all
}

// prompts reports the first request of each purpose that differs, and what all of them would cost.
func (c *comparison) prompts() {
	before, reported := requests(c.before.Envelope), map[events.Purpose]bool{}
	report := func(purpose events.Purpose, what, was, is string) {
		if !reported[purpose] {
			c.add(KindPrompt, fmt.Sprintf("%s (%s)", what, purpose), was, is)
		}
		reported[purpose] = true
	}
	for _, is := range requests(c.after.Envelope) {
		i := slices.IndexFunc(before, func(was request) bool { return was.key == is.key })
		if i < 0 {
			report(is.purpose, "a new model call", "", "")
			c.moreTokens += is.size()
			continue
		}
		if what, old, changed := before[i].differs(&is); what != "" {
			report(is.purpose, what, old, changed)
			c.moreTokens += is.size() - before[i].size()
		}
		// A live model's own words are in the requests that follow.
		reported[is.purpose] = reported[is.purpose] || c.live
		before = slices.Delete(before, i, i+1)
	}
	for _, was := range before {
		if !c.after.lacking {
			report(was.purpose, "a model call is gone", "", "")
			c.moreTokens -= was.usage.PromptTokens + was.usage.CompletionTokens
		}
	}
	if was, is := c.before.agent, c.after.agent; was != nil && was != is && len(c.after.ModelCalls) > 0 && !reflect.DeepEqual(was.Models, is.Models) {
		c.add(KindPrompt, "other models or options", template.Show(was.Models), template.Show(is.Models))
	}
	c.tokens()
}

// tokens reports the cost. With recorded answers it is the recorded usage, and the count of what has changed.
func (c *comparison) tokens() {
	was := tokensOf(c.before.Envelope)
	if c.live {
		c.moreTokens = tokensOf(c.after.Envelope) - was
	} else if len(c.before.ModelCalls)+len(c.after.ModelCalls) == 0 {
		c.moreTokens = 0
	}
	if what := "more"; c.moreTokens != 0 {
		if c.moreTokens < 0 {
			what = "fewer"
		}
		c.add(KindTokens, what, fmt.Sprint(was), fmt.Sprint(was+c.moreTokens))
	}
}

func tokensOf(env *events.Envelope) int {
	usage := env.Usage()
	return usage.PromptTokens + usage.CompletionTokens
}

// differs names the first part in which two requests differ, with its two texts.
func (r *request) differs(other *request) (what, own, others string) {
	switch {
	case r.prefix.ID == other.prefix.ID:
	case r.prefix.Instructions != other.prefix.Instructions:
		return "other instructions", r.prefix.Instructions, other.prefix.Instructions
	default:
		return "other tools", string(r.prefix.Tools), string(other.prefix.Tools)
	}
	// A response is the recording's own, so its calls need no look.
	if slices.EqualFunc(r.messages, other.messages, func(a, b events.Message) bool { return a.Role == b.Role && a.Content == b.Content }) {
		return "", "", ""
	}
	return "other messages", r.transcript(), other.transcript()
}

func (r *request) transcript() string {
	var text strings.Builder
	for _, message := range r.messages {
		text.WriteString(message.Role + ": " + cmp.Or(message.Content, "(calls)") + "\n")
	}
	return text.String()
}

func (r *request) size() int { return model.PromptTokens(r.prefix, r.messages) }
