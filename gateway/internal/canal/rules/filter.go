// Package rules implements Canal's table filters, topic rules and partition rules.
package rules

import (
	"fmt"

	"github.com/sluice-cdc/sluice/conf"
)

// MaxFilterSize is the length of the longest filter.
const MaxFilterSize = 256 << 10

// ParseFilter compiles comma-separated Perl patterns, one of which must match a whole name.
// An empty filter matches every name.
func ParseFilter(text string) (*conf.Matcher, error) {
	if len(text) > MaxFilterSize {
		return nil, fmt.Errorf("the filter has %d bytes, and the limit is %d", len(text), MaxFilterSize)
	}
	return compile(SplitFilter(text)...)
}

func compile(patterns ...string) (*conf.Matcher, error) {
	matcher, err := conf.Tables{Include: patterns, Lookaround: true}.Matcher()
	if err != nil {
		return nil, fmt.Errorf("bad pattern: %.300s", err)
	}
	return matcher, nil
}

// SplitFilter cuts a filter at the commas that are neither escaped nor inside brackets.
func SplitFilter(text string) []string {
	var patterns []string
	depth, start, inClass := 0, 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case inClass || c == '[':
			inClass = c != ']'
		case c == '(' || c == '{':
			depth++
		case c == ')' || c == '}':
			depth = max(depth-1, 0)
		case c == ',' && depth == 0:
			if i > start {
				patterns = append(patterns, text[start:i])
			}
			start = i + 1
		}
	}
	if start < len(text) {
		patterns = append(patterns, text[start:])
	}
	return patterns
}
