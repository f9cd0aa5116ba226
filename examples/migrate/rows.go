package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/consumer"
)

// applyRow replaces whole rows, because an update may come before the snapshot has reached its row.
func (t *target) applyRow(ctx context.Context, c consumer.Change) error {
	table := quote(c.Schema) + "." + quote(c.Table)
	switch {
	case c.Op == consumer.Statement:
		return errors.New("a change was logged without its rows: set binlog_format=ROW")
	case len(c.Key) == 0:
		return errors.New("only rows of tables with a key can be copied")
	case c.Op == consumer.SnapshotBegin && !c.Partial:
		return t.exec(ctx, "DELETE FROM "+table)
	}
	types, err := t.columnTypes(ctx, c.Schema, c.Table)
	if err != nil {
		return err
	}
	if c.Before != nil {
		terms, values, err := equalities(c.Before, types, func(column string) bool { return slices.Contains(c.Key, column) })
		if err == nil {
			err = t.exec(ctx, "DELETE FROM "+table+" WHERE "+strings.Join(terms, " AND "), values...)
		}
		if err != nil {
			return err
		}
	}
	if c.After == nil {
		return nil
	}
	terms, values, err := equalities(c.After, types, func(column string) bool { return types[column] != "generated" })
	if err != nil {
		return err
	}
	return t.exec(ctx, "REPLACE INTO "+table+" SET "+strings.Join(terms, ", "), values...)
}

func (t *target) columnTypes(ctx context.Context, schema, table string) (_ map[string]string, err error) {
	if t.types[table] == nil {
		t.types[table], err = pairs(ctx, t.conn, `SELECT column_name, IF(generation_expression <> '', 'generated', data_type)
			FROM information_schema.columns WHERE table_schema = ? AND table_name = ?`, schema, table)
	}
	if err == nil && len(t.types[table]) == 0 {
		err = errors.New("the target has no such table")
	}
	return t.types[table], err
}

// equalities returns "column = ?" and a value for each wanted column.
func equalities(row consumer.Row, types map[string]string, wanted func(string) bool) (terms []string, values []any, err error) {
	var columns map[string]any
	if err := row.Scan(&columns); err != nil {
		return nil, nil, err
	}
	for column, dataType := range types {
		if !wanted(column) {
			continue
		}
		value, carried := columns[column]
		if !carried {
			return nil, nil, fmt.Errorf("a row lacks %s: set binlog_row_image=FULL", column)
		}
		if value, err = sqlValue(value, dataType); err != nil {
			return nil, nil, fmt.Errorf("column %s: %w", column, err)
		}
		terms, values = append(terms, quote(column)+" = ?"), append(values, value)
	}
	return terms, values, nil
}

var base64Types = strings.Fields(`binary varbinary tinyblob blob mediumblob longblob geometry point linestring polygon
	multipoint multilinestring multipolygon geomcollection geometrycollection`)

func sqlValue(value any, dataType string) (any, error) {
	switch v := value.(type) {
	case json.Number:
		if dataType == "float" {
			return strconv.ParseFloat(string(v), 32)
		} else if dataType == "double" {
			return v.Float64()
		} else if v[0] == '-' {
			return v.Int64()
		}
		return strconv.ParseUint(string(v), 10, 64)
	case string:
		if slices.Contains(base64Types, dataType) {
			return base64.StdEncoding.DecodeString(v)
		} else if dataType == "timestamp" {
			return strings.NewReplacer("T", " ", "Z", "").Replace(v), nil
		}
	}
	return value, nil
}
