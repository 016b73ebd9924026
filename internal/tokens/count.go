package tokens

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/tiktoken-go/tokenizer/codec"
)

// One endless word is counted in pieces of this size, so that its cost stays linear.
const pieceBytes = 2048

var (
	encoding = sync.OnceValue(codec.NewO200kBase)

	// The tokenizer's regular expression is slow and words repeat, so their counts are kept: each slot holds the top of
	// a word's hash, and its count in the low byte.
	counts [1 << 17]atomic.Uint64
	seed   = maphash.MakeSeed()
)

// Count returns the number of tokens in text.
func Count(text string) (total int) {
	for text != "" {
		word := firstWord(text)
		total += countWord(word)
		text = text[len(word):]
	}
	return total
}

// firstWord returns text up to the first place that no token can span: a space after anything visible, or the end of a
// run of letters or digits.
func firstWord(text string) string {
	before := ' '
	for i, r := range text {
		inWord := unicode.IsLetter(before) || unicode.IsNumber(before)
		if i >= pieceBytes || r == ' ' && !unicode.IsSpace(before) ||
			inWord && !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '\'' && (r < utf8.RuneSelf || !unicode.IsMark(r)) {
			return text[:i]
		}
		before = r
	}
	return text
}

func countWord(word string) int {
	var buffer [128]byte
	if len(word) > len(buffer) {
		return encode(word)
	}
	// Any three digits are one token, so numbers of one length share a slot.
	key := buffer[:copy(buffer[:], word)]
	for i, c := range key {
		if '0' < c && c <= '9' {
			key[i] = '0'
		}
	}
	const low = 0xff
	hash := maphash.Bytes(seed, key)
	slot := &counts[hash%uint64(len(counts))]
	if known := slot.Load(); known&^low == hash&^low {
		return int(known & low)
	}
	count := encode(word)
	slot.Store(hash&^low | uint64(count&low))
	return count
}

func encode(word string) int {
	count, err := encoding().Count(word)
	if err != nil {
		return len(word) // no text has more tokens than bytes
	}
	return count
}
