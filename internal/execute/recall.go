package execute

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"skillbus/internal/classify"
	"skillbus/internal/session"
	"skillbus/pkg/events"
)

var (
	resultQuery = regexp.MustCompile(`^result (t\d+\.\S+?),?(?: ([^\s@]+))??(?: page (\d+))?$`)
	turnQuery   = regexp.MustCompile(`^turn (\d+)$`)
)

// recall loads what the prompt had no room for: one result, one turn, or whatever best matches some words.
func (c *conversation) recall(ctx context.Context, query string) (string, error) {
	if parts := resultQuery.FindStringSubmatch(query); parts != nil {
		page, _ := strconv.Atoi(cmp.Or(parts[3], "1")) // a number out of range is no page
		return c.loadResult(ctx, parts[1], parts[2], page)
	}
	const hits, pieceBytes = 4, 1000
	var labels, pieces []string
	add := func(label, text string) {
		for _, piece := range split(text, pieceBytes) {
			labels, pieces = append(labels, label), append(pieces, piece)
		}
	}
	for name, value := range c.Scope(c.kit.Skill).State {
		add("state", name+": "+showJSON(value))
	}
	wanted := turnQuery.FindStringSubmatch(query)
	for env, err := range c.turns(ctx) {
		if err != nil {
			return "", err
		}
		said := c.texts(env)
		if wanted != nil && wanted[1] == strconv.Itoa(env.Session.Turns) && env.Reply != nil {
			return c.page(strings.Join(said, "\n"), 1)
		}
		for _, text := range said {
			add(fmt.Sprintf("turn %d", env.Session.Turns), text)
		}
	}
	var found strings.Builder
	for _, hit := range classify.NewIndex(pieces).Search(query, hits) {
		fmt.Fprintf(&found, "[%s] %s\n", labels[hit.Index], pieces[hit.Index])
	}
	return cmp.Or(found.String(), `Nothing matches. Try other words, or "turn N".`), nil
}

// turns yields this turn's calls so far, and then the session's earlier turns.
func (c *conversation) turns(ctx context.Context) iter.Seq2[*events.Envelope, error] {
	return func(yield func(*events.Envelope, error) bool) {
		current := &events.Envelope{Session: &events.Session{Turns: c.Env.Session.Turns + 1}, Journal: events.Journal{Calls: c.Calls()}}
		if yield(current, nil) {
			session.Earlier(ctx, c.Archive, c.Env)(yield)
		}
	}
}

// texts returns what this skill may see of a turn.
func (c *conversation) texts(env *events.Envelope) (texts []string) {
	if env.Reply != nil {
		texts = append(texts, "customer: "+session.Said(&env.Turn)+"\nyou: "+env.Reply.Text)
	}
	for i := range env.Calls {
		if arguments, result, ok := session.Shown(c.kit.Skill, &env.Calls[i]); ok {
			texts = append(texts, env.Calls[i].Tool+session.Compact(arguments)+" → "+session.Compact(result))
		}
	}
	return texts
}

func (c *conversation) loadResult(ctx context.Context, key, path string, page int) (string, error) {
	for env, err := range c.turns(ctx) {
		if err != nil {
			return "", err
		}
		for i := range env.Calls {
			_, result, ok := session.Shown(c.kit.Skill, &env.Calls[i])
			if !ok || env.Calls[i].Key != key {
				continue
			}
			part := gjson.ParseBytes(result)
			if path != "" {
				if part = part.Get(path); !part.Exists() {
					return "", refusef("the result has nothing at %s", path)
				}
			}
			return c.page(part.String(), page)
		}
	}
	return "", refusef("there is no result %s", key)
}
