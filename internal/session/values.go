package session

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"skillbus/internal/tool"
)

const (
	digits  = "0123456789"
	months  = `(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)`
	numeral = `[一二两三四五六七八九十百千万零]`
)

var (
	// unit is what may follow a number, and belongs to it.
	unit = regexp.MustCompile(`^(?i:(?: of)? ` + months + `\b(?:,? \d{4}\b)?|, 20\d\d\b| ?(?:%|€|(?:[ap]m|usd|eur|gbp|cny|rmb|yuan|dollars?|euros?)\b)|(?:[年月日号点万元块分天晚件个人折]\d*)+)`)
	// spelled finds dates and amounts that have no digit. It is slow, so it runs only near one of its signs.
	spelled = regexp.MustCompile(`(?i:\b(?:(?:next|this|last) )?(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|\b(?:day after )?tomorrow\b)` +
		`|` + numeral + `+(?:月` + numeral + `+[日号]|元|块钱)|[上下本这]?(?:周|星期)[一二三四五六日天]|[明后]天`)
	// Each sign has the bytes that a match may take before and after it.
	spelledSigns = []struct {
		text          string
		before, after int
	}{{"day", 11, 1}, {"omorrow", 11, 1}, {"月", 9, 12}, {"元", 45, 0}, {"块钱", 45, 0}, {"周", 3, 3}, {"星期", 3, 3}, {"明天", 0, 0}, {"后天", 0, 0}}
)

func isWordByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || isDigit(c) || c == '_'
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// words yields where each word starts and ends. A word may have signs within it, as "1,250.00" and "a@b.c" do.
func words(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		for start := 0; start < len(text); start++ {
			if !isWordByte(text[start]) {
				continue
			}
			end := start + 1
			for end < len(text) && (isWordByte(text[end]) || end+1 < len(text) && joins(text[end-1], text[end], text[end+1])) {
				end++
			}
			if !yield(start, end) {
				return
			}
			start = end
		}
	}
}

func joins(before, sign, after byte) bool {
	switch sign {
	case '-', '.', '/', '@', '+':
		return isWordByte(after)
	case ',', ':':
		return isDigit(before) && isDigit(after)
	}
	return false
}

// isCode reports whether a word is like "ABX-QR", which is an identifier though it has no digit.
func isCode(word string) bool {
	return len(word) >= 4 && !strings.ContainsFunc(word, unicode.IsLower) && strings.ContainsFunc(word, unicode.IsUpper)
}

// Identifiers returns the words of a text that could name one thing, each once: codes, addresses, dates and long
// numbers, but not prices or times.
func Identifiers(text string) []string {
	return slices.DeleteFunc(appendIdentifiers(nil, text), repeated())
}

// repeated returns a function that reports whether it has been given a text before.
func repeated() func(string) bool {
	seen := map[string]bool{}
	return func(text string) bool {
		known := seen[text]
		seen[text] = true
		return known
	}
}

func appendIdentifiers(ids []string, text string) []string {
	text = tool.Narrow(text)
	for start, end := range words(text) {
		word, numerals, signs := text[start:end], 0, 0
		for _, c := range []byte(word) {
			if isDigit(c) {
				numerals++
			} else if c == '.' || c == ',' || c == ':' {
				signs++
			}
		}
		measure := signs > 0 && numerals+signs == len(word)
		if len(word) < 4 || measure || numerals < 3 && !strings.Contains(word, "@") && (len(word) < 6 || !isCode(word)) {
			continue
		}
		if start > 0 && text[start-1] == '#' {
			word = text[start-1 : end]
		}
		ids = append(ids, word)
	}
	return ids
}

// exactValues returns the identifiers, amounts and dates in a text, each once, and with the word or unit that says what
// it is.
func exactValues(text string) (values []string) {
	const longestUnit = 32
	text = tool.Narrow(text)
	seen, done := map[string]bool{}, 0
	add := func(value string) {
		// A lone digit is nearly always the number of a list's item.
		if len(value) > 1 && !seen[value] {
			seen[value], values = true, append(values, value)
		}
	}
	for start, end := range words(text) {
		if word := text[start:end]; start < done || !strings.ContainsAny(word, digits+"@") && !isCode(word) {
			continue
		}
		end += len(unit.FindString(text[end:min(end+longestUnit, len(text))]))
		add(label(text[done:start]) + text[start:end])
		done = end
	}
	for _, stretch := range nearSigns(text) {
		for _, value := range spelled.FindAllString(stretch, -1) {
			add(value)
		}
	}
	return values
}

// nearSigns returns, in order, the stretches of a text in which spelled could match.
func nearSigns(text string) (stretches []string) {
	var spans [][2]int
	for _, sign := range spelledSigns {
		for from := 0; ; {
			i := strings.Index(text[from:], sign.text)
			if i < 0 {
				break
			}
			from += i + len(sign.text)
			start, end := max(0, from-len(sign.text)-sign.before), min(len(text), from+sign.after)
			for start > 0 && from-start < 64 && (isWordByte(text[start-1]) || !utf8.RuneStart(text[start])) {
				start--
			}
			spans = append(spans, [2]int{start, end})
		}
	}
	slices.SortFunc(spans, func(a, b [2]int) int { return a[0] - b[0] })
	for i := 0; i < len(spans); {
		start, end := spans[i][0], spans[i][1]
		for i++; i < len(spans) && spans[i][0] <= end; i++ {
			end = max(end, spans[i][1])
		}
		stretches = append(stretches, text[start:end])
	}
	return stretches
}

// label returns the end of the text before a value: its sign, and one word or up to three Chinese characters.
func label(before string) string {
	rest := strings.TrimRight(before, "#$¥￥€£+-")
	spaced := strings.TrimRight(rest, ": ")
	if word := strings.TrimRightFunc(spaced, func(r rune) bool { return r < utf8.RuneSelf && unicode.IsLetter(r) }); len(spaced)-len(word) >= 3 {
		return before[len(word):]
	}
	for range 3 {
		if r, size := utf8.DecodeLastRuneInString(rest); unicode.Is(unicode.Han, r) {
			rest = rest[:len(rest)-size]
		}
	}
	return before[len(rest):]
}
