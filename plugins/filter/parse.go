package filter

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

const (
	maxLength = 64 << 10
	maxDepth  = 64
)

// node is an operator with its operands, or else a leaf: a column of an image, op, or a literal.
type node struct {
	operator      string
	operands      []*node
	image, column string
	literal       plugin.Value
}

var (
	token  = regexp.MustCompile(`(?s)-?\d+(?:\.\d+)?\b|[\w$\x{80}-\x{10FFFF}]+|'(?:[^']|'')*'|"(?:[^"]|"")*"|` + "`(?:[^`]|``)*`" + `|&&|\|\||[=!<>]=|\S`)
	number = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
)

type parser struct {
	tokens []string
	depth  int
	err    error
}

// parse reads an expression. An empty one is nil.
func parse(text string) (*node, error) {
	if len(text) > maxLength {
		return nil, fmt.Errorf("it is longer than the limit of %d bytes", maxLength)
	}
	p := parser{tokens: token.FindAllString(text, -1)}
	if len(p.tokens) == 0 {
		return nil, nil
	}
	n := p.or()
	if len(p.tokens) > 0 {
		p.expected("&&, || or the end")
	}
	return n, p.err
}

func (p *parser) expected(what string) {
	found := "the end"
	if len(p.tokens) > 0 {
		found = p.tokens[0]
	}
	if p.err == nil {
		p.tokens, p.err = nil, fmt.Errorf("expected %s, found %s", what, found)
	}
}

// accept takes the next token and returns it, if it is one of these.
func (p *parser) accept(choices ...string) string {
	if len(p.tokens) == 0 || !slices.Contains(choices, strings.ToLower(p.tokens[0])) {
		return ""
	}
	return strings.ToLower(p.next())
}

func (p *parser) next() string {
	t := p.tokens[0]
	p.tokens = p.tokens[1:]
	return t
}

func (p *parser) require(t string) {
	if p.accept(t) == "" {
		p.expected(t)
	}
}

func (p *parser) list(operator, separator string, item func() *node) *node {
	n := &node{operator: operator, operands: []*node{item()}}
	for p.accept(separator) != "" {
		n.operands = append(n.operands, item())
	}
	return n
}

func (p *parser) or() *node {
	return p.list("||", "||", func() *node { return p.list("&&", "&&", p.condition) })
}

func (p *parser) condition() *node {
	defer func() { p.depth-- }()
	if p.depth++; p.depth > maxDepth {
		p.expected(fmt.Sprintf("at most %d levels of nesting", maxDepth))
	}
	if p.accept("!") != "" {
		return &node{operator: "!", operands: []*node{p.condition()}}
	}
	if p.accept("(") != "" {
		defer p.require(")")
		return p.or()
	}
	left := p.operand()
	compare := func(operator string) *node { return &node{operator: operator, operands: []*node{left, p.operand()}} }
	if p.accept("in") != "" {
		p.require("[")
		defer p.require("]")
		return p.list("||", ",", func() *node { return compare("==") })
	}
	operator := p.accept("==", "!=", "<", "<=", ">", ">=")
	if operator == "" {
		p.expected("==, !=, <, <=, >, >= or in")
	}
	return compare(operator)
}

func (p *parser) operand() *node {
	switch word := p.accept("before", "after", "row", "op", "null", "true", "false"); word {
	case "":
		return &node{literal: p.literal()}
	case "null":
		return &node{literal: plugin.Null()}
	case "true":
		return &node{literal: plugin.Int(1)}
	case "false":
		return &node{literal: plugin.Int(0)}
	case "op":
		return &node{image: word}
	default:
		if p.require("."); len(p.tokens) == 0 {
			p.expected("a column's name")
			return nil
		}
		return &node{image: word, column: unquote(p.next())}
	}
}

func (p *parser) literal() plugin.Value {
	switch {
	case len(p.tokens) == 0:
	case number.MatchString(p.tokens[0]):
		digits := p.next()
		if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
			return plugin.Int(n)
		}
		return plugin.Value{Kind: abi.Decimal, Data: []byte(digits)}
	case len(p.tokens[0]) > 1 && strings.Contains(`'"`, p.tokens[0][:1]):
		return plugin.Text(unquote(p.next()))
	}
	p.expected("before.COLUMN, after.COLUMN, row.COLUMN, op, a number, quoted text or null")
	return plugin.Value{}
}

func unquote(t string) string {
	if quote := t[:1]; len(t) > 1 && strings.Contains("'\"`", quote) {
		return strings.ReplaceAll(t[1:len(t)-1], quote+quote, quote)
	}
	return t
}
