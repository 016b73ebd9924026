package execute

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"skillbus/internal/classify"
	"skillbus/internal/session"
	"skillbus/internal/tool"
	"skillbus/pkg/events"
)

var (
	resultQuery = regexp.MustCompile(`^result (t\d+\.\S+?),?(?: ([^\s@]+))??(?: page (\d+))?$`)
	turnQuery   = regexp.MustCompile(`^(?i:turn) (\d+)(?:,? page (\d+))?$`)
)

// recall loads what the prompt had no room for: one result, one turn, or whatever best matches some words.
func (c *conversation) recall(ctx context.Context, query string) (string, error) {
	query = strings.TrimSpace(query)
	if parts := resultQuery.FindStringSubmatch(query); parts != nil {
		return c.loadResult(ctx, parts[1], parts[2], pageNumber(parts[3]))
	}
	if parts := turnQuery.FindStringSubmatch(query); parts != nil {
		return c.loadTurn(ctx, parts[1], pageNumber(parts[2]))
	}
	const pieceBytes = 1000
	var pieces []string
	for name, value := range c.Scope(c.kit.Skill).State {
		for _, piece := range split(showJSON(value), pieceBytes) {
			pieces = append(pieces, "[state] "+name+": "+piece)
		}
	}
	slices.Sort(pieces)
	for env, err := range c.turns(ctx) {
		if err != nil {
			return "", err
		}
		for head, text := range c.texts(env) {
			for _, piece := range split(text, pieceBytes) {
				pieces = append(pieces, fmt.Sprintf("[turn %d] %.200s%s", env.Session.Turns, head, piece))
			}
		}
	}
	return cmp.Or(strings.Join(search(pieces, query), "\n"), `Nothing matches. Try other words, or "turn N".`), nil
}

func pageNumber(text string) int {
	page, _ := strconv.Atoi(cmp.Or(text, "1")) // a number out of range is no page
	return page
}

// search returns the pieces that best match a query. If any has one of the query's identifiers, even within a longer
// one, only those are searched: a near miss would be another order.
func search(pieces []string, query string) (found []string) {
	const hits = 4
	ids := session.Identifiers(query)
	exact := slices.DeleteFunc(slices.Clone(pieces), func(piece string) bool {
		piece = strings.ToLower(tool.Narrow(piece))
		return !slices.ContainsFunc(ids, func(id string) bool { return strings.Contains(piece, strings.ToLower(strings.TrimPrefix(id, "#"))) })
	})
	if len(exact) > 0 {
		pieces = exact
	}
	for _, hit := range classify.NewIndex(pieces).Search(query, hits) {
		found = append(found, pieces[hit.Index])
	}
	for _, piece := range exact {
		if len(found) < hits && !slices.Contains(found, piece) {
			found = append(found, piece)
		}
	}
	return found
}

func (c *conversation) loadTurn(ctx context.Context, number string, page int) (string, error) {
	for env, err := range c.turns(ctx) {
		if err != nil {
			return "", err
		}
		if number == strconv.Itoa(env.Session.Turns) {
			var whole strings.Builder
			for head, text := range c.texts(env) {
				whole.WriteString(head + text + "\n")
			}
			return c.page(cmp.Or(whole.String(), "That is this turn."), page)
		}
	}
	return "", refusef("turn %s is not stored; this is turn %d", number, c.Env.Session.Turns+1)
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

// texts yields what this skill may see of a turn, each text after a head that says what it is.
func (c *conversation) texts(env *events.Envelope) iter.Seq2[string, string] {
	return func(yield func(head, text string) bool) {
		if env.Reply != nil && !yield("", "customer: "+session.Said(&env.Turn)+"\nyou: "+env.Reply.Text) {
			return
		}
		for i := range env.Calls {
			arguments, result, ok := session.Shown(c.kit.Skill, &env.Calls[i])
			if ok && !yield(env.Calls[i].Tool, session.Compact(arguments)+" → "+session.Compact(result)) {
				return
			}
		}
	}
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
