package mask

import "strings"

func emails(text string) string {
	out := editor{source: text}
	for from := 0; ; {
		offset := strings.IndexByte(text[from:], '@')
		if offset < 0 {
			return out.result()
		}
		sign := from + offset
		from = sign + 1
		start := sign
		for start > out.done && (isAlnum(text[start-1]) || strings.IndexByte("._%+-", text[start-1]) >= 0) {
			start--
		}
		if length := domainLength(text[from:]); start < sign && length > 0 {
			out.replace(start, from+length, email)
			from += length
		}
	}
}

// domainLength measures the domain that text starts with. It must end in letters, which a version such as 1.2.0 does not.
func domainLength(text string) (length int) {
	for i := 0; i < len(text) && (isAlnum(text[i]) || text[i] == '-' || text[i] == '.'); i++ {
		if text[i] != '.' {
			continue
		}
		if i == 0 || !isAlnum(at(text, i+1)) {
			break
		}
		end := i + 1
		for isLetter(at(text, end)) {
			end++
		}
		if end-i > 2 {
			length = end
		}
	}
	return length
}
