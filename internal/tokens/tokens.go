// Package tokens measures text with a real tokenizer, o200k_base.
package tokens

import (
	"sync"
	"unicode/utf8"

	"github.com/tiktoken-go/tokenizer/codec"

	"skillbus/pkg/events"
)

// PerMessage is what a chat format adds around each message.
const PerMessage = 4

// The tokenizer takes quadratic time on one endless word, so it is given text in pieces.
const pieceBytes = 2048

var encoding = sync.OnceValue(codec.NewO200kBase)

// Count returns the number of tokens in text.
func Count(text string) (total int) {
	for text != "" {
		piece := head(text, pieceBytes)
		n, err := encoding().Count(piece)
		if err != nil {
			n = len(piece) // no text has more tokens than bytes
		}
		total += n
		text = text[len(piece):]
	}
	return total
}

// Counted pairs text with its count.
func Counted(text string) events.Counted { return events.Counted{Text: text, Tokens: Count(text)} }

// Within reports whether text has at most limit tokens, and counts no further than it must.
func Within(text string, limit int) bool {
	for len(text) > limit && limit >= 0 {
		piece := head(text, pieceBytes)
		limit -= Count(piece)
		text = text[len(piece):]
	}
	return limit >= 0
}

// Clip returns the start of text, at most limit tokens long. It ends with an ellipsis if anything was cut.
func Clip(text string, limit int) events.Counted {
	const longestToken = 16 // in bytes, but for rare runs
	kept := head(text, limit*longestToken)
	count := Count(kept)
	if kept == text && count <= limit {
		return events.Counted{Text: text, Tokens: count}
	}
	for count >= limit && kept != "" {
		kept = head(kept, len(kept)*(limit-1)/max(count, 1))
		count = Count(kept)
	}
	return events.Counted{Text: kept + "…", Tokens: count + 1}
}

// head returns at most size bytes of text, in whole characters.
func head(text string, size int) string {
	if len(text) <= size {
		return text
	}
	size = max(size, 0)
	for back := 0; back < utf8.UTFMax && size > 0 && !utf8.RuneStart(text[size]); back++ {
		size--
	}
	return text[:size]
}
