package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"skillbus/internal/assemble"
	"skillbus/internal/model"
	"skillbus/internal/skill"
	"skillbus/internal/tokens"
	"skillbus/pkg/events"
)

// maxShrinks is how often a prompt is made smaller before an overflow fails the turn.
const maxShrinks = 3

// conversation is one skill's exchange with its model within a turn: one decision at a time, each on real results.
type conversation struct {
	*turn
	kit     *assemble.Kit
	options assemble.Options
	key     string
	// called says that the answer goes to another skill, and not to the customer.
	called bool

	// prompt ends with the user's message, and work is what has followed it.
	prompt, work []events.Message
	// after is the journal's name for the messages up to work[recorded:]. It is empty if the journal has none of them.
	after    string
	recorded int
	asked    int

	guards
	corrections
}

func (t *turn) newConversation(ctx context.Context, s *skill.Skill, key string, called bool, options assemble.Options) (*conversation, error) {
	kit, err := assemble.KitFor(ctx, t.Task, s, called)
	if err != nil {
		return nil, err
	}
	c := &conversation{turn: t, kit: kit, options: options, key: key, called: called}
	for i := range options.Prefetched {
		if call := &options.Prefetched[i]; call.Status == events.CallFailed && failureOf(call).fault() {
			c.outage = failureOf(call)
		}
	}
	return c, nil
}

// start takes the assembler's prompt, or builds one.
func (c *conversation) start(prompt *events.Prompt) {
	if c.after = events.AfterPrompt; prompt == nil {
		c.after, prompt = "", assemble.Build(c.Task, c.kit, c.options)
	}
	c.prompt, c.recorded = prompt.Messages, 0
}

// run returns the model's answer.
func (c *conversation) run(ctx context.Context) (string, error) {
	if p := c.Approved; p != nil && !c.called && len(c.tried) == 0 {
		// The response that asked for the call carries on where it stopped; the model is not asked for it again.
		stored, _ := c.RecordedAnswer(p.Root)
		if stored.Response.ToolCalls == nil {
			return "", events.Errorf(events.CodeNoConfirmation, "the skill has changed since it asked for this confirmation")
		}
		c.work = append(c.work, stored.Response)
		if err := c.act(ctx, p.Root, stored.Response.ToolCalls); err != nil {
			return "", err
		}
	}
	for {
		answer, err := c.ask(ctx)
		if err != nil {
			return "", err
		}
		if calls := answer.Response.ToolCalls; len(calls) > 0 {
			if err := c.act(ctx, answer.Key, calls); err != nil {
				return "", err
			}
			continue
		}
		if c.outage != nil {
			// Whatever the model says now, it says without the result that it wanted.
			if c.called {
				return "", c.outage
			}
			return "", c.giveUp(c.outage)
		}
		text, correction, err := c.review(ctx, &answer)
		if correction == "" {
			return text, err
		}
		if answer.Response.Content == "" {
			// Providers refuse an empty assistant message, and some refuse two user messages in a row.
			c.work[len(c.work)-1].Content, c.after = "…", ""
		}
		c.work = append(c.work, events.Message{Role: events.RoleUser, Content: correction})
	}
}

// ask gets the model's next response, from the journal if this turn has had it before.
func (c *conversation) ask(ctx context.Context) (events.ModelCall, error) {
	c.asked++
	key := fmt.Sprintf("%s.m%d", c.key, c.asked)
	call, recorded := c.RecordedAnswer(key)
	if recorded {
		// What it was sent may have been shrunk, or built in another turn, so the next call is recorded whole.
		c.work, c.after = append(c.work, call.Response), ""
		return call, nil
	}
	if !c.models.Available() {
		return call, errNoModel(c.kit.Skill)
	}
	for {
		call, err := c.send(ctx, key)
		switch {
		case err == nil:
			c.work = append(c.work, call.Response)
			c.after, c.recorded = key, len(c.work)
			return call, nil
		case ctx.Err() != nil:
			return call, ctx.Err()
		case errors.As(err, new(*events.Error)): // a cap
			return call, err
		case !errors.Is(err, model.ErrOverflow) || c.options.Shrink == maxShrinks:
			return call, events.Errorf(events.CodeModelFailed, "%v", err)
		}
		c.shrink()
	}
}

func (c *conversation) send(ctx context.Context, key string) (events.ModelCall, error) {
	s := c.kit.Skill
	request := &model.Request{Agent: c.Agent, Limits: s.Limits, Purpose: events.PurposeExecute, Prefix: c.kit.Prefix, Messages: slices.Concat(c.prompt, c.work)}
	// Text is shown early only if nothing can veto it.
	if c.stream != nil && !c.called && c.outage == nil && s.Output == nil && s.Checks == nil && c.answered == nil {
		request.Stream = c.stream
	}
	call, err := c.models.Call(ctx, key, request)
	if call.Skill = s.Name; c.after != "" {
		call.After, call.Messages = c.after, slices.Clone(c.work[c.recorded:])
	}
	c.RecordAnswers(call)
	return call, err
}

// shrink halves the room for facts, history and this turn's results. The last time, it leaves the first two no room.
func (c *conversation) shrink() {
	c.Took(events.FallbackShrunk)
	c.options.Shrink++
	options := c.options
	if options.Shrink == maxShrinks {
		options.Shrink = 30
	}
	c.prompt, c.after = assemble.Build(c.Task, c.kit, options).Messages, ""
	for i := range c.work {
		if message := &c.work[i]; message.Role == events.RoleTool {
			message.Content = tokens.Clip(message.Content, c.resultBudget()).Text
		}
	}
}

func (c *conversation) resultBudget() int { return c.kit.Skill.Budgets.Result >> c.options.Shrink }
