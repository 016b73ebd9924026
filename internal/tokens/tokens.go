// Package tokens measures text with a real tokenizer, o200k_base.
package tokens

import (
	"unicode/utf8"

	"skillbus/pkg/events"
)

// PerMessage is what a chat format adds around each message.
const PerMessage = 4

// Counted pairs text with its count.
func Counted(text string) events.Counted { return events.Counted{Text: text, Tokens: Count(text)} }

// Within reports whether text has at most limit tokens, and counts no further than it must.
func Within(text string, limit int) bool {
	for len(text) > limit && limit >= 0 {
		word := firstWord(text)
		limit -= countWord(word)
		text = text[len(word):]
	}
	return limit >= 0
}

// Clip returns the start of text, at most limit tokens long. It ends with an ellipsis if anything was cut, and cuts
// between words where it can, since half an identifier looks like another one.
func Clip(text string, limit int) events.Counted {
	const longWord = 48 // bytes
	used := 0
	for end := 0; end < len(text); {
		word := firstWord(text[end:])
		if used += countWord(word); used <= limit {
			end += len(word)
			continue
		}
		if len(word) > longWord {
			end += len(word) * (limit - used + countWord(word)) / countWord(word)
		}
		for {
			for end > 0 && !utf8.RuneStart(text[end]) {
				end--
			}
			end = wordStart(text, end, longWord)
			if clipped := Counted(text[:end] + "…"); clipped.Tokens <= limit || end == 0 {
				return clipped
			}
			end--
		}
	}
	return events.Counted{Text: text, Tokens: used}
}

// wordStart moves a cut back out of an identifier or an amount, unless that is further than most bytes.
func wordStart(text string, cut, most int) int {
	joined := func(c byte) bool { return c > ' ' && c < utf8.RuneSelf && c != '|' && c != ';' && c != '"' }
	for i := cut; i >= 0 && i >= cut-most; i-- {
		if i == 0 || !joined(text[i]) || !joined(text[i-1]) {
			return i
		}
	}
	return cut
}
