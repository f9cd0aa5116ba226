package baseline

import (
	"errors"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
	"github.com/sluice-cdc/sluice/schema"
)

// Servers print definitions in three-byte UTF-8, so an emoji or a stray byte in a label comes out as "?".

// verifyLabels asks for the true text of each label that may have been printed wrong.
func (l *loader) verifyLabels(table *schema.Table) error {
	for i, column := range table.Columns {
		for _, label := range column.UnsureLabels {
			text, found, err := l.readLabel(table.Name, column, label)
			if _, refused := errors.AsType[*mysql.MyError](err); err != nil && !refused {
				return fmt.Errorf("read the labels of %s: %w", table.Name, err)
			}
			if found {
				table.Columns[i] = table.Columns[i].WithLabel(label, text)
			}
		}
	}
	return nil
}

func (l *loader) readLabel(table schema.Name, column schema.Column, label int) (text string, found bool, err error) {
	number := uint64(label + 1)
	if column.Base == "set" {
		number = 1 << label
	}
	rows, err := mysqlconn.Query(l.conn, l.labelQuery(table, column, number))
	if err != nil || len(rows) == 0 {
		return "", false, err
	}
	if column.Base == "enum" {
		return rows[0][0], true, nil
	}
	members, err := strconv.ParseUint(rows[0][1], 10, 64)
	texts := strings.Split(rows[0][0], ",")
	// An empty label at the front of a SET's value has no comma, so count from the end.
	fromEnd := bits.OnesCount64(members >> label)
	if err != nil || fromEnd == 0 || fromEnd > len(texts) {
		return "", false, nil
	}
	return texts[len(texts)-fromEnd], true, nil
}

// labelQuery selects a value that holds the label, and its number.
func (l *loader) labelQuery(table schema.Name, column schema.Column, number uint64) string {
	name := quote(column.Name)
	if l.server.MariaDB {
		// A recursive query's column keeps the type of its first part, so a number put there reads back as the label.
		return fmt.Sprintf("WITH RECURSIVE c (n, v) AS (SELECT 0, t.%s FROM (SELECT 1) one LEFT JOIN %s t ON FALSE"+
			" UNION ALL SELECT 1, %d FROM c WHERE n = 0) SELECT v, %[3]d FROM c WHERE n = 1", name, quoteTable(table), number)
	}
	// MySQL shows a label only in a row that holds it.
	operator := "="
	if column.Base == "set" {
		operator = "&"
	}
	return fmt.Sprintf("SELECT /*+ MAX_EXECUTION_TIME(%d) */ %s, %[2]s | 0 FROM %s WHERE %[2]s %[4]s %d LIMIT 1",
		l.scanLimit.Milliseconds(), name, quoteTable(table), operator, number)
}
