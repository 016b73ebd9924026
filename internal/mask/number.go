package mask

import "strings"

const (
	minDigits = 8
	maxDigits = 19
	maxGroups = 7
)

// number is groups of digits, as in "+1 (415) 555-0132".
type number struct {
	plus   bool
	dotted bool
	digits [maxDigits]byte
	length int
	// shape has the size of each group, as a digit: "1334".
	shape  [maxGroups]byte
	groups int
}

func numbers(text string) string {
	out := editor{source: text}
	for i := 0; i < len(text); i++ {
		if !isDigit(text[i]) {
			continue
		}
		if end, label := match(text, i); label != "" && !inIdentifier(text, i) {
			start := i
			if at(text, start-1) == '+' {
				start--
			}
			if at(text, start-1) == '(' && strings.Count(text[i:end], ")") > strings.Count(text[i:end], "(") {
				start--
			}
			out.replace(start, end, label)
			i = end
		}
		for isDigit(at(text, i)) {
			i++
		}
	}
	return out.result()
}

// match finds the longest run of groups from text[i] that is something to mask.
func match(text string, i int) (end int, label string) {
	n := number{plus: at(text, i-1) == '+'}
	for n.groups < maxGroups {
		start := i
		for ; isDigit(at(text, i)) || n.length == 17 && at(text, i)|0x20 == 'x'; i++ {
			if n.length == maxDigits {
				return end, label
			}
			n.digits[n.length] = text[i]
			n.length++
		}
		n.shape[n.groups] = byte('0' + i - start)
		n.groups++
		if n.length >= minDigits && endsAt(text, i) {
			if found := n.kind(); found != "" {
				end, label = i, found
			}
			// Most of the world's numbers are complete by now, and what follows is a quantity or a date.
			if label == phone && n.length >= 11 {
				break
			}
		}
		width := separator(text[i:])
		if width == 0 {
			break
		}
		n.dotted = n.dotted || text[i] == '.'
		i += width
	}
	return end, label
}

// separator measures what text starts with, if it joins two groups of digits.
func separator(text string) int {
	switch at(text, 0) {
	case ' ', '-', '.', '(', ')':
		if isDigit(at(text, 1)) {
			return 1
		}
		if isDigit(at(text, 2)) && (text[:2] == ") " || text[:2] == " (" || text[:2] == ")-") {
			return 2
		}
	}
	return 0
}

// endsAt is false inside an amount or a longer code.
func endsAt(text string, i int) bool {
	c := at(text, i)
	return !isAlnum(c) && (c != '.' && c != '-' || !isDigit(at(text, i+1)))
}

// inIdentifier reports whether the digits at i are the tail of a code or a fraction, as in SF13812345678.
func inIdentifier(text string, i int) bool {
	end := i
	switch c := at(text, i-1); {
	case c == '.':
		return isDigit(at(text, i-2))
	case c == '-' || c == '_':
		if end--; !isAlnum(at(text, end-1)) {
			return false
		}
	case !isLetter(c):
		return false
	}
	start := end
	for isLetter(at(text, start-1)) {
		start--
	}
	if at(text, start-1) == '\\' && end-start == 1 {
		return false // an escape, such as \n, in quoted JSON
	}
	for _, label := range [...]string{"tel", "phone", "mobile", "cell", "call", "card", "visa", "ssn", "wx", "vx"} {
		if strings.EqualFold(text[start:end], label) {
			return false
		}
	}
	return true
}
