package session

import (
	"fmt"
	"slices"
	"strings"

	"skillbus/internal/skill"
	"skillbus/internal/tokens"
	"skillbus/pkg/events"
)

const (
	// verbatimTurns is how many of the latest turns come before the details of older results.
	verbatimTurns = 3
	// A memento of up to this many tokens is never cut down to its identifiers.
	shortMemento = 40
)

// History is what a prompt shows of the earlier conversation. Earlier tool calls appear as notes and never as tool
// messages, so no budget can part a call from its result.
type History struct {
	Exchanges []events.Exchange
	// Notes holds the summaries and the remembered values, a line each.
	Notes   string
	Tokens  int
	Omitted []events.Omission
}

// packer fills a budget, in order of what matters most.
type packer struct {
	*State
	left int
	// first is the index in Recent of the earliest exchange that is shown.
	first int
	// visible holds the indexes of the mementos that the skill may see, the most used first.
	visible   []int
	shown     []events.Counted
	summaries []bool
}

// History chooses what to show a skill of the earlier turns, within a budget of tokens. A memento that the customer's
// text mentions counts as just used.
func (s *State) History(to *skill.Skill, text string, budget int) History {
	s.touch(text)
	p := packer{State: s, left: budget, first: len(s.Recent), summaries: make([]bool, len(s.Summaries)), shown: make([]events.Counted, len(s.Mementos))}
	p.visible = slices.DeleteFunc(s.byUse(), func(i int) bool { return s.Mementos[i].Tool != "" && !Has(to, s.Mementos[i].Tool) })

	p.addExchanges(1)
	entities := tokens.Count(entityLine(s.Entities))
	showEntities := p.take(entities, budget/3)
	p.addSummaries(budget / 2) // early, since new identifiers alone can fill any budget
	p.addMementos()
	p.addExchanges(2)
	p.upgrade(1, func(m *events.Memento) events.Counted { return m.Brief })
	p.addSummaries(0)
	p.addExchanges(verbatimTurns)
	p.upgrade(s.Turns, func(m *events.Memento) events.Counted { return m.Brief })
	p.addExchanges(maxRecent)
	p.upgrade(verbatimTurns, func(m *events.Memento) events.Counted { return m.Full })

	h := History{Exchanges: p.Recent[p.first:], Omitted: p.omissions()}
	if h.Notes, h.Tokens = p.notes(); showEntities {
		line := entityLine(slices.DeleteFunc(slices.Clone(s.Entities), func(entity string) bool {
			return strings.Contains(h.Notes, entity) || p.says(entity)
		}))
		h.Notes, h.Tokens = h.Notes+line, h.Tokens+tokens.Count(line)
	}
	for _, exchange := range h.Exchanges {
		h.Tokens += exchange.Tokens
	}
	return h
}

func entityLine(entities []string) string {
	if len(entities) == 0 {
		return ""
	}
	return "names and dates: " + strings.Join(entities, "; ") + "\n"
}

// take spends tokens, unless that would leave less than the reserve.
func (p *packer) take(tokens, reserve int) bool {
	if p.left-tokens < reserve {
		return false
	}
	p.left -= tokens
	return true
}

// addExchanges shows earlier and earlier turns, up to most. Each makes the memento of its values needless, and the
// earliest turn of a summary makes that needless.
func (p *packer) addExchanges(most int) {
	for p.first > 0 && len(p.Recent)-p.first < most {
		exchange, saved := p.Recent[p.first-1], 0
		memento := slices.IndexFunc(p.Mementos, func(m events.Memento) bool { return m.Tool == "" && m.Turn == exchange.Turn && isWhole(&exchange) })
		if memento >= 0 {
			saved += p.shown[memento].Tokens
		}
		summary := slices.IndexFunc(p.Summaries, func(s events.Summary) bool { return s.From == exchange.Turn })
		if summary >= 0 && p.summaries[summary] {
			saved += p.Summaries[summary].Tokens
		}
		if !p.take(exchange.Tokens-saved, 0) {
			return
		}
		if p.first--; memento >= 0 {
			p.shown[memento] = events.Counted{}
		}
		if summary >= 0 {
			p.summaries[summary] = false
		}
	}
}

func isWhole(e *events.Exchange) bool {
	return !strings.HasSuffix(e.User, "…") && !strings.HasSuffix(e.Reply, "…")
}

// hidden returns how many of the first turns are not shown as they were.
func (p *packer) hidden() int {
	if p.first == len(p.Recent) {
		return p.Turns - 1
	}
	return p.Recent[p.first].Turn - 1
}

// says reports whether an exchange that is shown has a value.
func (p *packer) says(value string) bool {
	return slices.ContainsFunc(p.Recent[p.first:], func(e events.Exchange) bool {
		return strings.Contains(e.User, value) || strings.Contains(e.Reply, value)
	})
}

// repeats reports whether a memento holds only what an exchange shows whole.
func (p *packer) repeats(m *events.Memento) bool {
	return m.Tool == "" && slices.ContainsFunc(p.Recent[p.first:], func(e events.Exchange) bool { return e.Turn == m.Turn && isWhole(&e) })
}

// addMementos shows each memento in its shortest form, so that every identifier is there before any detail.
func (p *packer) addMementos() {
	seen, fresh := make(map[string]bool, 4*len(p.visible)), make([]string, 0, 32)
	for _, i := range p.visible {
		m := &p.Mementos[i]
		if p.repeats(m) {
			continue
		}
		short := m.Brief
		fresh = fresh[:0]
		if short.Tokens > shortMemento {
			if !tokens.Within(headOf(m), p.left) {
				continue
			}
			short = bare(m, func(id string) bool {
				known := seen[id] || slices.Contains(fresh, id)
				fresh = append(fresh, id)
				return known
			})
		}
		if p.take(short.Tokens, 0) {
			p.shown[i] = short
			for _, id := range fresh {
				seen[id] = true
			}
		}
	}
}

// upgrade shows a longer form of the mementos that were used within some turns, where there is room.
func (p *packer) upgrade(turns int, form func(*events.Memento) events.Counted) {
	for _, i := range p.visible {
		m := &p.Mementos[i]
		if longer := form(m); longer.Text != "" && p.Turns-m.Used <= turns && !p.repeats(m) && p.take(longer.Tokens-p.shown[i].Tokens, 0) {
			p.shown[i] = longer
		}
	}
}

func (p *packer) addSummaries(reserve int) {
	for i, summary := range slices.Backward(p.Summaries) {
		p.summaries[i] = p.summaries[i] || summary.From <= p.hidden() && p.take(summary.Tokens, reserve)
	}
}

// notes joins the lines that are shown. No token spans two of them, so their counts add up.
func (p *packer) notes() (text string, size int) {
	lines := make([]string, 0, len(p.Summaries)+len(p.shown))
	for i, summary := range p.Summaries {
		if p.summaries[i] {
			lines, size = append(lines, summary.Text), size+summary.Tokens
		}
	}
	for _, line := range p.shown {
		lines, size = append(lines, line.Text), size+line.Tokens
	}
	return strings.Join(lines, ""), size
}

func (p *packer) omissions() (omitted []events.Omission) {
	omit := func(count int, reason, format string) {
		if count > 0 {
			omitted = append(omitted, events.Omission{Layer: "history", What: fmt.Sprintf(format, count), Reason: reason})
		}
	}
	reason, unseen, cut := "over budget; loadable", p.Forgotten, 0
	for i, summary := range p.Summaries {
		if !p.summaries[i] && summary.From <= p.hidden() {
			omit(summary.To, "over budget", "the summary up to turn %d")
		} else if p.summaries[i] && summary.To >= p.hidden() {
			reason = "summarized; loadable"
		}
	}
	for _, i := range p.visible {
		switch m := &p.Mementos[i]; {
		case p.repeats(m):
		case p.shown[i].Text == "":
			unseen++
		case m.Tool != "" && p.shown[i] != m.Full && (m.Full.Text != "" || p.shown[i] != m.Brief):
			cut++
		}
	}
	long := 0
	for i := p.first; i < len(p.Recent); i++ {
		if !isWhole(&p.Recent[i]) {
			long++
		}
	}
	omit(long, "over budget; loadable", "the ends of %d long turns")
	omit(p.hidden(), reason, "the text of turns 1-%d")
	omit(cut, "over budget; loadable", "details of %d earlier results")
	omit(unseen, "least recently used; loadable", "the values of %d earlier messages and results")
	omit(len(p.Mementos)-len(p.visible), "another skill's working", "%d tool results")
	return omitted
}
