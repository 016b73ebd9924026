package classify

import (
	"math"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Candidate is a class, by its position in the argument of Train.
type Candidate struct {
	Index int
	Name  string
	// Probability is calibrated. What the classes leave of 1 is the chance that none is right.
	Probability float64
}

// Ranking is the answer for one text.
type Ranking struct {
	// Candidates are best first, and never empty when there is a class. A class that refuses the
	// text through a not-trigger is left out, unless all do: then one is listed, with probability 0.
	Candidates []Candidate
	// Sure means that no model need be asked.
	Sure bool
	// Foreign means that the text shares next to nothing with any class that would take it.
	// A ranking is never both Sure and Foreign.
	Foreign bool
}

const (
	// Below this score, the words that a text shares are taken for chance.
	chanceScore = 0.03
	// The scores that a text needs to belong when it has little but glue ("who are you"), when its other words are all unknown
	// ("where is the Eiffel Tower"), and when just one of several is known.
	glueScore, unknownScore, oneWordScore = 0.3, 0.55, 0.2
	// However low the bar for Sure, a text that is about two classes must not pass it. The first must be sureLead times
	// as likely as the second, or contestedLead times if the second has a score that would win by itself.
	sureLead, contestedLead, contestedScore = 3, 5, 0.75 * typicalScore
)

// neededScore is the score from which a text belongs to a class, given how many of its words any class knows.
func neededScore(shared, all float32) float32 {
	switch {
	case all > 0 && shared == 0:
		return unknownScore
	case all == 0 || shared < 1 && shared < all/3:
		return glueScore
	case shared < 2 && shared <= all/2 && all <= shortText:
		return oneWordScore
	}
	return chanceScore
}

// shortText is the most words that one known word is weighed against. A longer text scores low whatever it is about.
const shortText = 12

// Rank returns the k likeliest classes, and at least one. The vector is an embedding of the text,
// and is ignored when it is nil or unlike those of the classes. Of a text over 4 KiB, only the two
// ends are read.
func (m *Model) Rank(text string, vector []float32, k int) Ranking {
	if len(m.names) == 0 {
		return Ranking{Foreign: true}
	}
	text = clip(text)
	tokens := slices.DeleteFunc(tokenize(text), m.isDecoration)
	query := m.encode(tokens)
	owners, refusers := m.rules.apply(canonical(text, tokens), query)

	scores, cal := make([]float32, len(m.names)), m.lexical
	query.multiply(m.linear.weights, scores)
	needed := neededScore(m.topics.overlap(tokens))
	if semantic := m.embeddings.score(unit(vector), scores); semantic != nil {
		cal = m.blended
		if cal.share > 0 && slices.Max(semantic) >= 0.75*typicalScore {
			needed = chanceScore
		}
		scores = blend(scores, semantic, cal.share)
	}
	never := float32(math.Inf(-1))
	for _, class := range refusers {
		scores[class] = never
	}
	// So far ahead that the owners of a trigger share all the probability.
	lead := max(slices.Max(scores), 1) + 2
	for _, class := range owners {
		scores[class] = lead
	}

	best := top(scores, min(max(k, 2), len(scores)), never) // Sure needs the runner-up
	if len(best) == 0 {
		return Ranking{Candidates: []Candidate{{Name: m.names[0]}}, Foreign: true}
	}
	r := Ranking{Candidates: make([]Candidate, len(best))}
	total := cal.total(scores)
	for i, class := range best {
		r.Candidates[i] = Candidate{class, m.names[class], cal.odds(scores[class]) / total}
	}
	if needed == oneWordScore && m.described[best[0]] {
		needed /= 2 // one word is often all that a request shares with a description
	}
	r.Foreign = scores[best[0]] < needed
	r.Sure = !r.Foreign && r.Candidates[0].Probability >= cal.sureFrom
	if r.Sure && len(best) > 1 {
		ahead := r.Candidates[0].Probability / r.Candidates[1].Probability
		r.Sure = ahead >= contestedLead || ahead >= sureLead && scores[best[1]] < contestedScore
	}
	r.Candidates = r.Candidates[:min(max(k, 1), len(best))]
	return r
}

// isDecoration reports whether a token is an emoji that no class has. It would pass for a word about something else.
func (m *Model) isDecoration(t token) bool {
	if first, _ := utf8.DecodeRuneInString(t.text); !unicode.Is(unicode.So, first) {
		return false
	}
	_, known := m.ids[t.stem()]
	return !known
}

func (m *Model) encode(tokens []token) sparse {
	features := extract(tokens)
	known, unknown := make(sparse, 0, len(features)), float32(0)
	for _, f := range features {
		if id, ok := m.ids[f.hash]; ok {
			known = append(known, entry{id, f.weight})
		} else {
			unknown += f.weight * f.weight
		}
	}
	return m.linear.rarity.weigh(known, unknown)
}
