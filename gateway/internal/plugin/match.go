package plugin

import (
	"regexp"
	"regexp/syntax"
)

// The time limit cannot interrupt an import, so a pattern and a name must be quick to match.
const (
	maxPattern     = 4 << 10
	maxMatchedName = 1 << 10
	// maxPatternSteps bounds the compiled form, which counted repeats multiply.
	maxPatternSteps = 8 << 10
)

// The results of match.
const (
	noMatch = iota
	matched
	badPattern
)

// match lends the gateway's table patterns to languages that would need a library for them.
func (g *guest) match(stack []uint64) {
	source, name := g.view("match", stack[0], stack[1]), g.view("match", stack[2], stack[3])
	if len(source) > maxPattern || len(name) > maxMatchedName {
		g.abort(guestErrorf("it gave match a pattern of over %d bytes, or a name of over %d", maxPattern, maxMatchedName))
	}
	switch pattern := compilePattern(string(source)); {
	case pattern == nil:
		stack[0] = badPattern
	case pattern.Match(name):
		stack[0] = matched
	default:
		stack[0] = noMatch
	}
}

// compilePattern returns nil for a pattern that is not valid, or too large.
func compilePattern(source string) *regexp.Regexp {
	pattern, _ := compileWithin(source, maxPatternSteps)
	return pattern
}

func compileWithin(source string, room int) (pattern *regexp.Regexp, size int) {
	if len(source) > room {
		return nil, 0
	}
	parsed, err := syntax.Parse(source, syntax.Perl) // alone first, so that it cannot close the group around it
	if err != nil || steps(parsed) > room {
		return nil, 0
	}
	pattern, _ = regexp.Compile(`(?is)^(?:` + source + `)$`)
	return pattern, steps(parsed)
}

func steps(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += steps(sub)
	}
	return size * max(1, re.Min, re.Max)
}
