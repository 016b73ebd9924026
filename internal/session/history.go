package session

import (
	"fmt"
	"slices"
	"strings"

	"skillbus/internal/skill"
	"skillbus/pkg/events"
)

// verbatimTurns is how many of the latest turns are shown as they were, even where a summary covers them.
const verbatimTurns = 3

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
	first     int
	summaries []bool
	shown     []events.Counted
}

// History chooses what to show a skill of the earlier turns, within a budget of tokens. A memento that the customer's
// text mentions counts as just used.
func (s *State) History(to *skill.Skill, text string, budget int) History {
	s.touch(text)
	p := packer{State: s, left: budget, first: len(s.Recent), summaries: make([]bool, len(s.Summaries)), shown: make([]events.Counted, len(s.Mementos))}
	visible := slices.DeleteFunc(s.byUse(), func(i int) bool { return s.Mementos[i].Tool != "" && !Has(to, s.Mementos[i].Tool) })
	summarized := 0
	for _, summary := range s.Summaries {
		summarized = summary.To
	}

	p.addExchanges(1, 0, 0)
	p.addExchanges(verbatimTurns, budget*2/3, 0)
	p.addMementos(visible, budget/4)
	p.addSummaries()
	p.addMementos(visible, 0)
	p.addExchanges(verbatimTurns, 0, 0)
	p.addExchanges(maxRecent, 0, summarized)
	p.addMementos(visible, 0)
	p.expand(visible)
	return p.result(visible, budget, summarized)
}

// take spends tokens, unless that would leave less than the reserve.
func (p *packer) take(tokens, reserve int) bool {
	if p.left-tokens < reserve {
		return false
	}
	p.left -= tokens
	return true
}

// addExchanges shows earlier and earlier turns, up to most, and back to the turn after.
func (p *packer) addExchanges(most, reserve, after int) {
	for p.first > 0 && len(p.Recent)-p.first < most && p.Recent[p.first-1].Turn > after {
		exchange := p.Recent[p.first-1]
		// The exchange makes the memento of its values needless.
		i := slices.IndexFunc(p.Mementos, func(m events.Memento) bool { return m.Tool == "" && m.Turn == exchange.Turn })
		saved := 0
		if i >= 0 && p.repeats(&p.Mementos[i], p.first-1) {
			saved = p.shown[i].Tokens
		}
		if !p.take(exchange.Tokens-saved, reserve) {
			return
		}
		if p.first--; saved > 0 {
			p.shown[i] = events.Counted{}
		}
	}
}

// repeats reports whether a memento holds only what the exchanges from first on show whole.
func (p *packer) repeats(m *events.Memento, first int) bool {
	return m.Tool == "" && slices.ContainsFunc(p.Recent[first:], func(e events.Exchange) bool {
		return e.Turn == m.Turn && !strings.HasSuffix(e.User, "…") && !strings.HasSuffix(e.Reply, "…")
	})
}

func (p *packer) addMementos(order []int, reserve int) {
	for _, i := range order {
		if m := &p.Mementos[i]; p.shown[i].Text == "" && !p.repeats(m, p.first) && p.take(m.Brief.Tokens, reserve) {
			p.shown[i] = m.Brief
		}
	}
}

func (p *packer) addSummaries() {
	for i, summary := range slices.Backward(p.Summaries) {
		p.summaries[i] = p.take(summary.Tokens, 0)
	}
}

// expand shows the results that are still being talked about in full, where there is room.
func (p *packer) expand(order []int) {
	for _, i := range order {
		m := &p.Mementos[i]
		if m.Full.Text != "" && p.shown[i].Text != "" && p.Turns-m.Used <= verbatimTurns && p.take(m.Full.Tokens-m.Brief.Tokens, 0) {
			p.shown[i] = m.Full
		}
	}
}

func (p *packer) result(visible []int, budget, summarized int) History {
	h := History{Exchanges: p.Recent[p.first:], Tokens: budget - p.left}
	omit := func(reason, format string, args ...any) {
		h.Omitted = append(h.Omitted, events.Omission{Layer: "history", What: fmt.Sprintf(format, args...), Reason: reason})
	}
	var notes strings.Builder
	for i, summary := range p.Summaries {
		if p.summaries[i] {
			notes.WriteString(summary.Text)
		} else {
			omit("over budget", "the summary of turns %d-%d", summary.From, summary.To)
		}
	}
	for _, line := range p.shown {
		notes.WriteString(line.Text)
	}
	h.Notes = notes.String()

	if hidden := p.Turns - 1 - len(h.Exchanges); hidden > summarized {
		omit("over budget; loadable", "the text of turns 1-%d", hidden)
	} else if hidden > 0 {
		omit("summarized; loadable", "the text of turns 1-%d", hidden)
	}
	unseen := p.Forgotten
	for _, i := range visible {
		if p.shown[i].Text == "" && !p.repeats(&p.Mementos[i], p.first) {
			unseen++
		}
	}
	if unseen > 0 {
		omit("least recently used; loadable", "the values of %d earlier messages and results", unseen)
	}
	if foreign := len(p.Mementos) - len(visible); foreign > 0 {
		omit("another skill's working", "%d tool results", foreign)
	}
	return h
}
