package classify

// Words from this length on are recognised despite one wrong, missing or extra letter.
const typoLength = 6

// topics is the vocabulary of the classes, glue aside.
type topics map[uint64]bool

func (known topics) add(tokens []token) {
	for _, t := range tokens {
		if !t.isGlue() {
			for _, key := range spellings(t) {
				known[key] = true
			}
		}
	}
}

// touch reports whether a text has a known word. One character of an unspaced script is too
// easily shared by chance: it takes two, or a third of the text.
func (known topics) touch(tokens []token) bool {
	var shared, all int
	for _, t := range tokens {
		if t.isGlue() {
			continue
		}
		all++
		for _, key := range spellings(t) {
			if known[key] {
				if !t.unspaced {
					return true
				}
				shared++
			}
		}
	}
	return shared >= 2 || shared == 1 && all <= 3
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
