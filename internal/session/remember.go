package session

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"skillbus/internal/tokens"
	"skillbus/pkg/events"
)

// Bounds on what is stored for the history, beside those that follow from its budget.
const (
	maxRecent   = 3 * SummaryTurns
	maxMementos = 60
	// A longer result is not searched for values; its memento is the call alone.
	maxResultBytes = 32 << 10
	// A result of up to shortResult bytes is kept whole, and a call's arguments up to longestCall tokens.
	shortResult = 120
	longestCall = 100
)

// remember adds a turn's exchange and mementos, and drops what is least recently used.
func (s *State) remember(env *events.Envelope, budget int) {
	said := Said(&env.Turn)
	s.touch(said + " " + env.Reply.Text)
	// One exchange may take two thirds of the budget, and the customer has first claim to half of that.
	room := budget * 2 / 3
	reply := tokens.Clip(env.Reply.Text, room-tokens.Clip(said, room/2).Tokens)
	user := tokens.Clip(said, room-reply.Tokens)
	s.Recent = append(s.Recent, events.Exchange{
		Turn: s.Turns, User: user.Text, Reply: reply.Text, Tokens: user.Tokens + reply.Tokens + 2*tokens.PerMessage,
	})
	for i := range env.Calls {
		s.rememberCall(&env.Calls[i], env.Reply.Text, budget)
	}
	s.rememberSaid(said, env.Reply.Text, budget)
	s.bound(budget)
}

func (s *State) rememberSaid(said, replied string, budget int) {
	var parts []string
	customer := exactValues(said)
	if customer != nil {
		parts = append(parts, "customer: "+strings.Join(customer, ", "))
	}
	if own := slices.DeleteFunc(exactValues(replied), func(value string) bool { return slices.Contains(customer, value) }); len(own) > 0 {
		parts = append(parts, "you: "+strings.Join(own, ", "))
	}
	if parts == nil {
		return
	}
	head := fmt.Sprintf("turn %d ", s.Turns)
	m := events.Memento{Turn: s.Turns, Used: s.Turns, Head: len(head), Brief: line(head, strings.Join(parts, "; "), budget/3)}
	s.Mementos = slices.DeleteFunc(s.Mementos, func(old events.Memento) bool {
		return old.Tool == "" && old.Brief.Text[old.Head:] == m.Brief.Text[m.Head:]
	})
	s.Mementos = append(s.Mementos, m)
}

// Compact is the function Compact, which it calls once for each of a turn's results.
func (s *State) Compact(result json.RawMessage) string {
	text, known := s.compacted[string(result)]
	if !known {
		if s.compacted == nil {
			s.compacted = map[string]string{}
		}
		text = Compact(result)
		s.compacted[string(result)] = text
	}
	return text
}

func (s *State) rememberCall(call *events.Call, replied string, budget int) {
	by := s.agent.Skill(call.Skill)
	arguments, result, ok := Shown(by, call)
	if !ok || strings.Contains(call.Key, PrefetchKey) || call.Effect == events.EffectRead && string(result) == `""` {
		return
	}
	if len(result) > maxResultBytes {
		result = []byte(`"…"`)
	}
	s.touch(string(arguments))
	s.shareEntities(by, arguments, result, replied)
	m := events.Memento{Turn: s.Turns, Used: s.Turns, Tool: call.Tool, Decision: call.Effect == events.EffectWrite || call.Effect == events.EffectIdempotent}
	head := tokens.Clip(call.Tool+Compact(arguments), longestCall).Text + " → "
	if m.Decision {
		head = "done: " + head
		s.outdate(slices.DeleteFunc(Identifiers(string(arguments)), isDate))
	} else {
		s.Mementos = slices.DeleteFunc(s.Mementos, func(old events.Memento) bool { return headOf(&old) == head })
	}
	values, whole := Brief(result), cmp.Or(s.Compact(result), "nothing")
	if len(whole) <= shortResult {
		values = whole
	}
	m.Head, m.Brief = len(head), line(head, cmp.Or(values, "…"), budget/2)
	if whole != values && tokens.Within(whole, budget*2/3) {
		m.Full = tokens.Counted(head + whole + "\n")
	}
	s.Mementos = append(s.Mementos, m)
}

// outdate cuts the earlier look-ups of what a call has changed down to their identifiers, so that no prompt shows a
// cancelled order as pending.
func (s *State) outdate(ids []string) {
	for i := range s.Mementos {
		m := &s.Mementos[i]
		if m.Tool != "" && !m.Decision && slices.ContainsFunc(Identifiers(headOf(m)), func(id string) bool { return slices.Contains(ids, id) }) {
			m.Brief, m.Full = bare(m, repeated()), events.Counted{}
		}
	}
}

// PrefetchKey is part of the key of each prefetched call. Such calls are made again every turn, and need no memento.
const PrefetchKey = ".prefetch."

func line(head, text string, limit int) events.Counted {
	return tokens.Counted(head + tokens.Clip(text, limit).Text + "\n")
}

func headOf(m *events.Memento) string { return m.Brief.Text[:m.Head] }

// bare is the least that is shown of a memento: its head, and those of its identifiers and addresses that are not yet seen.
func bare(m *events.Memento, seen func(id string) bool) events.Counted {
	ids := make([]string, 0, 16)
	for rest := m.Brief.Text[m.Head:]; rest != ""; {
		var before, address string
		before, rest, _ = strings.Cut(rest, addressOpen)
		ids = appendIdentifiers(ids, before)
		if address, rest, _ = strings.Cut(rest, addressClose); address != "" {
			ids = append(ids, addressOpen+address+addressClose)
		}
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return seen(id) || strings.Contains(headOf(m), id) })
	if len(ids) == 0 && m.Tool == "" {
		return events.Counted{}
	}
	if text := headOf(m) + strings.Join(append(ids, "…\n"), " "); text != m.Brief.Text {
		return tokens.Counted(text)
	}
	return m.Brief
}

// touch marks the mementos that hold an identifier of the text as just used.
func (s *State) touch(text string) {
	const most = 64
	ids := Identifiers(text)
	for _, id := range ids[:min(len(ids), most)] {
		for i := range s.Mementos {
			if m := &s.Mementos[i]; m.Used != s.Turns && strings.Contains(m.Brief.Text, id) {
				m.Used = s.Turns
			}
		}
	}
}

// byUse returns the mementos' indexes, the most worth keeping first.
func (s *State) byUse() []int {
	order := make([]int, len(s.Mementos))
	for i := range order {
		order[i] = len(order) - 1 - i
	}
	// What was done matters for longer than what was looked up.
	worth := func(m *events.Memento) int {
		if m.Decision {
			return m.Used + 4*SummaryTurns
		}
		return m.Used
	}
	slices.SortStableFunc(order, func(a, b int) int { return worth(&s.Mementos[b]) - worth(&s.Mementos[a]) })
	return order
}

// bound keeps somewhat more than one prompt can show, as skills differ in what they may see. The less used a memento,
// the less of it stays.
func (s *State) bound(budget int) {
	briefs, fulls := 0, 0
	for rank, i := range s.byUse() {
		m := &s.Mementos[i]
		if fulls += m.Full.Tokens; fulls > budget || s.Turns-m.Used >= 2*verbatimTurns {
			m.Full = events.Counted{}
		}
		if briefs+m.Brief.Tokens > budget && m.Brief.Tokens > longestCall {
			m.Brief = bare(m, repeated())
		}
		if briefs += m.Brief.Tokens; briefs > 2*budget || rank >= maxMementos || m.Brief.Text == "" {
			m.Brief = events.Counted{}
			s.Forgotten++
		}
	}
	s.Mementos = slices.DeleteFunc(s.Mementos, func(m events.Memento) bool { return m.Brief.Text == "" })

	first, total := len(s.Recent), 0
	for first > 0 && len(s.Recent)-first < maxRecent && total+s.Recent[first-1].Tokens <= budget {
		first--
		total += s.Recent[first].Tokens
	}
	s.Recent = s.Recent[first:]
}
