package plugin

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
	sdk "github.com/sluice-cdc/sluice/sdk/plugin"
)

// These bound one plugin's rules and their compiled patterns, which the host keeps.
const (
	maxRules     = 1 << 14
	maxRuleSteps = 1 << 19
)

// rule is a part of a plugin's settings that names tables, and perhaps columns of them.
type rule struct {
	stage              *stage
	text               string
	kind               abi.RuleKind
	hides, inEachTable bool
	inPart             bool
	// tables is empty for every table, and column is nil in a rule about tables alone.
	tables []*pattern
	column *pattern
}

type pattern struct {
	*regexp.Regexp
	source string
}

func (s *stage) readRules(r *codec.Reader) (rules []*rule) {
	compiled, room := map[string]*pattern{}, maxRuleSteps
	compile := func(source string) *pattern {
		if compiled[source] == nil {
			re, size := compileWithin(source, room)
			compiled[source], room = &pattern{re, source}, room-size
		}
		if room--; room < 0 || compiled[source].Regexp == nil {
			r.Fail(errors.New("a rule's pattern is not valid RE2, or the rules are too large"))
		}
		return compiled[source]
	}
	for n := r.Index(maxRules + 1); n > 0 && r.Err == nil; n-- {
		next := &rule{stage: s, text: printable(r.Bytes()), kind: abi.RuleKind(r.Enum(uint8(abi.Reveal)))}
		flags := r.Enum(codec.RuleHides | codec.RuleInEachTable | codec.RuleInPart)
		next.inPart = flags&codec.RuleInPart != 0
		next.hides, next.inEachTable = flags&codec.RuleHides != 0, flags&codec.RuleInEachTable != 0
		for tables := r.Count(); tables > 0 && r.Err == nil; tables-- {
			next.tables = append(next.tables, compile(r.Str()))
		}
		if column := r.Str(); column != "" {
			next.column = compile(column)
		}
		rules = append(rules, next)
	}
	return rules
}

// hides tells a plugin whose replaced and dropped columns must not come out in any other way.
func (s *stage) hides() bool { return s.withholdsSQL && len(s.rules) > 0 }

// rulesFor returns the rules about a table, as it arrives at the plugin.
func (s *stage) rulesFor(table *change.Table) (rules []*rule) {
	if len(s.rules) == 0 {
		return nil
	}
	names := s.namesOf(nameOf(table), originOf(table))
	for _, r := range s.rules {
		if r.matchesTable(names) {
			rules = append(rules, r)
		}
	}
	return rules
}

// namesOf lists what the plugin's rules may call a table. One that hides also knows its origin, and what it is a shadow copy of.
func (s *stage) namesOf(name, origin schema.Name) []string {
	if !s.hides() {
		return []string{name.String()}
	}
	return sdk.Aliases(sdk.Name(name), sdk.Name(origin))
}

func (r *rule) matchesTable(names []string) bool {
	return len(r.tables) == 0 || slices.ContainsFunc(r.tables, func(p *pattern) bool { return slices.ContainsFunc(names, p.MatchString) })
}

// namesExactly tells whether a pattern without wildcards matches a table.
func (r *rule) namesExactly(names []string) bool {
	return slices.ContainsFunc(r.tables, func(p *pattern) bool { return !p.hasWildcard() && slices.ContainsFunc(names, p.MatchString) })
}

var shardNumber = regexp.MustCompile(`(\\d|\[0-9\])([+*]|\{[\d,]+\})`)

// hasWildcard tells whether the pattern repeats anything but the digits of a shard's number.
func (p *pattern) hasWildcard() bool {
	return strings.ContainsAny(shardNumber.ReplaceAllString(p.source, ""), "*+{")
}

func (r *rule) matchesColumn(name string) bool { return r.column != nil && r.column.MatchString(name) }

func reveals(rules []*rule, column string) bool {
	return slices.ContainsFunc(rules, func(r *rule) bool { return r.kind == abi.Reveal && r.matchesColumn(column) })
}

func hidesColumn(rules []*rule, column string) bool {
	return slices.ContainsFunc(rules, func(r *rule) bool { return r.hides && r.matchesColumn(column) })
}

// hidesOnlyPart tells whether a column has rules that hide it, and each leaves some of its value.
func hidesOnlyPart(rules []*rule, column string) bool {
	return hidesColumn(rules, column) && !slices.ContainsFunc(rules, func(r *rule) bool { return r.hides && !r.inPart && r.matchesColumn(column) })
}

// requireColumns refuses a table that lacks the column of a rule that each table must have. Unless it was dropped,
// the column may be there under another name.
func requireColumns(rules []*rule, table *change.Table) error {
	// During its cut-over, gh-ost holds the old table's name with an empty table of this form.
	if len(table.Columns) == 1 && table.Columns[0].Name == "id" && sdk.Name(originOf(table)).Originals() != nil {
		return nil
	}
	for _, r := range rules {
		if !r.inEachTable || r.column == nil || table.Origin != nil && slices.ContainsFunc(table.Origin.Dropped, r.matchesColumn) {
			continue
		}
		if nearest, edits := r.nearestColumn(table); edits > 0 {
			return guestErrorf("the rule %s matches no column of %s: correct it or remove it; the nearest name is %s", r.text, nameOf(table), nearest)
		}
	}
	return nil
}

// nearestColumn returns the column that the rule matches, with no edits, or else the one that is most like it.
func (r *rule) nearestColumn(table *change.Table) (name string, edits int) {
	if i := slices.IndexFunc(table.Columns, func(c abi.Column) bool { return r.matchesColumn(c.Name) }); i >= 0 {
		return table.Columns[i].Name, 0
	}
	edits = far
	for _, c := range table.Columns {
		if d := r.column.distance(c.Name); d < edits {
			name, edits = c.Name, d
		}
	}
	return name, edits
}

// far is more edits than any two names are apart.
const far = 1 << 20

var patternSyntax = strings.NewReplacer(`.*`, "", `\`, "", "(", "", ")", "")

// distance counts the edits from the name that the pattern seems to mean to one that it does not match.
func (p *pattern) distance(name string) int {
	plain := patternSyntax.Replace(p.source[:min(len(p.source), maxMatchedName)])
	// A part that is all wildcard costs nothing.
	if database, table, qualified := strings.Cut(name, "."); qualified && strings.HasPrefix(plain, ".") {
		name = "." + table
	} else if qualified && strings.HasSuffix(plain, ".") {
		name = database + "."
	}
	return max(1, Edits(plain, name))
}

// Edits counts the letters to add, remove or replace between two names, in any letter case. Swapping two neighbours is one edit.
func Edits(from, to string) int {
	a, b := []rune(strings.ToLower(from)), []rune(strings.ToLower(to))
	older, last, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		older, last, row = last, row, older
		row[0] = i + 1
		for j := range b {
			row[j+1] = min(last[j], last[j+1], row[j]) + 1
			if a[i] == b[j] {
				row[j+1] = last[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
