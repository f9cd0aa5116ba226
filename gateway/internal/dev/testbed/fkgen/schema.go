// Package fkgen makes random schemas of foreign keys, and random writes to them. Values are few,
// so that rows meet. The server refuses many of the writes.
package fkgen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Every table has the same columns. Those of one kind can refer to each other.
var (
	numbers = []string{"a", "b", "c", "d", "e"}
	texts   = []string{"s", "t", "u"}
	columns = slices.Concat(numbers, texts)
)

func isText(column string) bool { return slices.Contains(texts, column) }

// Schema is some tables that refer to each other. It does not change, so sessions can share it.
type Schema struct {
	tables   []*table
	textType string
	options  Options
}

// Options fits a schema to a server.
type Options struct {
	// Collations are those that the texts may have.
	Collations []string
	// OneWay leaves out cycles of keys and deletes from several tables, so that no cascade reaches a row that its statement deletes.
	OneWay bool
	// OneKey gives no table a second foreign key.
	OneKey bool
}

type table struct {
	name    string
	primary []string
	// indexes are the clauses of its keys, and referable the lists of columns that a foreign key can name.
	indexes   []string
	referable [][]string
	keys      []foreignKey
}

type foreignKey struct {
	columns, parentColumns []string
	parent                 *table
	onDelete, onUpdate     string
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// New makes a schema. The server must accept keys that refer to columns that are not unique.
func New(random *rand.Rand, options Options) *Schema {
	s := &Schema{options: options, textType: pick(random, "VARCHAR(8)", "VARCHAR(8)", "CHAR(8)") + " COLLATE " + pick(random, options.Collations...)}
	for i := range 3 + random.IntN(4) {
		s.tables = append(s.tables, newTable(random, fmt.Sprint("t", i)))
	}
	for i, t := range s.tables {
		for range min(i, 1) + random.IntN(2) {
			// Most parents come earlier, which gives chains and diamonds. The others give cycles.
			parent := random.IntN(max(i, 1))
			if random.IntN(4) == 0 {
				parent = pick(random, i, random.IntN(len(s.tables)))
			}
			if parent >= i && options.OneWay {
				parent = i - 1
			}
			if parent >= 0 && (!options.OneKey || t.keys == nil) {
				t.refer(random, s.tables[parent], parent < i)
			}
		}
	}
	// One key is sure to cascade.
	s.tables[1].keys[0].onDelete = "CASCADE"
	return s
}

// HasKeylessCycle reports whether a cascade may come back to a table without a key, whose rows can be equal.
func (s *Schema) HasKeylessCycle() bool {
	return slices.ContainsFunc(s.tables, func(t *table) bool {
		above := []*table{t}
		for i := 0; i < len(above) && t.primary == nil; i++ {
			for _, key := range above[i].keys {
				if key.parent == t {
					return true
				} else if !slices.Contains(above, key.parent) {
					above = append(above, key.parent)
				}
			}
		}
		return false
	})
}

func newTable(random *rand.Rand, name string) *table {
	t := &table{name: name, primary: pick(random, []string{"a"}, []string{"a"}, []string{"s"}, []string{"a", "b"}, []string{"s", "a"}, nil)}
	add := func(kind string, columns ...string) {
		t.indexes, t.referable = append(t.indexes, kind+" ("+strings.Join(columns, ", ")+")"), append(t.referable, columns)
	}
	if t.primary != nil {
		add("PRIMARY KEY", t.primary...)
		t.referable = append(t.referable, t.primary, t.primary, t.primary[:1])
	}
	if t.primary == nil || random.IntN(2) == 0 {
		add(pick(random, "UNIQUE", "UNIQUE", "KEY"), pick(random, []string{"c"}, []string{"t"}, []string{"c", "t"})...)
	}
	return t
}

// refer adds a foreign key. Unless the parent comes earlier, its columns can be NULL, or no first row could be inserted.
func (t *table) refer(random *rand.Rand, parent *table, earlier bool) {
	key := foreignKey{parent: parent, parentColumns: pick(random, parent.referable...)}
	actions := []string{"CASCADE", "CASCADE", "CASCADE", "CASCADE", "RESTRICT"}
	nullable := true
	for _, theirs := range key.parentColumns {
		choices := numbers
		if isText(theirs) {
			choices = texts
		}
		choices = slices.DeleteFunc(slices.Clone(choices), func(c string) bool {
			return slices.Contains(key.columns, c) || !earlier && slices.Contains(t.primary, c) || parent == t && c == theirs
		})
		// Two keys seldom share a column, since few rows would satisfy both.
		free := slices.DeleteFunc(slices.Clone(choices), func(c string) bool {
			return slices.ContainsFunc(t.keys, func(k foreignKey) bool { return slices.Contains(k.columns, c) })
		})
		if len(free) > 0 && random.IntN(10) > 0 {
			choices = free
		}
		ours := pick(random, choices...)
		key.columns, nullable = append(key.columns, ours), nullable && !slices.Contains(t.primary, ours)
	}
	if nullable {
		actions = append(actions, "SET NULL", "SET NULL", "SET NULL")
	}
	key.onDelete, key.onUpdate = pick(random, actions...), pick(random, actions...)
	t.keys = append(t.keys, key)
}

// Create returns the statements that make the tables in the session's database.
func (s *Schema) Create() string {
	script := "SET foreign_key_checks = 0;\n"
	for _, t := range s.tables {
		var parts []string
		for _, c := range columns {
			if isText(c) {
				parts = append(parts, c+" "+s.textType)
			} else {
				parts = append(parts, c+" INT")
			}
		}
		parts = append(append(parts, "note INT"), t.indexes...)
		for _, k := range t.keys {
			parts = append(parts, fmt.Sprintf("\n  FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s",
				strings.Join(k.columns, ", "), k.parent.name, strings.Join(k.parentColumns, ", "), k.onDelete, k.onUpdate))
		}
		script += fmt.Sprintf("CREATE TABLE %s (%s);\n", t.name, strings.Join(parts, ", "))
	}
	return script + "SET foreign_key_checks = 1"
}
