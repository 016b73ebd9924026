package classify

import "slices"

// Words from this length on are recognised despite one wrong, missing or extra letter.
const typoLength = 6

// topics is the vocabulary of the classes, glue aside.
type topics map[uint64]bool

func (known topics) add(tokens []token) {
	for i, t := range tokens {
		if !t.isGlue() {
			for _, key := range spellings(t) {
				known[key] = true
			}
		}
		if key, ok := pairAt(tokens, i); ok {
			known[key] = true
		}
	}
}

// pairAt hashes a character of an unspaced script with the one before it, since most of their words have two.
func pairAt(tokens []token, i int) (key uint64, ok bool) {
	if i < 1 || i >= len(tokens) || !tokens[i].unspaced || !tokens[i-1].unspaced || tokens[i].isGlue() || tokens[i-1].isGlue() {
		return 0, false
	}
	return mix(tokens[i-1].stem(), tokens[i].stem()), true
}

// overlap counts a text's distinct words, glue aside, and how many of them are known. A character of an unspaced script is
// half a word, and by itself, which is easily chance, it is only half known.
func (known topics) overlap(tokens []token) (shared, all float32) {
	seen := make(map[string]float32, len(tokens))
	for i, t := range tokens {
		if t.isGlue() {
			continue
		}
		size, credit := float32(1), float32(1)
		if t.unspaced {
			size, credit = 0.5, 0.25
			for _, at := range []int{i, i + 1} {
				if key, ok := pairAt(tokens, at); ok && known[key] {
					credit = size
				}
			}
		}
		earlier, repeated := seen[t.text]
		if !repeated {
			all += size
		}
		if credit <= earlier || !slices.ContainsFunc(spellings(t), func(key uint64) bool { return known[key] }) {
			credit = earlier
		}
		shared, seen[t.text] = shared+credit-earlier, credit
	}
	return shared, all
}

// spellings hashes a word's stem, the word, and the word less each letter. Two words that are one
// typo apart have one of these in common.
func spellings(t token) []uint64 {
	keys := []uint64{t.stem()}
	if runes := []rune(t.text); len(runes) >= typoLength && len(runes) <= maxWordLength {
		keys = append(keys, hashRunes(wordSeed, runes))
		for i := range runes {
			keys = append(keys, hashRunes(hashRunes(wordSeed, runes[:i]), runes[i+1:]))
		}
	}
	return keys
}
