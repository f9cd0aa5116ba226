package targets

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

func postgresQuote(names ...string) string {
	for i, name := range names {
		if len(name) > 63 || slices.Contains(strings.Fields("tableoid xmin cmin xmax cmax ctid"), name) {
			names[i] = fmt.Sprintf("%s_%.4x", strings.ToValidUTF8(name[:min(len(name), 54)], ""), sha256.Sum256([]byte(name)))
		}
	}
	return pgx.Identifier(names).Sanitize()
}

func (s *postgresServer) Provide(context.Context, schema.Name) error { return nil }

// postgresSelect undoes the manual's mapping of dates in SQL.
func postgresSelect(c abi.Column) string {
	name := postgresQuote(c.Name)
	date := fmt.Sprintf(`CASE WHEN %s = '-infinity' THEN '0000-00-00'
		WHEN %[1]s >= '10000-01-01' THEN to_char(%[1]s::date - date '10000-01-01', 'FM0000"-"00"-"00') ELSE to_char(%[1]s, 'YYYY-MM-DD') END`, name)
	switch c.Kind {
	case abi.Date:
		return date
	case abi.DateTime, abi.Timestamp:
		return date + " || coalesce(to_char(" + name + ", ' HH24:MI:SS.US'), ' 00:00:00')"
	default:
		return name
	}
}

func (s *postgresServer) Rows(ctx context.Context, table *abi.Table) (all []Row, err error) {
	var list []string
	for _, c := range table.Columns {
		list = append(list, postgresSelect(c))
	}
	err = s.with(ctx, func(conn *pgx.Conn) error {
		result := conn.PgConn().ExecParams(ctx, "SELECT "+strings.Join(list, ",")+" FROM "+postgresQuote(table.Schema, table.Name), nil, nil, nil, nil).Read()
		for _, values := range result.Rows {
			row := Row{}
			for i, c := range table.Columns {
				if row[c.Name] = nil; values[i] != nil {
					row[c.Name] = new(postgresSpell(c, string(values[i])))
				}
			}
			all = append(all, row)
		}
		return result.Err
	})
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == "42P01" {
		return nil, nil
	}
	return all, err
}

func postgresSpell(c abi.Column, text string) string {
	switch c.Kind {
	case abi.Float:
		number, _ := strconv.ParseFloat(text, 32)
		return mysqlSpell(c.Kind, float32(number))
	case abi.Double:
		number, _ := strconv.ParseFloat(text, 64)
		return mysqlSpell(c.Kind, number)
	case abi.Vector:
		items := strings.Split(strings.Trim(text, "{}"), ",")
		for i, item := range items {
			items[i] = postgresSpell(abi.Column{Kind: abi.Float}, item)
		}
		return "[" + strings.Join(items, ",") + "]"
	case abi.Bytes:
		data, _ := hex.DecodeString(text[2:])
		return string(data)
	case abi.Text:
		return strings.NewReplacer("\uFDD00", "\x00", "\uFDD0\uFDD0", "\uFDD0").Replace(text)
	case abi.JSON:
		return strings.NewReplacer("\uFDD00", `\u0000`, "\uFDD0\uFDD0", "\uFDD0").Replace(text)
	case abi.Time, abi.DateTime, abi.Timestamp:
		_, digits, _ := strings.Cut(strings.TrimSuffix(c.Type, ")"), "(")
		scale, _ := strconv.Atoi(digits)
		whole, fraction, _ := strings.Cut(text, ".")
		fraction = strings.TrimRight(fraction, "0")
		return mysqlSpell(c.Kind, []byte(strings.TrimSuffix(whole+"."+fraction+strings.Repeat("0", max(scale-len(fraction), 0)), ".")))
	default:
		return text
	}
}

func (s *postgresServer) Empty(ctx context.Context, table schema.Name) error {
	return s.exec(ctx, "DELETE FROM "+postgresQuote(table.Schema, table.Table))
}

func (s *postgresServer) Wipe(ctx context.Context) error {
	for {
		err := s.exec(ctx, `DO $$ DECLARE name text; BEGIN
			FOR name IN SELECT nspname FROM pg_namespace WHERE nspname !~ '^(pg_|information_schema$)' ORDER BY nspname = '_sluice' LOOP
				EXECUTE format('DROP SCHEMA %I CASCADE', name);
			END LOOP; END $$`)
		if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != "40P01" { // a deadlock with a running sink
			return err
		}
	}
}

func postgresType(c abi.Column) string {
	switch {
	case c.Kind == abi.Decimal:
		return strings.Fields(c.Type)[0]
	case c.Kind == abi.Uint && strings.HasPrefix(c.Type, "bi"):
		return "numeric(20)"
	case c.Kind == abi.Int && !strings.HasPrefix(c.Type, "bigint"):
		return "integer"
	}
	return map[abi.Kind]string{
		abi.Int: "bigint", abi.Uint: "bigint", abi.Float: "real", abi.Double: "float8", abi.Text: "text", abi.Bytes: "bytea", abi.Date: "date",
		abi.Time: "interval", abi.DateTime: "timestamp", abi.Timestamp: "timestamptz", abi.JSON: "jsonb", abi.Vector: "text",
	}[c.Kind]
}

// Load is a plain COPY for each batch.
func (s *postgresServer) Load(ctx context.Context, table *abi.Table, next func() []Row) error {
	var definitions, key []string
	for _, c := range table.Columns {
		definitions = append(definitions, postgresQuote(c.Name)+" "+postgresType(c))
	}
	for _, i := range table.Key {
		key = append(key, postgresQuote(table.Columns[i].Name))
	}
	name := postgresQuote(table.Schema, table.Name)
	load := "COPY " + name + " FROM STDIN"
	if key != nil {
		definitions = append(definitions, "PRIMARY KEY ("+strings.Join(key, ",")+")")
	}
	return s.with(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+postgresQuote(table.Schema)+"; CREATE TABLE IF NOT EXISTS "+name+" ("+strings.Join(definitions, ",")+")")
		var text bytes.Buffer
		for rows := next(); rows != nil && err == nil; rows = next() {
			for _, row := range rows {
				postgresLine(&text, table, row)
			}
			_, err = conn.PgConn().CopyFrom(ctx, &text, load)
		}
		return err
	})
}

var postgresEscapes = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

func postgresLine(to *bytes.Buffer, table *abi.Table, row Row) {
	for i, c := range table.Columns {
		if i > 0 {
			to.WriteByte('\t')
		}
		switch value := row[c.Name]; {
		case value == nil:
			to.WriteString(`\N`)
		case c.Kind == abi.Bytes:
			to.WriteString(`\\x` + hex.EncodeToString([]byte(*value)))
		default:
			_, _ = postgresEscapes.WriteString(to, *value)
		}
	}
	to.WriteByte('\n')
}

func (s *postgresServer) Picky(ctx context.Context, table schema.Name) error {
	return s.exec(ctx, "CREATE SCHEMA IF NOT EXISTS "+postgresQuote(table.Schema)+"; CREATE TABLE "+postgresQuote(table.Schema, table.Table)+
		" (id integer PRIMARY KEY, note varchar(100) CHECK (note ~ '^-?[0-9]+$'))")
}
