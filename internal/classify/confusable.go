package classify

import (
	"cmp"
	"slices"
)

// confusableCosine is the likeness of two centroids from which their classes are reported.
const confusableCosine = 0.35

// Pair is two classes, by position with A before B, and their likeness from 0 to 1.
type Pair struct {
	A, B       int
	Similarity float64
}

// Confusable returns the classes so alike that routing will confuse them, the most alike first.
func (m *Model) Confusable() []Pair {
	var pairs []Pair
	columns := transpose(m.centroids, len(m.ids))
	cosines := make([]float32, len(m.centroids))
	for a, centroid := range m.centroids {
		clear(cosines)
		centroid.multiply(columns, cosines)
		for b := a + 1; b < len(cosines); b++ {
			if cosines[b] >= confusableCosine {
				pairs = append(pairs, Pair{a, b, min(1, float64(cosines[b]))})
			}
		}
	}
	slices.SortStableFunc(pairs, func(p, q Pair) int { return cmp.Compare(q.Similarity, p.Similarity) })
	return pairs
}
