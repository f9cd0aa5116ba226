package conf

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxFileBytes = 1 << 20

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB", path)
	}
	return text, err
}

func parseFile(path string) (*yaml.Node, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return parse(path, text)
}

// parse returns the root of the one YAML document in text. Nodes keep their lines, for errors,
// and their spelling, so that a password such as 007 or 1e3 is not read as a number.
func parse(name string, text []byte) (*yaml.Node, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of 1 MiB", name)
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
	case strings.Contains(reason, "UTF-8"):
		reason = "the text is not UTF-8; save the file as UTF-8"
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

// nestedNode is a document that sets one dotted key.
func nestedNode(key, value string) *yaml.Node {
	first, rest, nested := strings.Cut(key, ".")
	inner := scalarNode(value)
	if nested {
		inner = nestedNode(rest, value)
	}
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{scalarNode(first), inner}}
}
