package yamlfile

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// Limits on a document once its aliases are expanded.
const (
	maxNodes = 200_000
	maxDepth = 64
	maxBytes = 16 << 20
)

var syntaxError = regexp.MustCompile(`^yaml: (?:line (\d+): )?(.*)`)

// bareQuestion matches a question mark that is in brackets, and not in quotes.
var bareQuestion = regexp.MustCompile(`^[{\[](?:[^"'?]|"[^"]*"|'[^']*')*\?`)

// Parse reads a document of keys and values, with its aliases expanded. It returns nil after a problem.
func Parse(file, text string, problems *Problems) *yaml.Node {
	text = unpaste(text)
	decoder := yaml.NewDecoder(strings.NewReader(text))
	root := &yaml.Node{Kind: yaml.MappingNode, Line: 1}
	for found := false; ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			reportSyntax(file, text, err, problems)
			return nil
		}
		if body := document.Content[0]; !isNull(body) {
			if found {
				problems.Errorf(Place{File: file, Line: body.Line}, `a second document starts here; remove the "---" above it`)
				return nil
			}
			root, found = body, true
		}
	}
	if root.Kind != yaml.MappingNode {
		problems.Errorf(Place{File: file, Line: root.Line}, `expected "key: value" lines%s`, hint(text, root.Line))
		return nil
	}
	left := &budget{maxNodes, maxBytes}
	if root = expand(root, 0, left); left.spent() {
		problems.Errorf(Place{File: file}, "the file nests deeper than %d, or holds more than %d values or %d MiB with its aliases expanded", maxDepth, maxNodes, maxBytes>>20)
		return nil
	}
	return root
}

func reportSyntax(file, text string, err error, problems *Problems) {
	line, message := 1, err.Error()
	if parts := syntaxError.FindStringSubmatch(message); parts != nil {
		line, _ = strconv.Atoi(parts[1])
		message = parts[2]
	}
	// The parser gives no line for these.
	if at := strings.IndexFunc(text, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }); at >= 0 && strings.HasPrefix(message, "control characters") {
		problems.Errorf(Place{File: file, Line: 1 + strings.Count(text[:at], "\n")}, "not valid YAML: remove the control character at %+.8q", text[at:])
		return
	}
	problems.Errorf(Place{File: file, Line: line}, "not valid YAML: %s%s", message, hint(text, line))
}

// hint names the usual slip near a line. The parser's line may be one out, either way.
func hint(text string, line int) string {
	if fence := fenceLine.FindString(text); fence != "" {
		return "; remove the " + fence + " lines, and whatever is outside them"
	}
	lines := strings.Split(text, "\n")
	first := min(max(line-1, 0), len(lines))
	for _, near := range slices.Concat(lines[first:min(first+2, len(lines))], lines[max(first-1, 0):first]) {
		key, value, found := strings.Cut(near, ": ")
		switch {
		case strings.HasPrefix(strings.TrimSpace(near), "#"):
		case strings.HasPrefix(strings.TrimLeft(near, " "), "\t"):
			return "; indent with spaces, not tabs"
		case strings.ContainsAny(key, "\u00a0\u3000"):
			return "; use ordinary spaces, not no-break or full-width ones"
		case strings.Contains(key, "："):
			return `; write ": " after a key, not the full-width "："`
		case !found && strings.Contains(key, ":") && !strings.HasSuffix(key, ":"):
			return `; put a space after the ":"`
		case strings.Contains(value, `\`) && strings.HasPrefix(value, `"`):
			return "; put text with backslashes in single quotes"
		case strings.Contains(value, ": ") && !strings.HasPrefix(value, "{"), strings.HasPrefix(value, "{{"):
			return `; put quotes around text that holds ": " or starts with "{{"`
		case bareQuestion.MatchString(value):
			return `; inside { } or [ ], put quotes around text that holds "?"`
		}
	}
	return ""
}

// budget is what is left of a document's limits.
type budget struct{ nodes, bytes int }

func (b *budget) spent() bool { return b.nodes < 0 || b.bytes < 0 }

// expand copies a tree with each alias and merge key replaced by what it names.
func expand(node *yaml.Node, depth int, left *budget) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if left.nodes, left.bytes = left.nodes-1, left.bytes-len(node.Value); left.spent() || depth > maxDepth {
		left.nodes = -1
		return node
	}
	expanded := *node
	expanded.Content = make([]*yaml.Node, 0, len(node.Content))
	for _, child := range node.Content {
		expanded.Content = append(expanded.Content, expand(child, depth+1, left))
	}
	if node.Kind == yaml.MappingNode && !left.spent() {
		merge(&expanded)
	}
	return &expanded
}

func merge(mapping *yaml.Node) {
	var own, borrowed []*yaml.Node
	for key, value := range Entries(mapping) {
		switch merges := key.ShortTag() == "!!merge"; {
		case merges && value.Kind == yaml.MappingNode:
			borrowed = append(borrowed, value)
		case merges && value.Kind == yaml.SequenceNode && !slices.ContainsFunc(value.Content, isNoMapping):
			borrowed = append(borrowed, value.Content...)
		default:
			own = append(own, key, value)
		}
	}
	if mapping.Content = own; borrowed == nil {
		return
	}
	given := map[string]bool{}
	for key := range Entries(mapping) {
		given[Fold(key.Value)] = true
	}
	for _, other := range borrowed {
		for key, value := range Entries(other) {
			if name := Fold(key.Value); !given[name] {
				given[name], mapping.Content = true, append(mapping.Content, key, value)
			}
		}
	}
}

func isNoMapping(node *yaml.Node) bool { return node.Kind != yaml.MappingNode }
