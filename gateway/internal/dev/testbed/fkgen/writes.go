package fkgen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const distinctValues = 60

// value spells a text in ways that some collations take for equal.
func value(random *rand.Rand, column string) string {
	n := random.IntN(distinctValues)
	if !isText(column) {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("'%s%d%s'", pick(random, "e", "e", "E", "é"), n, pick(random, "", "", "", " "))
}

// anyRow selects the same row of the same table for the same seed.
func anyRow(random *rand.Rand, t *table) string {
	return fmt.Sprintf("(SELECT * FROM %s ORDER BY SHA2(CONCAT_WS(',', %d, a, b, c, s, t, note), 256) LIMIT 1)", t.name, random.Uint32())
}

// row returns the columns and the SELECT of a row whose foreign keys are those of rows that exist.
func (t *table) row(random *rand.Rand) string {
	values, from := map[string]string{}, "(SELECT 1) one"
	for i, k := range t.keys {
		from += fmt.Sprintf(" LEFT JOIN %s p%d ON TRUE", anyRow(random, k.parent), i)
		for j, c := range k.columns {
			values[c] = fmt.Sprintf("p%d.%s", i, k.parentColumns[j])
			if isText(c) && random.IntN(5) == 0 {
				values[c] = "UPPER(" + values[c] + ")"
			}
			if !slices.Contains(t.primary, c) && random.IntN(8) == 0 {
				values[c] = "NULL"
			}
		}
	}
	var list []string
	for _, c := range columns {
		if values[c] == "" {
			values[c] = value(random, c)
		}
		list = append(list, values[c])
	}
	if t.primary == nil && random.IntN(3) == 0 {
		from += " JOIN (SELECT 1 UNION SELECT 2) twins"
	}
	return fmt.Sprintf("%s (%s, note) SELECT %s, %d FROM %s WHERE TRUE", t.name, strings.Join(columns, ", "), strings.Join(list, ", "), random.IntN(1000), from)
}

// Insert returns a statement that adds a row.
func (s *Schema) Insert(random *rand.Rand) string {
	return "INSERT " + pick(random, s.tables...).row(random)
}

// change returns an assignment to a column of the table x that another table may refer to, or less often to any.
func (t *table) change(random *rand.Rand, x string) string {
	c := pick(random, pick(random, pick(random, t.referable, t.referable, [][]string{columns})...)...)
	other := "%[1]s + " + fmt.Sprint(1+random.IntN(distinctValues))
	if isText(c) {
		other = pick(random, "UPPER(%[1]s)", "LOWER(%[1]s)", "CONCAT(%[1]s, ' ')", "CONCAT(%[1]s, 'x')")
	}
	return fmt.Sprintf("%[1]s = "+pick(random, other, other, other, value(random, c), value(random, c), "NULL"), x+"."+c)
}

func (s *Schema) statement(random *rand.Rand) string {
	t := pick(random, s.tables...)
	some := fmt.Sprintf("%s.note %% %d = %d", t.name, pick(random, 5, 15, 40), random.IntN(5))
	order := " ORDER BY note " + pick(random, "ASC", "DESC") + pick(random, "", " LIMIT 1")
	switch n := random.IntN(40); {
	case n < 3:
		return "DELETE FROM " + t.name + " WHERE " + some + pick(random, "", order)
	case n < 9:
		return "UPDATE " + pick(random, "", "", "IGNORE ") + t.name + " SET " + t.change(random, t.name) + " WHERE " + some + pick(random, "", order)
	case n < 11:
		return "REPLACE " + t.row(random)
	case n < 13:
		return "INSERT " + t.row(random) + " ON DUPLICATE KEY UPDATE " + t.change(random, t.name)
	case n < 15 && len(t.keys) > 0:
		k := pick(random, t.keys...)
		var moves []string
		for i, c := range k.columns {
			moves = append(moves, fmt.Sprintf("%s.%s = p.%s", t.name, c, k.parentColumns[i]))
		}
		return fmt.Sprintf("UPDATE %s, %s p SET %s WHERE %s", t.name, anyRow(random, k.parent), strings.Join(moves, ", "), some)
	case n < 16 && len(t.keys) > 0 && !s.options.OneWay:
		k := pick(random, t.keys...)
		return fmt.Sprintf("DELETE %[1]s, p FROM %[1]s JOIN %s p ON %[1]s.%[3]s = p.%s WHERE %s", t.name, k.parent.name, k.columns[0], k.parentColumns[0], some)
	}
	return s.Insert(random)
}

// Write returns the statements of one write or transaction. Run each, also after one that is refused. The xid must be the session's own.
func (s *Schema) Write(random *rand.Rand, xid string) []string {
	some := func() (statements []string) {
		for range 1 + random.IntN(4) {
			statements = append(statements, s.statement(random))
		}
		return statements
	}
	one := func(statement string) []string { return []string{statement} }
	switch n := random.IntN(40); {
	case n < 6:
		return slices.Concat(one("BEGIN"), some(), some(), one(pick(random, "COMMIT", "COMMIT", "COMMIT", "ROLLBACK")))
	case n < 9:
		return slices.Concat(one("BEGIN"), some(), one("SAVEPOINT p"), some(), one("ROLLBACK TO p"), some(), one("COMMIT"))
	case n < 11:
		id := " '" + xid + "'"
		return slices.Concat(one("XA START"+id), some(), one("XA END"+id), one("XA PREPARE"+id), one(pick(random, "XA COMMIT", "XA COMMIT", "XA ROLLBACK")+id), one("XA ROLLBACK"+id))
	case n < 12:
		return slices.Concat(one("BEGIN"), some(), one("SET foreign_key_checks = 0"), some(), one("SET foreign_key_checks = 1"), some(), one("COMMIT"))
	}
	return one(s.statement(random))
}
