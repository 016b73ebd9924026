package tokens

import (
	"math/bits"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"unicode"
	"unicode/utf8"

	"github.com/tiktoken-go/tokenizer/codec"
)

const (
	// One endless word is counted in pieces of this size, so that its cost stays linear.
	pieceBytes = 2048
	slotBits   = 17
)

var (
	encoding = sync.OnceValue(codec.NewO200kBase)

	// The tokenizer's regular expression is slow and words repeat, so their counts are kept: each slot holds the top of
	// a word's hash, and its count in the low byte.
	counts [1 << slotBits]atomic.Uint64
	seed   = rand.Uint64()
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
	before, limit := blank, min(len(text), pieceBytes)
	end := 0
	for end < limit {
		kind, size := asciiKinds[text[end]%utf8.RuneSelf], 1
		if text[end] >= utf8.RuneSelf {
			var r rune
			r, size = utf8.DecodeRuneInString(text[end:])
			kind = kindOf(r)
		}
		if kind == space && before > blank || before == letter && kind < joiner {
			break
		}
		before, end = kind, end+size
	}
	return text[:end]
}

// The kinds of character. The order matters to firstWord.
const (
	space uint8 = iota
	blank
	sign
	joiner
	letter
)

func kindOf(r rune) uint8 {
	switch {
	case unicode.IsLetter(r) || unicode.IsNumber(r):
		return letter
	case r == ' ':
		return space
	case unicode.IsSpace(r):
		return blank
	case r == '\'' || unicode.IsMark(r):
		return joiner
	}
	return sign
}

var asciiKinds = func() (kinds [utf8.RuneSelf]uint8) {
	for r := range rune(len(kinds)) {
		kinds[r] = kindOf(r)
	}
	return kinds
}()

func countWord(word string) int {
	const longest, low, odd = 128, 0xff, 0x9e3779b97f4a7c15
	if len(word) > longest {
		return encode(word)
	}
	// Any three digits are one token, so numbers of one length share a slot. maphash would need a copy for that.
	hash := seed
	for _, c := range []byte(word) {
		if c-'0' < 10 {
			c = '0'
		}
		hash = bits.RotateLeft64((hash^uint64(c))*odd, 32)
	}
	hash *= odd
	slot := &counts[hash>>(64-slotBits)]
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
