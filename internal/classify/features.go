package classify

import (
	"cmp"
	"slices"
)

// Weights of the kinds of feature, before rarity is counted.
const (
	wordWeight     = 0.6
	stemWeight     = 0.8
	gramWeight     = 0.28 // 2 to 4 letters of a word: these survive typos and compounds
	charWeight     = 1.1  // one character of an unspaced script
	bigramWeight   = 0.55
	nearWordWeight = 0.4 // two tokens near each other, in either order
	nearCharWeight = 0.3
	edgeWeight     = 0.5 // the first and the last token
	glueFactor     = 0.8
	glueGramFactor = 0.45
	gluePairFactor = 0.6
)

const (
	nearWindow    = 10
	stemLength    = 4
	maxWordLength = 24
)

// Seeds keep the kinds of feature apart.
const (
	wordSeed uint64 = iota + 1
	stemSeed
	gramSeed
	bigramSeed
	nearSeed
	firstSeed
	lastSeed
)

// A feature is a hash of a piece of text. At 64 bits, collisions do not matter.
type feature struct {
	hash   uint64
	weight float32
}

// extract returns the distinct features of a text.
func extract(tokens []token) []feature {
	if len(tokens) == 0 {
		return nil
	}
	out := make([]feature, 0, 24*len(tokens))
	stems, glue := make([]uint64, len(tokens)), make([]bool, len(tokens))
	pairFactor := func(i, j int) float32 {
		if glue[i] && glue[j] {
			return gluePairFactor
		}
		return 1
	}
	for i, t := range tokens {
		stems[i], glue[i] = t.stem(), t.isGlue()
		out = appendToken(out, t, stems[i])
		if i > 0 {
			out = append(out, feature{mix(mix(bigramSeed, stems[i-1]), stems[i]), bigramWeight * pairFactor(i-1, i)})
		}
		near := float32(nearWordWeight)
		if t.unspaced {
			near = nearCharWeight
		}
		for j := max(0, i-nearWindow); j < i; j++ {
			hash := mix(mix(nearSeed, min(stems[j], stems[i])), max(stems[j], stems[i]))
			out = append(out, feature{hash, near * pairFactor(j, i)})
		}
	}
	out = append(out,
		feature{mix(firstSeed, stems[0]), edgeWeight},
		feature{mix(lastSeed, stems[len(stems)-1]), edgeWeight})
	slices.SortFunc(out, func(a, b feature) int {
		if a.hash != b.hash {
			return cmp.Compare(a.hash, b.hash)
		}
		return cmp.Compare(b.weight, a.weight)
	})
	return slices.CompactFunc(out, func(a, b feature) bool { return a.hash == b.hash })
}

func appendToken(out []feature, t token, stem uint64) []feature {
	factor, gram := float32(1), float32(gramWeight)
	if t.isGlue() {
		factor, gram = glueFactor, gram*glueGramFactor
	}
	if t.unspaced {
		return append(out, feature{stem, factor * charWeight})
	}
	runes := []rune("<" + t.text + ">")
	out = append(out, feature{stem, factor * stemWeight}, feature{hashRunes(wordSeed, runes), factor * wordWeight})
	if t.isNumber() {
		return out
	}
	runes = runes[:min(len(runes), maxWordLength)]
	for size := 2; size <= 4; size++ {
		for start := 0; start+size <= len(runes); start++ {
			out = append(out, feature{hashRunes(gramSeed, runes[start:start+size]), gram})
		}
	}
	return out
}

// stem hashes the start of a word, which most languages leave alone when they inflect it.
// All numbers have one stem.
func (t token) stem() uint64 {
	if t.isNumber() {
		return stemSeed
	}
	runes := []rune(t.text)
	return hashRunes(stemSeed, runes[:min(len(runes), stemLength)])
}

func hashRunes(h uint64, runes []rune) uint64 {
	for _, r := range runes {
		h = mix(h, uint64(r))
	}
	return h
}

func mix(h, v uint64) uint64 {
	h = (h*0x9e3779b97f4a7c15 ^ v) * 0xbf58476d1ce4e5b9
	return h ^ h>>29
}
