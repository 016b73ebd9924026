// Package secret takes a key out of text from a server that quotes its request back.
package secret

import (
	"encoding/base64"
	"fmt"
	"html"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// finders has a *finder for each secret. There are only as many as the environment has variables.
var finders sync.Map

type finder struct {
	// anchor is in every match of escaped, and much cheaper to look for.
	anchor  string
	escaped *regexp.Regexp
	base64  []string
}

// Hide replaces a secret as it is, as JSON, a URL or HTML would escape it, and as base64.
func Hide(text, secret, label string) string {
	known, ok := finders.Load(secret)
	if !ok {
		known, _ = finders.LoadOrStore(secret, newFinder(secret))
	}
	f, _ := known.(*finder)
	if text = strings.ReplaceAll(text, secret, label); f.anchor != secret && strings.Contains(text, f.anchor) {
		text = f.escaped.ReplaceAllLiteralString(text, label)
	}
	for _, encoded := range f.base64 {
		text = strings.ReplaceAll(text, encoded, label)
	}
	return text
}

func isPlain(r rune) bool { return r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) }

func newFinder(secret string) *finder {
	f := &finder{}
	for run := range strings.FieldsFuncSeq(secret, func(r rune) bool { return !isPlain(r) }) {
		if len(run) > len(f.anchor) {
			f.anchor = run
		}
	}
	// Escapers differ in which signs they touch, so each sign may be spelled in any way.
	var pattern strings.Builder
	for _, r := range secret {
		if isPlain(r) {
			pattern.WriteRune(r)
			continue
		}
		var percent strings.Builder
		for _, c := range []byte(string(r)) {
			fmt.Fprintf(&percent, "%%%02x", c)
		}
		extra := map[rune]string{' ': `|\+`, '\n': `|\\n`, '\r': `|\\r`, '\t': `|\\t`, '\f': `|\\f`, '\b': `|\\b`, '"': "|&quot;"}[r]
		fmt.Fprintf(&pattern, `(?i:%s|\\?%s|%s|\\u%04x|&#%d;|&#x%x;%s)`, regexp.QuoteMeta(html.EscapeString(string(r))), regexp.QuoteMeta(string(r)), percent.String(), r, r, r, extra)
	}
	f.escaped = regexp.MustCompile(pattern.String())
	// Within a longer text, such as "user:key", the secret may start at any of three offsets.
	for skipped := 0; skipped < 3 && len(secret)-skipped >= 6; skipped++ {
		whole := secret[skipped : len(secret)-(len(secret)-skipped)%3]
		f.base64 = append(f.base64, base64.StdEncoding.EncodeToString([]byte(whole)))
	}
	return f
}
