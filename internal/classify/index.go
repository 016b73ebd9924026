package classify

import (
	"maps"
	"math"
	"slices"
)

// The usual BM25 constants.
const (
	saturation = 1.2
	lengthBias = 0.75
)

// Index finds the texts nearest to a query, by BM25. It is safe for concurrent use.
type Index struct {
	size     int
	postings map[uint64]sparse // for each term, its score in each text
}

// Hit is a text, by its position in the argument of NewIndex.
type Hit struct {
	Index int
	Score float64
}

// NewIndex indexes the whole of each text.
func NewIndex(texts []string) *Index {
	x := &Index{size: len(texts), postings: map[uint64]sparse{}}
	lengths := make([]float32, len(texts))
	var average mean
	for i, text := range texts {
		tokens := tokenize(text)
		lengths[i] = float32(len(tokens))
		average.add(lengths[i])
		for _, term := range terms(tokens) {
			list := x.postings[term.hash]
			if len(list) == 0 || list[len(list)-1].id != int32(i) {
				list = append(list, entry{id: int32(i)})
				x.postings[term.hash] = list
			}
			list[len(list)-1].value++
		}
	}
	for _, list := range x.postings {
		n := float64(len(list))
		idf := float32(math.Log1p((float64(x.size) - n + 0.5) / (n + 0.5)))
		for i, e := range list {
			damping := saturation * (1 - lengthBias + lengthBias*lengths[e.id]/average.or(1))
			list[i].value = idf * e.value * (saturation + 1) / (e.value + damping)
		}
	}
	return x
}

// Search returns at most k texts that share something with the query, best first.
// Words such as "the" count only in a query that has no others.
func (x *Index) Search(query string, k int) []Hit {
	if k <= 0 || x.size == 0 {
		return nil
	}
	all := terms(tokenize(query))
	onlyGlue := !slices.ContainsFunc(all, func(t term) bool { return !t.glue })
	weights := map[uint64]float32{}
	for _, t := range all {
		if onlyGlue || !t.glue {
			weights[t.hash] = t.weight
		}
	}
	scores := make([]float32, x.size)
	for _, hash := range slices.Sorted(maps.Keys(weights)) { // a fixed order gives fixed sums
		x.postings[hash].addTo(scores, weights[hash])
	}
	var hits []Hit
	for _, i := range top(scores, min(k, x.size), 0) {
		hits = append(hits, Hit{i, float64(scores[i])})
	}
	return hits
}

type term struct {
	feature
	glue bool
}

// terms are words and their stems, or characters and their pairs. A number matches only itself.
func terms(tokens []token) []term {
	out := make([]term, 0, 2*len(tokens))
	for i, t := range tokens {
		glue := glueWords[t.text]
		word := hashRunes(wordSeed, []rune(t.text))
		out = append(out, term{feature{word, 0.5}, glue})
		switch {
		case t.unspaced && i > 0 && tokens[i-1].unspaced:
			before := tokens[i-1].text
			out = append(out, term{feature{hashRunes(word, []rune(before)), 1}, glue && glueWords[before]})
		case !t.unspaced && !t.isGlue():
			out = append(out, term{feature{t.stem(), 0.5}, false})
		}
	}
	return out
}
