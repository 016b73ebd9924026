package classify

import (
	"math"
	"regexp"
	"slices"
)

type role int

const (
	trigger    role = iota
	about           // the name, the description, or a sentence of it
	notTrigger      // a text that the class must refuse
)

// An example is one text of a class.
type example struct {
	class     int
	role      role
	key       string    // the canonical text
	features  sparse    // before rarity is counted
	embedding []float32 // of unit length, or nil
}

// A corpus is the texts of all classes, with their features numbered.
type corpus struct {
	classes  int
	examples []example // in order of class
	ids      map[uint64]int32
	topics   topics
}

var sentenceEnd = regexp.MustCompile(`[.!?;:]\s+|[。！？；：\n]`)

func newCorpus(classes []Class) *corpus {
	c := &corpus{classes: len(classes), ids: map[uint64]int32{}, topics: topics{}}
	size := embeddingSize(classes)
	for i, class := range classes {
		vectors := alignVectors(class, size)
		c.add(i, about, class.Name, nil)
		c.add(i, about, class.Description, vectors[0])
		// A message is the size of a sentence, and would match a long description only faintly.
		if sentences := sentenceEnd.Split(clip(class.Description), -1); len(sentences) > 1 {
			for _, sentence := range sentences {
				if sentence != "" && len(sentence) < len(class.Description)*9/10 {
					c.add(i, about, sentence, nil)
				}
			}
		}
		if len(class.Triggers) == 0 {
			for _, hint := range class.Hints {
				c.add(i, about, sentenceEnd.Split(hint, 2)[0], nil)
			}
		}
		for j, text := range class.Triggers {
			c.add(i, trigger, text, vectors[j+1])
		}
		for _, text := range class.NotTriggers {
			c.add(i, notTrigger, text, nil)
		}
	}
	return c
}

func (c *corpus) add(class int, r role, text string, embedding []float32) {
	text = clip(text)
	tokens := tokenize(text)
	e := example{class: class, role: r, key: canonical(text, tokens), embedding: embedding}
	if e.key == "" {
		return
	}
	features := extract(tokens)
	e.features = make(sparse, len(features))
	for i, f := range features {
		id, ok := c.ids[f.hash]
		if !ok {
			id = int32(len(c.ids))
			c.ids[f.hash] = id
		}
		e.features[i] = entry{id, f.weight}
	}
	if r != notTrigger {
		c.topics.add(tokens)
	}
	c.examples = append(c.examples, e)
}

// rarity weighs each feature by how few classes have it. Counting classes, not texts, spares the
// word that is in every trigger of one class.
type rarity struct {
	known   []float32
	unknown float32
}

func newRarity(examples []example, classes, width int) rarity {
	counts, last := make([]int32, width), make([]int32, width)
	for _, e := range examples {
		if e.role == notTrigger {
			continue
		}
		for _, f := range e.features {
			if mark := int32(e.class + 1); last[f.id] != mark {
				last[f.id] = mark
				counts[f.id]++
			}
		}
	}
	byCount := make([]float32, classes+1)
	for n := range byCount {
		byCount[n] = float32(math.Pow(1+math.Log(float64(1+classes)/float64(1+n)), 0.7))
	}
	r := rarity{known: make([]float32, width), unknown: byCount[0]}
	for id, n := range counts {
		r.known[id] = byCount[n]
	}
	return r
}

// weigh returns a unit vector. Unknown is the sum of the squared weights of the features that no
// class has: they take their share of the length, so a mostly unfamiliar text scores low.
func (r rarity) weigh(features sparse, unknown float32) sparse {
	out := slices.Clone(features)
	for i, f := range out {
		out[i].value *= r.known[f.id]
	}
	out.normalize(unknown * r.unknown * r.unknown)
	return out
}
