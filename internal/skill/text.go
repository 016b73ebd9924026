package skill

import (
	"bytes"
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	lineEnds   = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	paragraphs = regexp.MustCompile(`\n\s*\n`)
)

// Text returns a file's text, without a byte-order mark and with plain line ends.
func (f File) Text() (string, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), f.Data)
	if err != nil || !utf8.Valid(data) || bytes.ContainsRune(data, 0) {
		return "", errors.New("the file is not UTF-8 text; save it as UTF-8")
	}
	return lineEnds.Replace(string(data)), nil
}

// splitPassages cuts a document into paragraphs, each under its heading.
func splitPassages(source, text string) (passages []Passage) {
	const longest = 600 // characters, so that three passages fit the default budget in any language
	heading := ""
	for _, paragraph := range paragraphs.Split(text, -1) {
		paragraph = strings.TrimSpace(paragraph)
		for strings.HasPrefix(paragraph, "#") {
			heading, paragraph, _ = strings.Cut(paragraph, "\n")
			heading = strings.Trim(heading, "# ") + ": "
		}
		for runes := []rune(paragraph); len(runes) > 0; {
			end := len(runes)
			if end > longest {
				for end = longest; end > longest/2 && !strings.ContainsRune("\n.。!！?？", runes[end-1]); {
					end--
				}
			}
			passages = append(passages, Passage{source, heading + strings.TrimSpace(string(runes[:end]))})
			runes = runes[end:]
		}
	}
	return passages
}
