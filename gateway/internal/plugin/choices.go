package plugin

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

const (
	maxChoices = 256
	// maxClassChoices is the size of the largest class that counts as choices. The parser turns ab|ac into a[bc].
	maxClassChoices = 8
)

// Choices expands the | in an RE2 pattern, at any depth, into patterns without groups or anchors.
// It returns nil for a pattern that is not valid, or has too many.
func Choices(source string) []string {
	parsed, err := syntax.Parse(source, syntax.Perl|syntax.DotNL)
	if err != nil {
		return nil
	}
	return expand(parsed)
}

func expand(re *syntax.Regexp) (choices []string) {
	switch re.Op {
	case syntax.OpLiteral:
		return []string{regexp.QuoteMeta(string(re.Rune))}
	case syntax.OpEmptyMatch, syntax.OpBeginText, syntax.OpEndText:
		return []string{""}
	case syntax.OpAnyChar:
		return []string{"."}
	case syntax.OpCapture:
		return expand(re.Sub[0])
	case syntax.OpStar, syntax.OpPlus:
		if re.Sub[0].Op == syntax.OpAnyChar {
			return []string{".*"}
		}
	case syntax.OpCharClass:
		for i := 0; i < len(re.Rune); i += 2 {
			for c := re.Rune[i]; c <= re.Rune[i+1] && len(choices) <= maxClassChoices; c++ {
				choices = append(choices, regexp.QuoteMeta(string(c)))
			}
		}
		if len(choices) <= maxClassChoices {
			return choices
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			more := expand(sub)
			if choices = append(choices, more...); more == nil || len(choices) > maxChoices {
				return nil
			}
		}
		return choices
	case syntax.OpConcat:
		choices = []string{""}
		for _, sub := range re.Sub {
			choices = joinEach(choices, expand(sub))
		}
		return choices
	default:
	}
	return []string{re.String()}
}

func joinEach(starts, ends []string) (joined []string) {
	if len(starts)*len(ends) > maxChoices {
		return nil
	}
	for _, start := range starts {
		for _, end := range ends {
			joined = append(joined, start+end)
		}
	}
	return joined
}

var asWritten = strings.NewReplacer(".*", "*", `\`, "")

// choices gives a rule for each side of a |. One that matches nothing may be a typo, or a name from before or after a rename.
func (r *rule) choices() (choices []*rule) {
	add := func(of *pattern, narrow func(*rule, *pattern)) {
		if !strings.Contains(of.source, "|") {
			return
		}
		for _, source := range Choices(of.source) {
			if re := compilePattern(source); re != nil {
				choice := *r
				choice.kind, choice.inEachTable, choice.text = abi.Choice, false, r.text+" (its choice "+asWritten.Replace(source)+")"
				narrow(&choice, &pattern{re, source})
				choices = append(choices, &choice)
			}
		}
	}
	// A list of patterns has a rule for each, and a column that is not hidden need not be in each table.
	if len(r.tables) == 1 && (r.column == nil || r.hides) {
		add(r.tables[0], func(choice *rule, p *pattern) { choice.tables = []*pattern{p} })
	}
	if r.column != nil {
		add(r.column, func(choice *rule, p *pattern) { choice.column = p })
	}
	return choices
}
