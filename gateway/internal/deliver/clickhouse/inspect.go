package clickhouse

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// column is a column that a table has, or should have.
type column struct {
	name, comment string
	dataType
	// computed columns take no values. placing ones are in ORDER BY or PARTITION BY, and so decide which rows replace each other.
	computed, placing bool
}

// layout is what Prepare has to do.
type layout struct {
	// definition creates the table, and is empty if that exists.
	definition string
	changes    []string
	// fault says why the table cannot be used, and how a user mends it.
	fault string
	// foreign is set for an Own table that the sink did not create.
	foreign bool
}

func (c *target) Inspect(ctx context.Context, t *sink.Table) (sink.Layout, error) {
	switch l, err := c.inspect(ctx, t); {
	case err != nil:
		return sink.Layout{}, err
	case l.foreign:
		return sink.Layout{Exists: true, Foreign: true}, nil
	case l.fault != "" && t.Own:
		return sink.Layout{Exists: true, Rebuild: true, Plan: "copy the rows into a new table, which then takes its place"}, nil
	case l.fault != "":
		return sink.Layout{}, fault.Haltf("the table %s in ClickHouse cannot be used: %s", tableName(t), l.fault)
	case l.definition != "":
		return sink.Layout{Plan: "CREATE TABLE " + quoteTable(tableName(t)) + " " + l.definition}, nil
	default:
		return sink.Layout{Exists: true, Plan: strings.Join(l.changes, ", ")}, nil
	}
}

// columns returns nothing for a table that does not exist.
func (c *target) columns(ctx context.Context, name schema.Name) (map[string]column, error) {
	rows, err := c.texts(ctx, "FROM system.columns WHERE database = "+quoteText(name.Schema)+" AND table = "+quoteText(name.Table),
		"name", "type", "default_kind NOT IN ('', 'DEFAULT')", "is_in_sorting_key OR is_in_partition_key", "comment")
	columns := make(map[string]column, len(rows))
	for _, row := range rows {
		columns[row[0]] = column{name: row[0], comment: row[4], dataType: parseType(row[1]), computed: row[2] == "1", placing: row[3] == "1"}
	}
	return columns, err
}

// engine returns a table's ENGINE clause with all that follows it, and its ORDER BY.
func (c *target) engine(ctx context.Context, name schema.Name) (engine, order string, exists bool, err error) {
	rows, err := c.texts(ctx, "FROM system.tables WHERE database = "+quoteText(name.Schema)+" AND name = "+quoteText(name.Table), "engine_full", "sorting_key")
	if len(rows) > 0 {
		return rows[0][0], rows[0][1], true, nil
	}
	if err == nil {
		err = c.checkMissing(ctx, name)
	}
	return "", "", false, err
}

// checkMissing fails for the tables that system.tables leaves out: detached ones, and those on which the user has no right.
func (c *target) checkMissing(ctx context.Context, name schema.Name) error {
	err := c.exec(ctx, "SHOW CREATE TABLE %s", quoteTable(name))
	if number := code(err); number == unknownTable || number == unknownDatabase || number == noDefinition {
		return nil
	}
	return cmp.Or(err, fmt.Errorf("the table %s in ClickHouse is detached; attach it", name))
}

// markPrefix and the Owner are the comment of _version in a table that a sink created. Old servers have no comments on tables.
const markPrefix = "Created by the Sluice sink "

// creator returns the Owner whose mark a table has, if any. CREATE TABLE AS copies the mark, but a sink makes no Replicated table.
func creator(engine string, has map[string]column) string {
	if owner, ok := strings.CutPrefix(has["_version"].comment, markPrefix); ok && !strings.HasPrefix(engine, "Replicated") {
		return owner
	}
	return ""
}

// wanted returns the one or two columns that the sink would make for a table's column.
func (c *target) wanted(t *sink.Table, i int) []column {
	source, inKey := t.Columns[i], slices.Contains(t.Key, i)
	source.Nullable = source.Nullable && !inKey
	if inKey && source.Kind == abi.Vector { // a row is looked up by plain values
		source.Kind = abi.Text
	}
	columns := []column{{name: storedName(source.Name), dataType: chooseType(source, c.modern()), placing: inKey}}
	if columns[0].lossy() {
		columns = append(columns, column{name: exactPrefix + columns[0].name, dataType: parseType("String"), placing: inKey})
	}
	return columns
}

func (c column) String() string { return quoteName(c.name) + " " + c.spelling }

func (c *target) define(t *sink.Table) string {
	var columns, key []string
	for i := range t.Columns {
		for _, want := range c.wanted(t, i) {
			columns = append(columns, want.String())
		}
	}
	for _, i := range t.Key {
		for _, want := range c.wanted(t, i) {
			key = append(key, quoteName(want.name))
		}
	}
	return fmt.Sprintf("(%s, _version UInt64 COMMENT %s, _deleted UInt8) ENGINE = ReplacingMergeTree(_version) ORDER BY (%s)",
		strings.Join(columns, ", "), quoteText(markPrefix+c.options.Owner), strings.Join(key, ", "))
}

func (c *target) inspect(ctx context.Context, t *sink.Table) (l layout, err error) {
	engine, order, exists, err := c.engine(ctx, tableName(t))
	if err != nil || !exists {
		return layout{definition: c.define(t)}, err
	}
	has, err := c.columns(ctx, tableName(t))
	switch owner := creator(engine, has); {
	case err != nil:
		return l, err
	case len(has) == 0:
		return l, fmt.Errorf("the table %s in ClickHouse shows no columns; it was just dropped, or the user lacks SELECT on it", tableName(t))
	case owner != "" && owner != c.options.Owner && !c.options.TakeOver:
		return l, fault.Haltf("the table %s in ClickHouse belongs to the sink %s; choose another with target, or set take_over", tableName(t), owner)
	case t.Own && owner != c.options.Owner:
		return layout{foreign: true, fault: "it is not the one that the sink created"}, nil
	case expires(engine):
		return l, fault.Haltf("the table %s in ClickHouse has a TTL, which would remove rows and bring deleted ones back; remove the TTL", tableName(t))
	}
	if l.fault = checkEngine(engine, has); l.fault == "" {
		l.fault = checkKey(t, order, has)
	}
	if _, ok := has["_deleted"]; !ok {
		l.changes = append(l.changes, "ADD COLUMN _deleted UInt8")
	}
	for i := 0; i < len(t.Columns) && l.fault == ""; i++ {
		c.compare(&l, t, i, has)
	}
	for _, name := range t.Dropped {
		written := slices.ContainsFunc(t.Columns, func(c sink.Column) bool { return c.Name == name })
		for _, stored := range []string{storedName(name), exactPrefix + storedName(name)} {
			if _, ok := has[stored]; ok && t.Own && !written {
				l.changes = append(l.changes, "DROP COLUMN "+quoteName(stored))
			}
		}
	}
	return l, nil
}

// compare notes what one of a table's columns needs.
func (c *target) compare(l *layout, t *sink.Table, i int, has map[string]column) {
	wanted := c.wanted(t, i)
	_, prepared := has[wanted[0].name]
	if exact, ok := has[exactPrefix+wanted[0].name]; ok && (exact.family != text || exact.nullable || exact.computed) {
		l.fault = fmt.Sprintf("the column %s must be a plain String", exact.name)
		return
	}
	for n, want := range wanted {
		switch got, ok := has[want.name]; {
		case !t.Own && prepared && n > 0: // the user decides whether odd values are kept or refused
		case !ok && !want.placing:
			l.changes = append(l.changes, "ADD COLUMN "+want.String())
		case got.computed:
			l.fault = fmt.Sprintf("the column %s is computed and takes no values; make it a plain column, or leave it out under mappings", want.name)
		case t.Own && got.covers(want.dataType), !t.Own && got.suits(t.Columns[i], c.zone):
		case t.Own && !want.placing && want.covers(got.dataType):
			l.changes = append(l.changes, "MODIFY COLUMN "+want.String())
		default:
			l.fault = fmt.Sprintf("the column %s is %s, which cannot hold the values of %s exactly; make it %s", want.name, got.spelling, t.Columns[i].Type, want.spelling)
		}
	}
}

var (
	quotedPart = regexp.MustCompile("`(?:[^`\\\\]|\\\\.)*`|'(?:[^'\\\\]|\\\\.)*'")
	goodEngine = regexp.MustCompile(`^(Replicated|Shared)?ReplacingMergeTree\(('', '', )?_version(, _deleted)?\)`)
	lifetimes  = regexp.MustCompile(` TTL (.*?)( SETTINGS |$)`)
	arguments  = regexp.MustCompile(`\([^()]*\)`)
	keepsRows  = regexp.MustCompile(` (TO DISK|TO VOLUME|RECOMPRESS) `)
	// orderPart is a column that stands by itself at the start of an ORDER BY.
	orderPart = regexp.MustCompile("^(\\w+|`(?:[^`\\\\]|\\\\.)*`)(?: DESC| ASC)?(?:, |$)")
)

// expires reports whether a table has a TTL that does more than move or compress its rows.
func expires(engine string) bool {
	rules := lifetimes.FindStringSubmatch(quotedPart.ReplaceAllString(engine, "''"))
	if rules == nil {
		return false
	}
	for arguments.MatchString(rules[1]) {
		rules[1] = arguments.ReplaceAllString(rules[1], "")
	}
	return slices.ContainsFunc(strings.Split(rules[1], ","), func(rule string) bool { return !keepsRows.MatchString(rule) })
}

func checkEngine(engine string, has map[string]column) string {
	version := has["_version"]
	if !goodEngine.MatchString(quotedPart.ReplaceAllString(engine, "''")) || version.spelling != "UInt64" || version.computed || version.placing {
		return "it needs a plain column _version UInt64, and ENGINE = ReplacingMergeTree(_version) or its Replicated form"
	}
	if deleted, ok := has["_deleted"]; ok && (deleted.size != 1 || deleted.nullable || deleted.computed) {
		return "the column _deleted must be a plain UInt8"
	}
	return ""
}

// checkKey makes sure that a row replaces the one with its key, and no other. A delete has only the key's values.
func checkKey(t *sink.Table, order string, has map[string]column) string {
	var key, sorted []string
	for _, source := range t.KeyColumns() {
		name := storedName(source.Name)
		key = append(key, name)
		if _, ok := has[exactPrefix+name]; ok {
			key = append(key, exactPrefix+name)
		}
	}
	if strings.HasPrefix(order, "(") {
		order = order[1 : len(order)-1]
	}
	for part := orderPart.FindStringSubmatch(order); part != nil; part = orderPart.FindStringSubmatch(order) {
		sorted, order = append(sorted, unquote(part[1])), order[len(part[0]):]
	}
	if order != "" || !slices.Equal(slices.Sorted(slices.Values(key)), slices.Sorted(slices.Values(sorted))) {
		return fmt.Sprintf("its ORDER BY must list the key's columns, in any order and with nothing else: %s", strings.Join(key, ", "))
	}
	for name, c := range has {
		if c.placing && !slices.Contains(key, name) {
			return fmt.Sprintf("its PARTITION BY uses %s, so a changed or deleted row would stay in its old partition; use only the key's columns", name)
		}
	}
	return ""
}
