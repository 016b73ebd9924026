package classify

import (
	"strings"
	"unicode"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// A token is a word, or one character of a script that puts no spaces between words.
type token struct {
	text     string
	unspaced bool
}

// tokenize folds width, case and Latin accents, and drops punctuation.
func tokenize(text string) []token {
	text = fold(text)
	tokens := make([]token, 0, len(text)/3+1)
	start := -1
	endWord := func(end int) {
		if start >= 0 {
			tokens = append(tokens, token{text: text[start:end]})
			start = -1
		}
	}
	for i, r := range text {
		switch {
		case isUnspaced(r) || unicode.Is(unicode.So, r): // So holds the emoji
			endWord(i)
			tokens = append(tokens, token{text: string(r), unspaced: true})
		case unicode.IsLetter(r) || unicode.IsNumber(r) || start >= 0 && unicode.IsMark(r):
			if start < 0 {
				start = i
			}
		default:
			endWord(i)
		}
	}
	endWord(len(text))
	return tokens
}

func fold(text string) string {
	text = cases.Fold().String(norm.NFKD.String(strings.ToValidUTF8(text, " ")))
	return norm.NFC.String(strings.Map(func(r rune) rune {
		// People type "cafe" and "dont". The marks of other scripts are vowels, and stay.
		accent := r >= 0x300 && r <= 0x36f
		if accent || r == '\'' || r == '’' || r >= 0xad && unicode.In(r, unicode.Cf, unicode.Variation_Selector) {
			return -1
		}
		if r == '您' { // the polite form of the same word
			return '你'
		}
		return r
	}, text))
}

func isUnspaced(r rune) bool {
	// Hangul has spaces, but its syllables carry meaning as Han characters do.
	return r >= 0xe00 && (unicode.IsLetter(r) || unicode.IsMark(r)) && unicode.In(r,
		unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul,
		unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
}

// clip keeps the two ends of a long text, where people put what they are asking for.
func clip(text string) string {
	const end = 2048
	if len(text) <= 2*end {
		return text
	}
	return text[:end] + " " + text[len(text)-end:] // fold drops a rune that is cut in two
}

// canonical is the same for texts that differ only in case, width, accents and punctuation.
func canonical(text string, tokens []token) string {
	if len(tokens) == 0 {
		return strings.TrimSpace(fold(text)) // "?" can be a trigger
	}
	var b strings.Builder
	for _, t := range tokens {
		b.WriteString(t.text)
		b.WriteByte(' ')
	}
	return b.String()
}
