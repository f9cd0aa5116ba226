package sqlgen

import "strings"

func (g *Generator) chance(percent int) bool { return g.random.IntN(100) < percent }

// rarely is a chance that everyday DDL never takes.
func (g *Generator) rarely(percent int) bool { return !g.options.Everyday && g.chance(percent) }

func (g *Generator) between(low, high int) int { return low + g.random.IntN(high-low+1) }

func (g *Generator) pick(choices ...string) string { return oneOf(g, choices) }

func oneOf[T any](g *Generator, choices []T) T { return choices[g.random.IntN(len(choices))] }

func (g *Generator) mysqlSince(version int) bool { return !g.mariadb && g.version >= version }

func (g *Generator) onMariaDB(text string) string { return when(g.mariadb, text) }

// ifMariaDB gives one of MariaDB's optional phrases, half of the time.
func (g *Generator) ifMariaDB(text string) string { return when(g.mariadb && g.rarely(40), text) }

func when(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

// words joins those parts that are not empty.
func words(parts ...string) string {
	var kept []string
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, " ")
}

func repeated(count int, item func() string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, ", ")
}

func backquote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// quote writes a name in any of the ways that the session allows.
func (g *Generator) quote(name string) string {
	switch {
	case strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz_0123456789é列表") == "" && name != "select" && name != "1e3" && g.chance(60):
		return name
	case strings.HasPrefix(g.mode, "ANSI") && g.chance(70):
		return `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return backquote(name)
}

func (g *Generator) literal(text string) string {
	if g.mode != "NO_BACKSLASH_ESCAPES" {
		text = strings.NewReplacer(`\`, `\\`, "\n", `\n`).Replace(text)
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'"
}

var (
	plainTables  = []string{"book", "orders", "user", "item", "log", "t1"}
	oddTables    = []string{"Item", "a.b`c 表", "select", "1st", "表", "é", "array"}
	plainColumns = []string{"a", "b", "c", "d", "e", "f", "name", "price", "note", "state", "at", "n"}
	oddColumns   = []string{"a_2", "Mixed", "列 1", "表", "é", "select", "1e3", "q\"`'", "until", "comment", "period", "after", "first", "text", "invisible", "vector", "system", "remove"}
)

func (g *Generator) newColumnName(t *table) string {
	for {
		name := oneOf(g, plainColumns)
		if g.rarely(25) {
			name = oneOf(g, oddColumns)
		}
		if !t.has(name) || g.chance(5) {
			return name
		}
	}
}

func (g *Generator) newTableName() string {
	t := &table{database: oneOf(g, g.Databases()), name: oneOf(g, plainTables)}
	if g.rarely(30) && !g.fragile() {
		t.name = oneOf(g, oddTables)
	}
	return g.tableName(t)
}

func (g *Generator) tableName(t *table) string {
	if strings.EqualFold(t.database, g.current) && g.chance(70) {
		return g.quote(t.name)
	}
	return g.quote(t.database) + "." + g.quote(t.name)
}

// columnName names one of the table's columns. Everyday DDL leaves the first alone, which is the key.
func (g *Generator) columnName(t *table) string {
	name := oneOf(g, t.columns).name
	if g.options.Everyday && name == "id" {
		name = t.columns[len(t.columns)-1].name + when(len(t.columns) == 1, "_absent")
	}
	if g.rarely(10) {
		name = strings.ToUpper(name)
	}
	return g.quote(name)
}
