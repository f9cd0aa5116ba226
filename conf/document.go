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
func parse(name string, text []byte) (*yaml.Node, error) {
	if len(text) > maxFileMiB<<20 {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, maxFileMiB)
	}
	root := &yaml.Node{Kind: yaml.MappingNode}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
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
			line = bytes.Count(text[:at[0]], []byte("\n")) + 1
			return line, fmt.Sprintf("line %d %s", line, typo.advice)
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

// enter resolves an alias and applies the limits. The caller lowers depth when it is done.
func (r *reader) enter(node *yaml.Node, key string) (*yaml.Node, error) {
	r.depth++
	r.values++
	if r.depth > maxDepth || r.values > maxValues {
		return nil, r.fail(node, "", fmt.Errorf("the file passes the limit of %d levels or %d values", maxDepth, maxValues))
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if !strings.HasPrefix(node.ShortTag(), "!!") || node.Anchor != "" && isNull(node) {
		return nil, r.fail(node, key, errors.New("put a value that begins with ! or & in 'single quotes'"))
	}
	return node, nil
}

type entry struct {
	key, value *yaml.Node
	merged     bool // it came through <<, so an earlier entry beats it
}

// entries lists a mapping's own entries, then those that it merges in.
func (r *reader) entries(node *yaml.Node, key string) ([]entry, error) {
	if node.Kind != yaml.MappingNode {
		return nil, r.fail(node, key, fmt.Errorf("expected lines of `key: value`, found %s", describe(node)))
	}
	var own, merged []entry
	for pair := range slices.Chunk(node.Content, 2) {
		switch {
		case pair[0].Kind != yaml.ScalarNode:
			return nil, r.fail(pair[0], key, errors.New("a key must be plain text; put a value that begins with { or [ in 'single quotes'"))
		case pair[0].ShortTag() != "!!merge":
			own = append(own, entry{key: pair[0], value: pair[1]})
		default:
			more, err := r.mergedEntries(pair[1], key)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	r.values += len(own)
	return append(own, merged...), nil
}

func (r *reader) mergedEntries(node *yaml.Node, key string) (merged []entry, err error) {
	defer func() { r.depth-- }()
	if node, err = r.enter(node, key); err != nil {
		return nil, err
	}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			more, err := r.mergedEntries(item, key)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
		return merged, nil
	}
	merged, err = r.entries(node, key)
	for i := range merged {
		merged[i].merged = true
	}
	return merged, err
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
