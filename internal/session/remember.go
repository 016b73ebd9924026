package session

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"skillbus/internal/tokens"
	"skillbus/pkg/events"
)

// Bounds on what is stored for the history, beside those that follow from its budget.
const (
	maxRecent   = 3 * SummaryTurns
	maxMementos = 100
	// A longer result is not searched for values; its memento is the call alone.
	maxResultBytes = 32 << 10
)

// remember adds a turn's exchange and mementos, and drops what is least recently used.
func (s *State) remember(env *events.Envelope, budget int) {
	said := Said(&env.Turn)
	s.touch(said + " " + env.Reply.Text)
	user, reply := tokens.Clip(said, budget/3), tokens.Clip(env.Reply.Text, budget/2)
	s.Recent = append(s.Recent, events.Exchange{
		Turn: s.Turns, User: user.Text, Reply: reply.Text, Tokens: user.Tokens + reply.Tokens + 2*tokens.PerMessage,
	})
	for i := range env.Calls {
		s.rememberCall(&env.Calls[i], budget)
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
	if parts != nil {
		text := fmt.Sprintf("turn %d %s\n", s.Turns, strings.Join(parts, "; "))
		s.Mementos = append(s.Mementos, events.Memento{Turn: s.Turns, Used: s.Turns, Brief: clipLine(text, budget/4)})
	}
}

func (s *State) rememberCall(call *events.Call, budget int) {
	arguments, result, ok := Shown(s.agent.Skill(call.Skill), call)
	if !ok || strings.Contains(call.Key, PrefetchKey) {
		return
	}
	s.touch(string(arguments))
	m := events.Memento{Turn: s.Turns, Used: s.Turns, Tool: call.Tool, Decision: call.Effect == events.EffectWrite || call.Effect == events.EffectIdempotent}
	m.Call = fmt.Sprintf("%.400s", call.Tool+Compact(arguments))
	heading := m.Call + " → "
	if m.Decision {
		heading = "done: " + heading
	} else {
		s.Mementos = slices.DeleteFunc(s.Mementos, func(old events.Memento) bool { return old.Call == m.Call })
	}
	if len(result) > maxResultBytes {
		m.Brief = tokens.Counted(heading + "…\n")
	} else {
		values, whole := brief(result), cmp.Or(Compact(result), "nothing")
		m.Brief = clipLine(heading+cmp.Or(values, "…")+"\n", budget/3)
		if text := heading + whole + "\n"; whole != values && len(text) < 3*budget {
			m.Full = tokens.Counted(text)
		}
	}
	s.Mementos = append(s.Mementos, m)
}

// PrefetchKey is part of the key of each prefetched call. Such calls are made again every turn, and need no memento.
const PrefetchKey = ".prefetch."

func clipLine(line string, limit int) events.Counted {
	clipped := tokens.Clip(line, limit)
	if clipped.Text != line {
		clipped.Text, clipped.Tokens = clipped.Text+"\n", clipped.Tokens+1
	}
	return clipped
}

// touch marks the mementos that hold an identifier of the text as just used.
func (s *State) touch(text string) {
	const most = 64
	for _, id := range identifier.FindAllString(text, most) {
		for i := range s.Mementos {
			if m := &s.Mementos[i]; len(id) > 3 && m.Used != s.Turns && strings.Contains(m.Brief.Text, id) {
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

// bound keeps twice what one prompt can show, as skills differ in what they may see.
func (s *State) bound(budget int) {
	briefs, fulls := 0, 0
	for rank, i := range s.byUse() {
		m := &s.Mementos[i]
		if fulls += m.Full.Tokens; fulls > budget {
			m.Full = events.Counted{}
		}
		if briefs += m.Brief.Tokens; briefs > 2*budget || rank >= maxMementos {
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
