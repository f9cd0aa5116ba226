package conf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on depth and values count what aliases expand to, so a small file cannot stand for a huge one.
const (
	maxFileMiB = 1
	maxDepth   = 32
	maxValues  = 100_000
)

// parse returns the root of the one YAML document in text. Nodes keep their lines, for errors,
// and their spelling, so that a password such as 007 or 1e3 is not read as a number.
func parse(name string, text []byte) (*setting, error) {
	if len(text) > maxFileMiB<<20 {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxFileMiB)
	}
	root := &yaml.Node{Kind: yaml.MappingNode}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return (&expander{name: name}).expand(root, 1)
		case err != nil:
			line, reason := explainSyntax(err, text)
			return nil, &Error{File: name, Line: line, Reason: errors.New(reason)}
		case isNull(document.Content[0]):
		case root.Line > 0:
			return nil, &Error{File: name, Line: document.Line, Reason: errors.New("a second YAML document begins here; a file holds one")}
		default:
			root = document.Content[0]
		}
	}
}

// typos are the causes of syntax errors that are hard to see, and that the parser does not name.
var typos = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`(?m)^ *\t+ *[^\s#]`), "is indented with a tab; YAML needs spaces"},
	{regexp.MustCompile(`(?m)^[^#\n]*[\x{a0}\x{3000}]`), "has a non-breaking or full-width space; type a plain one"},
	{regexp.MustCompile(`(?m)^[ \w-]*：`), "has a full-width colon; type a plain one and a space"},
	{regexp.MustCompile("(?m)^```"), "is a Markdown fence; remove it"},
}

// syntaxError splits an error of the YAML library, which gives the line only as text.
var syntaxError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

func explainSyntax(err error, text []byte) (line int, reason string) {
	for _, typo := range typos {
		if at := typo.pattern.FindIndex(text); at != nil {
			return bytes.Count(text[:at[0]], []byte("\n")) + 1, "this line " + typo.advice
		}
	}
	parts := syntaxError.FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(parts[1])
	switch reason = parts[2]; {
	case strings.Contains(reason, "unknown anchor"):
		// The parser would quote the value, which may be a password.
		reason = "a value begins with * but names no anchor; put it in 'single quotes'"
	case strings.Contains(reason, "unknown escape"):
		reason += "; put a value that has backslashes in 'single quotes'"
	case strings.Contains(reason, "cannot start any token"):
		reason += "; put a value that begins with @, % or ` in 'single quotes'"
	}
	return line, reason
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

func scalarNode(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}

// expander turns the nodes of one document into settings.
type expander struct {
	name   string
	values int
}

func (e *expander) fail(node *yaml.Node, format string, args ...any) error {
	return &Error{File: e.name, Line: node.Line, Reason: fmt.Errorf(format, args...)}
}

func (e *expander) expand(node *yaml.Node, depth int) (*setting, error) {
	if e.values++; depth > maxDepth || e.values > maxValues {
		return nil, e.fail(node, "the file passes the limit of %d levels or %d values", maxDepth, maxValues)
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if !strings.HasPrefix(node.ShortTag(), "!!") || node.Anchor != "" && isNull(node) {
		return nil, e.fail(node, "put a value that begins with ! or & in 'single quotes'")
	}
	s := &setting{Node: node}
	for _, item := range node.Content {
		child, err := e.expand(item, depth+1)
		if err != nil {
			return nil, err
		}
		s.children = append(s.children, child)
	}
	if node.Kind == yaml.MappingNode {
		return s, e.pairKeys(s)
	}
	return s, nil
}

// pairKeys turns a mapping's keys and values into its own settings, followed by those that << adds.
func (e *expander) pairKeys(s *setting) error {
	var own, merged []*setting
	seen := map[string]bool{}
	for pair := range slices.Chunk(s.children, 2) {
		key, value := pair[0].Node, pair[1]
		if key.Kind != yaml.ScalarNode {
			return e.fail(key, "a key must be plain text; put a value that begins with { or [ in 'single quotes'")
		} else if key.ShortTag() != "!!merge" {
			value.key, own, seen[key.Value] = key, append(own, value), true
			continue
		}
		for _, block := range value.items() {
			if block.Kind != yaml.MappingNode {
				return e.fail(block.Node, "<< takes a block of keys, found %s", describe(block.Node))
			}
			merged = append(merged, block.children...)
		}
	}
	for _, child := range merged {
		if !seen[child.key.Value] {
			child.merged, own, seen[child.key.Value] = true, append(own, child), true
		}
	}
	s.children = own
	return nil
}

func describe(node *yaml.Node) string {
	switch {
	case node.Kind == yaml.MappingNode:
		return "a block of keys"
	case node.Kind == yaml.SequenceNode:
		return "a list"
	case strings.Contains(node.Value, "："):
		return "text with a full-width colon (：)"
	}
	return "a single value (a key needs a colon and a space after it)"
}
