package classify

import (
	"math"
	"slices"
)

// typicalScore is what the linear model gives a new text for its right class, roughly.
const typicalScore = 0.6

// embeddings scores a vector by its cosine with the centre of each class. Every embedding model
// has its own range of cosines, so the range is measured on the classes' own vectors.
type embeddings struct {
	centres            [][]float32 // of unit length; nil for a class without vectors
	unrelated, related float32     // the usual cosine with another class, and with the right one
}

func newEmbeddings(examples []example, classes int) embeddings {
	m := embeddings{centres: make([][]float32, classes)}
	for _, e := range examples {
		m.centres[e.class] = accumulate(m.centres[e.class], e.embedding)
	}
	var related, unrelated mean
	for _, e := range examples {
		if e.embedding == nil {
			continue
		}
		// The cosine with the sum of the class's other vectors.
		sum := m.centres[e.class]
		along := dot(sum, e.embedding)
		if rest := dot(sum, sum) - 2*along + 1; rest > 0.01 {
			related.add((along - 1) / sqrt(rest))
		}
	}
	var all []float32
	for class, sum := range m.centres {
		m.centres[class] = unit(sum)
		all = accumulate(all, m.centres[class])
	}
	others := -1
	for _, centre := range m.centres {
		if centre != nil {
			others++
		}
	}
	for _, e := range examples {
		if centre := m.centres[e.class]; e.embedding != nil && centre != nil && others > 0 {
			unrelated.add((dot(all, e.embedding) - dot(centre, e.embedding)) / float32(others))
		}
	}
	// One class, or one vector a class, leaves an end unmeasured. Put related halfway from unrelated to 1.
	m.unrelated = unrelated.or(max(0, 2*related.or(0)-1))
	m.related = max(related.or((1+m.unrelated)/2), m.unrelated+0.02)
	return m
}

// score returns nil when the vector is of no use. A class without vectors keeps its lexical score.
func (m embeddings) score(vector, lexical []float32) []float32 {
	var scores []float32
	for class, centre := range m.centres {
		if centre == nil || len(centre) != len(vector) {
			continue
		}
		if scores == nil {
			scores = slices.Clone(lexical)
		}
		scores[class] = min(1, typicalScore*(dot(centre, vector)-m.unrelated)/(m.related-m.unrelated))
	}
	return scores
}

func blend(lexical, semantic []float32, share float32) []float32 {
	out := slices.Clone(lexical)
	for i, s := range semantic {
		out[i] += share * (s - out[i])
	}
	return out
}

// embeddingSize is the length of the first vector. Vectors of any other length are ignored.
func embeddingSize(classes []Class) int {
	for _, class := range classes {
		for _, v := range class.Vectors {
			if len(v) > 0 {
				return len(v)
			}
		}
	}
	return 0
}

// alignVectors returns a unit vector, or nil, for the description and then for each trigger.
func alignVectors(class Class, size int) [][]float32 {
	out := make([][]float32, 1+len(class.Triggers))
	for i, v := range class.Vectors[:min(len(class.Vectors), len(out))] {
		if len(v) == size {
			out[i] = unit(v)
		}
	}
	return out
}

// unit returns a copy of unit length, or nil when v has no direction.
func unit(v []float32) []float32 {
	length := sqrt(dot(v, v))
	if length == 0 || math.IsNaN(float64(length)) || math.IsInf(float64(length), 0) {
		return nil
	}
	out := make([]float32, len(v))
	for i, x := range v {
		out[i] = x / length
	}
	return out
}

func accumulate(sum, v []float32) []float32 {
	if sum == nil {
		return slices.Clone(v)
	}
	for i, x := range v {
		sum[i] += x
	}
	return sum
}

func dot(a, b []float32) float32 {
	var sum float32
	for i, x := range a {
		sum += x * b[i]
	}
	return sum
}

type mean struct{ sum, count float32 }

func (m *mean) add(x float32) { m.sum, m.count = m.sum+x, m.count+1 }

func (m *mean) or(fallback float32) float32 {
	if m.count == 0 {
		return fallback
	}
	return m.sum / m.count
}
