package targets

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// MySQL is the default server of package mysqld, which chooses its own folder.
var MySQL = Kind{Name: "mysql", Start: func(string) (Server, error) {
	s, err := mysqld.Start(context.Background(), mysqld.Options{ServerID: 77})
	if err != nil {
		return nil, err
	}
	_, err = s.DB().Exec("CREATE USER sink IDENTIFIED BY 'sink-secret'; GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, DROP ON *.* TO sink")
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return mysqlServer{s}, nil
}}

type mysqlServer struct{ server *mysqld.Server }

func (s mysqlServer) URL() string                                { return "mysql://sink:sink-secret@" + s.server.Addr }
func (s mysqlServer) Kill()                                      { _ = s.server.Kill() }
func (s mysqlServer) Restart() error                             { return s.server.Restart() }
func (s mysqlServer) Close()                                     { _ = s.server.Close() }
func (s mysqlServer) Provide(context.Context, schema.Name) error { return nil }

func mysqlQuote(names ...string) string {
	for i, name := range names {
		names[i] = "`" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	return strings.Join(names, ".")
}

func (s mysqlServer) exec(ctx context.Context, statements string) error {
	_, err := s.server.DB().ExecContext(ctx, statements)
	return err
}

func (s mysqlServer) Rows(ctx context.Context, table *abi.Table) (all []Row, err error) {
	list := make([]string, len(table.Columns))
	values, into := make([]any, len(list)), make([]any, len(list))
	for i, c := range table.Columns {
		list[i], into[i] = mysqlQuote(c.Name), &values[i]
		if c.Kind <= abi.Uint {
			list[i] += " + 0" // BIT and YEAR as numbers
		}
	}
	// Only a prepared statement gives a FLOAT bit for bit.
	statement, err := s.server.DB().PrepareContext(ctx, "SELECT "+strings.Join(list, ",")+" FROM "+mysqlQuote(table.Schema, table.Name))
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok && (e.Number == 1146 || e.Number == 1049) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer statement.Close()
	rows, err := statement.QueryContext(ctx)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return nil, err
		}
		row := Row{}
		for i, c := range table.Columns {
			if row[c.Name] = nil; values[i] != nil {
				row[c.Name] = new(mysqlSpell(c.Kind, values[i]))
			}
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

func mysqlSpell(kind abi.Kind, value any) string {
	switch v := value.(type) {
	case float32:
		return string(format.AppendFloat(nil, binary.LittleEndian.AppendUint32(nil, math.Float32bits(v))))
	case float64:
		return string(format.AppendDouble(nil, binary.LittleEndian.AppendUint64(nil, math.Float64bits(v))))
	case []byte:
		switch text := string(v); {
		case kind == abi.Vector:
			var items []string
			for ; len(v) >= 4; v = v[4:] {
				items = append(items, string(format.AppendFloat(nil, v)))
			}
			return "[" + strings.Join(items, ",") + "]"
		case kind == abi.Timestamp && strings.HasPrefix(text, "0000"):
			return "0000-00-00T00:00:00Z"
		case kind == abi.Timestamp:
			return strings.Replace(text, " ", "T", 1) + "Z"
		default:
			return text
		}
	}
	return fmt.Sprint(value)
}

func (s mysqlServer) Empty(ctx context.Context, table schema.Name) error {
	return s.exec(ctx, "DELETE FROM "+mysqlQuote(table.Schema, table.Table))
}

func (s mysqlServer) Wipe(ctx context.Context) error {
	for {
		var name string
		err := s.server.DB().QueryRowContext(ctx, `SELECT schema_name FROM information_schema.schemata
			WHERE schema_name NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') ORDER BY schema_name = '_sluice' LIMIT 1`).Scan(&name)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		if err := s.exec(ctx, "DROP DATABASE "+mysqlQuote(name)); err != nil || name == "_sluice" {
			return err // a running sink makes its tables again
		}
	}
}

var mysqlEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// Load sends statements of many rows, since a server refuses LOAD DATA LOCAL by default.
func (s mysqlServer) Load(ctx context.Context, table *abi.Table, next func() []Row) error {
	var definitions, key []string
	for _, c := range table.Columns {
		definitions = append(definitions, mysqlQuote(c.Name)+" "+c.Type)
	}
	for _, i := range table.Key {
		key = append(key, mysqlQuote(table.Columns[i].Name))
	}
	if key != nil {
		definitions = append(definitions, "PRIMARY KEY ("+strings.Join(key, ",")+")")
	}
	name := mysqlQuote(table.Schema, table.Name)
	err := s.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+mysqlQuote(table.Schema)+
		"; CREATE TABLE IF NOT EXISTS "+name+" ("+strings.Join(definitions, ",")+") COLLATE utf8mb4_bin")
	for rows := next(); rows != nil && err == nil; rows = next() {
		var statement strings.Builder
		separator := "REPLACE INTO " + name + " VALUES ("
		for _, row := range rows {
			for _, c := range table.Columns {
				statement.WriteString(separator)
				mysqlLiteral(&statement, c.Kind, row[c.Name])
				separator = ","
			}
			separator = "),("
		}
		if len(rows) > 0 {
			err = s.exec(ctx, statement.String()+")")
		}
	}
	return err
}

func mysqlLiteral(to *strings.Builder, kind abi.Kind, value *string) {
	switch {
	case value == nil:
		to.WriteString("NULL")
	case kind <= abi.Decimal:
		to.WriteString(*value)
	case kind == abi.Timestamp:
		to.WriteString("'" + strings.Replace(strings.TrimSuffix(*value, "Z"), "T", " ", 1) + "'")
	default:
		if kind == abi.Bytes {
			to.WriteString("_binary")
		}
		to.WriteByte('\'')
		_, _ = mysqlEscapes.WriteString(to, *value)
		to.WriteByte('\'')
	}
}

func (s mysqlServer) Picky(ctx context.Context, table schema.Name) error {
	return s.exec(ctx, "CREATE DATABASE IF NOT EXISTS "+mysqlQuote(table.Schema)+"; CREATE TABLE "+mysqlQuote(table.Schema, table.Table)+
		" (id INT PRIMARY KEY, note VARCHAR(100) CHECK (note REGEXP '^-?[0-9]+$'))")
}
