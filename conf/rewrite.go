package conf

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// A YAML encoder loses blank lines, anchors and some comments. So values are replaced in the text itself, and every line keeps its number.

var (
	yamlBreak = regexp.MustCompile(`\r\n|[\r\n\x{85}\x{2028}\x{2029}]`)
	nextLine  = regexp.MustCompile(`\n+`)
	comment   = regexp.MustCompile(`[ \t]*#[^\r\n\x{85}\x{2028}\x{2029}]*`)
	// properties are the anchor and the tag before a value.
	properties  = regexp.MustCompile(`^(?:[&!]\S*(?:\s+(?:#.*)?)+)*`)
	blockHeader = regexp.MustCompile(`^[|>][-+\d]*(?:` + comment.String() + `)?\s*`)
	quoted      = regexp.MustCompile(`(?s)^(?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')`)

	errNotRewritten = errors.New("its secrets cannot be told from the text around them; write each one in place, without an alias")
)

// rewrite returns the document of root with what value gives for each scalar, and with what note gives for each comment.
// It reads the result again, so that no secret can end up in a place for which it was not meant.
func rewrite(text []byte, root *setting, value func(*setting) *yaml.Node, note func(string) string) ([]byte, error) {
	w := rewriter{text: string(text), values: map[*yaml.Node]*yaml.Node{}, note: note, line: 1, column: 1}
	root.each(func(s *setting) { w.values[s.Node] = value(s) })
	w.visit(root.Node, false)
	w.copyTo(len(text))
	result := []byte(w.out.String())
	again, err := parse("", result)
	if err != nil || w.lost || again.flatten(func(s *setting) string { return s.Value }) != root.flatten(func(s *setting) string { return value(s).Value }) {
		return nil, errNotRewritten
	}
	return result, nil
}

type rewriter struct {
	text   string
	values map[*yaml.Node]*yaml.Node
	note   func(string) string

	out strings.Builder
	// copied is how much of the text is done. line and column are the parser's name for the offset at.
	copied, at, line, column int
	lost                     bool
}

// copyTo copies text that holds no scalar.
func (w *rewriter) copyTo(end int) {
	w.out.WriteString(comment.ReplaceAllStringFunc(w.text[w.copied:end], w.note))
	w.copied = end
}

// seek returns the offset of a node, which is not before the last one.
func (w *rewriter) seek(node *yaml.Node) int {
	for ; w.line < node.Line; w.line, w.column = w.line+1, 1 {
		if end := yamlBreak.FindStringIndex(w.text[w.at:]); end != nil {
			w.at += end[1]
		}
	}
	for ; w.column < node.Column; w.column++ {
		_, size := utf8.DecodeRuneInString(w.text[w.at:])
		w.at += size
	}
	return w.at
}

func (w *rewriter) visit(node *yaml.Node, isKey bool) {
	for i, child := range node.Content {
		w.visit(child, node.Kind == yaml.MappingNode && i%2 == 0)
	}
	if node.Kind != yaml.ScalarNode || node.Value == "" || w.lost {
		return
	}
	wanted, inUse := w.values[node]
	if isKey {
		wanted = node
	} else if !inUse { // another key overrides it, so nothing says whether it is secret
		wanted = scalarNode(redacted)
	}
	start := w.seek(node)
	start += len(properties.FindString(w.text[start:]))
	body := start + len(blockHeader.FindString(w.text[start:]))
	end := body + writtenLength(w.text[body:], node)
	if w.lost = end < body || start < w.copied; w.lost {
		return
	}
	written := w.text[body:end]
	switch {
	case wanted.Value == node.Value:
		w.copyTo(body)
	case node.Style&yaml.LiteralStyle != 0 && fitsBlock(node.Value, wanted.Value):
		w.copyTo(body)
		indent := w.text[len(strings.TrimRight(w.text[:body], " ")):body]
		written = nextLine.ReplaceAllString(strings.TrimSpace(wanted.Value), "${0}"+indent)
	default:
		w.copyTo(start)
		written = spell(wanted) + w.note(comment.FindString(w.text[start:body])) // that of a block's header
	}
	w.out.WriteString(written)
	w.copied = end
}

// writtenLength measures the scalar with which text begins, or returns -1 if that is not the node.
func writtenLength(text string, node *yaml.Node) int {
	if node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 {
		if found := quoted.FindString(text); found != "" {
			return len(found)
		}
		return -1
	}
	// Without quotes there are no escapes, and only the white space between the words may differ.
	rest := text
	for word := range strings.FieldsSeq(node.Value) {
		var found bool
		if rest, found = strings.CutPrefix(strings.TrimLeftFunc(rest, unicode.IsSpace), word); !found {
			return -1
		}
	}
	return len(text) - len(rest)
}

// fitsBlock reports whether a block's lines can be replaced under the same header.
func fitsBlock(old, value string) bool {
	ending := func(text string) string { return text[len(strings.TrimSpace(text)):] }
	return strings.TrimLeftFunc(old, unicode.IsSpace) == old && strings.TrimLeftFunc(value, unicode.IsSpace) == value && ending(old) == ending(value)
}

// spell writes a scalar on one line, in a form that is valid in a block and between braces.
func spell(node *yaml.Node) string {
	switch text := node.Value; {
	case node.Style == 0 && !strings.ContainsAny(text, ",?[]{}\n") && text[0] != '*':
		return text
	case node.Style != yaml.DoubleQuotedStyle && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }):
		return "'" + strings.ReplaceAll(text, "'", "''") + "'"
	}
	return strconv.Quote(node.Value)
}
