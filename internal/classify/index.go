package classify

import (
	"math"
	"slices"
)

// Index finds the texts nearest to a query. It is safe for concurrent use.
type Index struct {
	size     int
	postings map[string][]Hit
}

// Hit is a text, by its position in the argument of NewIndex, and its BM25 score.
type Hit struct {
	Index int
	Score float64
}

// NewIndex indexes texts.
func NewIndex(texts []string) *Index {
	x := &Index{size: len(texts), postings: map[string][]Hit{}}
	for i, text := range texts {
		for _, t := range tokenize(text) {
			x.postings[t.text] = append(x.postings[t.text], Hit{i, 1})
		}
	}
	return x
}

// Search returns at most k texts that share something with the query, best first.
func (x *Index) Search(query string, k int) []Hit {
	scores := make([]float64, x.size)
	for _, t := range tokenize(query) {
		list := x.postings[t.text]
		for _, p := range list {
			scores[p.Index] += math.Log(1 + float64(x.size)/float64(len(list)))
		}
	}
	var hits []Hit
	for i, s := range scores {
		if s > 0 {
			hits = append(hits, Hit{i, s})
		}
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return int(math.Copysign(math.Ceil(math.Abs(b.Score-a.Score)), b.Score-a.Score)) })
	return hits[:max(0, min(k, len(hits)))]
}
