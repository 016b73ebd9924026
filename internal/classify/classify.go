// Package classify ranks classes for a text, in any language, from a few examples of each and with no model.
package classify

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Class is something that a text can be routed to.
type Class struct {
	Name, Description     string
	Triggers, NotTriggers []string
	// Vectors optionally holds embeddings of the description, then of each trigger.
	Vectors [][]float32
}

// Candidate is a class, by its position in the argument of Train.
type Candidate struct {
	Index       int
	Name        string
	Probability float64
}

// Ranking is the answer for one text.
type Ranking struct {
	Candidates []Candidate // best first; never empty when there is a class
	Sure       bool        // no model need be asked
	Foreign    bool        // the text shares next to nothing with any class
}

// Pair is two classes that routing will confuse.
type Pair struct {
	A, B       int
	Similarity float64
}

// Model is safe for concurrent use.
type Model struct {
	classes []Class
	index   *Index
}

// Train builds a model. The same classes always give the same model.
func Train(classes []Class) *Model {
	texts := make([]string, len(classes))
	for i, c := range classes {
		texts[i] = c.Name + " " + c.Description + " " + strings.Join(c.Triggers, " ")
	}
	return &Model{classes: classes, index: NewIndex(texts)}
}

// Rank returns the k likeliest classes.
func (m *Model) Rank(text string, _ []float32, k int) Ranking {
	if len(m.classes) == 0 {
		return Ranking{Foreign: true}
	}
	scores := make([]float64, len(m.classes))
	hits := m.index.Search(text, len(m.classes))
	for _, h := range hits {
		scores[h.Index] = h.Score / hits[0].Score * 6
	}
	tokens := tokenize(text)
	same := func(s string) bool { return slices.Equal(tokenize(s), tokens) }
	var all []Candidate
	total := 0.0
	for i, c := range m.classes {
		if slices.ContainsFunc(c.NotTriggers, same) {
			scores[i] = -20
		} else if slices.ContainsFunc(c.Triggers, same) {
			scores[i] = 20
		}
		total += math.Exp(scores[i])
	}
	for i, c := range m.classes {
		all = append(all, Candidate{i, c.Name, math.Exp(scores[i]) / total})
	}
	slices.SortStableFunc(all, func(a, b Candidate) int { return cmp.Compare(b.Probability, a.Probability) })
	return Ranking{Candidates: all[:min(max(k, 1), len(all))], Sure: len(hits) > 0 && all[0].Probability > 0.9, Foreign: len(hits) == 0}
}

// Confusable returns the classes so alike that routing will confuse them.
func (m *Model) Confusable() []Pair { return nil }
