package decode

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/schema"
)

// define reads a table's definition from information_schema. Its labels may hold no quotes.
func (s source) define(t *testing.T, name string) *schema.Table {
	t.Helper()
	table := &schema.Table{Name: schema.Name{Schema: "d", Table: name}, Key: []int{0}}
	for _, row := range s.query(t, `
		SELECT column_name, column_type, data_type, is_nullable, IF(character_set_name = 'utf8', 'utf8mb3', character_set_name),
			COALESCE(character_maximum_length, numeric_precision), COALESCE(datetime_precision, numeric_scale)
		FROM information_schema.columns WHERE table_schema = 'd' AND table_name = '`+name+`' ORDER BY ordinal_position`) {
		c := schema.Column{Name: row[0], Type: row[1], Base: row[2], Nullable: row[3] == "YES", Charset: strings.TrimSuffix(row[4], null)}
		c.Unsigned = strings.Contains(c.Type, "unsigned")
		c.Length, _ = strconv.Atoi(row[5])
		c.Scale, _ = strconv.Atoi(row[6])
		if _, labels, ok := strings.Cut(c.Type, "('"); ok {
			c.Labels = strings.Split(strings.TrimSuffix(labels, "')"), "','")
		}
		table.Columns = append(table.Columns, c)
	}
	if name == "versioned" {
		table.Columns = append(table.Columns,
			schema.Column{Name: "row_start", Base: "timestamp", Scale: 6, Hidden: true},
			schema.Column{Name: "row_end", Base: "timestamp", Scale: 6, Hidden: true, RowEnd: true},
			schema.Column{Name: "DB_ROW_HASH_1", Base: "bigint", Unsigned: true, Hidden: true})
	}
	return table
}
