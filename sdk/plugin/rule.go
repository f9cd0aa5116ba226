package plugin

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Rule is a part of a plugin's settings that names tables, and perhaps columns of them.
// Sluice checks it against the sources before any row flows, so that a typo in a name does not go unnoticed.
type Rule struct {
	// Text is the rule as the user wrote it.
	Text   string
	Kind   abi.RuleKind
	Tables Tables
	// Column is an RE2 pattern. It is empty in a rule about tables alone.
	Column string
	// Hides says that the plugin replaces or drops the columns that the rule matches.
	Hides bool
	// InPart says that it hides only a part of each value. Sluice then refuses such a column if it may hold a hidden one's values.
	InPart bool
	// InEachTable refuses a selected table that has no such column, unless that was dropped from it.
	InEachTable bool
}

// Rules returns a required rule for each pattern.
func (t Tables) Rules() (rules []Rule) {
	for _, p := range t {
		rules = append(rules, Rule{Text: p.source, Tables: Tables{p}})
	}
	return rules
}

// Lists tells whether a list in a plugin's settings has a name or a rule, in any letter case.
func Lists(list []string, text string) bool {
	return slices.ContainsFunc(list, func(other string) bool { return strings.EqualFold(strings.TrimSpace(other), strings.TrimSpace(text)) })
}

func (p *Plugin) writeConfiguration(w *codec.Writer) error {
	for _, text := range p.Optional {
		if !slices.ContainsFunc(p.Rules, func(r Rule) bool { return Lists([]string{text}, r.Text) }) {
			return errors.New("with.optional lists " + text + ", which is not among the rules: spell it in the same way")
		}
	}
	w.U8(flag(p.WithholdSQL, codec.WithholdSQL) | flag(len(p.Rules) > 0, codec.HasRules))
	if len(p.Rules) == 0 {
		return nil
	}
	w.U32(len(p.Rules))
	for _, r := range p.Rules {
		if r.Kind != abi.Reveal && Lists(p.Optional, r.Text) {
			r.Kind = abi.Optional
		}
		w.Str(r.Text)
		w.U8(uint8(r.Kind))
		w.U8(flag(r.Hides, codec.RuleHides) | flag(r.InEachTable, codec.RuleInEachTable) | flag(r.InPart, codec.RuleInPart))
		w.U32(len(r.Tables))
		for _, pattern := range r.Tables {
			w.Str(pattern.source)
		}
		w.Str(r.Column)
	}
	return nil
}

func flag(set bool, bit uint8) uint8 {
	if set {
		return bit
	}
	return 0
}
