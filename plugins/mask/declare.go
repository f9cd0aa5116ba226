package mask

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
)

// declare gives Sluice the rules to check against the sources.
func (all rules) declare(c config) (declared []plugin.Rule, err error) {
	for _, r := range all {
		own := r.as(abi.Required)
		own.Hides, own.InEachTable = true, r.strict
		if declared = append(declared, own); !plugin.Lists(c.Optional, r.text) {
			declared = append(declared, r.choices()...)
		}
	}
	for _, text := range c.Reveal {
		r, err := parseRule(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("with.reveal: %s: %w", text, err)
		}
		declared = append(declared, r.as(abi.Reveal))
	}
	return declared, nil
}

func (r rule) as(kind abi.RuleKind) plugin.Rule {
	return plugin.Rule{Text: r.text, Kind: kind, Tables: plugin.Tables{r.table}, Column: r.column.String()}
}

// choices gives a rule for each side of a |. One that matches nothing may be a slip, or a name from before or after a rename.
func (r rule) choices() (choices []plugin.Rule) {
	for i, part := range r.parts {
		if !strings.Contains(part, "|") || strings.ContainsAny(part, "([") {
			continue
		}
		for choice := range strings.SplitSeq(part, "|") {
			parts := slices.Clone(r.parts)
			parts[i] = choice
			if narrowed, err := compile(r.text, parts); err == nil && choice != "" {
				narrowed.text += " (its choice " + strings.ReplaceAll(choice, ".*", "*") + ")"
				choices = append(choices, narrowed.as(abi.Choice))
			}
		}
	}
	return choices
}
