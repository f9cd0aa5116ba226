package fold

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

const insertBytes = 1 << 20

type name struct{ schema, table string }

func (n name) String() string { return quote(n.schema) + "." + quote(n.table) }

// server reads and writes whole tables, on the source or on the replay server.
type server struct {
	ctx context.Context
	db  *sql.DB
}

// query calls each with every row of a prepared statement's result.
func (s server) query(query string, args []any, each func(values []any)) error {
	statement, err := s.db.PrepareContext(s.ctx, query)
	if err != nil {
		return fmt.Errorf("%s: %w", query, err)
	}
	defer statement.Close()
	rows, err := statement.QueryContext(s.ctx, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		each(values)
	}
	return rows.Err()
}

func text(value any) string {
	data, _ := value.([]byte)
	return string(data)
}

// tables maps each table outside the system schemas to whether it is compared, as sequences are not.
func (s server) tables() (map[name]bool, error) {
	tables := map[name]bool{}
	return tables, s.query(`SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.TABLES WHERE TABLE_TYPE <> 'VIEW'
		AND TABLE_SCHEMA NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')`, nil,
		func(values []any) { tables[name{text(values[0]), text(values[1])}] = text(values[2]) != "SEQUENCE" })
}

func (s server) columns(n name) (columns []column, err error) {
	err = s.query(`SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, DATA_TYPE, GENERATION_EXPRESSION FROM information_schema.COLUMNS
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? ORDER BY ORDINAL_POSITION`, []any{n.schema, n.table}, func(values []any) {
		// Some servers match these names in any letter case.
		if n == (name{text(values[0]), text(values[1])}) {
			columns = append(columns, column{name: text(values[2]), kind: kindOf(text(values[3])), generated: text(values[4]) != ""})
		}
	})
	if err == nil && len(columns) == 0 {
		err = fmt.Errorf("the definition of %v is unknown: call Seed if it is older than the stream", n)
	}
	return columns, err
}

func (s server) read(n name) (rows []Row, err error) {
	columns, err := s.columns(n)
	if err != nil {
		return nil, err
	}
	expressions := make([]string, len(columns))
	for i, c := range columns {
		expressions[i] = c.expression()
	}
	err = s.query("SELECT "+strings.Join(expressions, ", ")+" FROM "+n.String(), nil, func(values []any) {
		row := make(Row, len(columns))
		for i, c := range columns {
			row[c.name] = c.valueOf(values[i])
		}
		rows = append(rows, row)
	})
	return rows, err
}

// write replaces a table's rows. Absent columns get their defaults.
func (s server) write(n name, rows []Row) error {
	columns, err := s.columns(n)
	if err != nil {
		return err
	}
	var names []string
	for _, c := range columns {
		names = append(names, quote(c.name))
	}
	const session = "SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES', foreign_key_checks = 0;"
	if _, err := s.db.ExecContext(s.ctx, session+"DELETE FROM "+n.String()); err != nil {
		return err
	}
	for len(rows) > 0 {
		var tuples []string
		for size := 0; size < insertBytes && len(rows) > 0; rows = rows[1:] {
			tuples = append(tuples, tuple(columns, rows[0]))
			size += len(tuples[len(tuples)-1])
		}
		insert := "INSERT INTO " + n.String() + " (" + strings.Join(names, ",") + ") VALUES " + strings.Join(tuples, ",")
		if _, err := s.db.ExecContext(s.ctx, session+insert); err != nil {
			return err
		}
	}
	return nil
}

func tuple(columns []column, row Row) string {
	literals := make([]string, len(columns))
	for i, c := range columns {
		literals[i] = "DEFAULT"
		if value, ok := row[c.name]; ok && !c.generated {
			literals[i] = c.literal(value)
		}
	}
	return "(" + strings.Join(literals, ",") + ")"
}

func (s server) showCreate(object string) (statement string, err error) {
	var ignored string
	err = s.db.QueryRowContext(s.ctx, "SHOW CREATE "+object).Scan(&ignored, &statement)
	return statement, err
}
