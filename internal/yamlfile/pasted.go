package yamlfile

import (
	"regexp"
	"strings"
)

var (
	fenced    = regexp.MustCompile("(?s)\\A(\\s*)(?:`{3,}|~{3,})[ \\t]*\\w*[ \\t]*\\n(.*\\n)(?:`{3,}|~{3,})\\s*\\z")
	fenceLine = regexp.MustCompile("(?m)^(```|~~~)")
	// YAML would take "key:" and a no-break space for the start of one long text, without a word.
	gluedKey = regexp.MustCompile(`(?m)((?:^[ -]*|[{,] *)[\w-]+:)[\x{00a0}\x{3000}]`)
)

// Unfence removes a Markdown code fence from around a whole text, and leaves each line its number.
func Unfence(text string) string {
	if start := strings.TrimSpace(text); !strings.HasPrefix(start, "```") && !strings.HasPrefix(start, "~~~") {
		return text
	}
	if parts := fenced.FindStringSubmatch(text); parts != nil {
		return parts[1] + "\n" + parts[2]
	}
	return text
}

// unpaste undoes what copying from a chat or a web page does to YAML.
func unpaste(text string) string {
	if text = Unfence(text); strings.ContainsAny(text, "\u00a0\u3000") {
		return gluedKey.ReplaceAllString(text, "$1 ")
	}
	return text
}
