// Package lookup runs the queries that an operator declared for plugins, on the source that the rows came from.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/selectrow"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
	sdk "github.com/sluice-cdc/sluice/sdk/plugin"
)

// maxResultSize bounds the rows of one lookup, for all its keys.
const maxResultSize = 64 << 20

type sourceKey struct{}

// On returns a context under which plugins' lookups go to source. One chain serves every source of a group.
func On(ctx context.Context, source *Pool) context.Context {
	return context.WithValue(ctx, sourceKey{}, source)
}

// Declared holds an instance's lookups by name.
type Declared map[string]conf.Lookup

// Run is a plugin.Env's Lookup.
func (d Declared) Run(ctx context.Context, name string, keys [][]plugin.Value) (plugin.LookupResult, error) {
	query, declared := d[name]
	if !declared {
		return plugin.LookupResult{}, badf("it is not declared under lookups")
	}
	source, ok := ctx.Value(sourceKey{}).(*Pool)
	if !ok {
		return plugin.LookupResult{}, badf("there is no source to ask until a table is bound")
	}
	return source.Query(ctx, query, keys)
}

// Bad is a lookup that can never succeed as asked, which is then the fault of the plugin or of the row.
type Bad string

func (b Bad) Error() string { return string(b) }

func (Bad) Unwrap() error { return plugin.ErrBadLookup }

func badf(format string, args ...any) error { return Bad(fmt.Sprintf(format, args...)) }

// answer gathers one lookup's result.
type answer struct {
	plugin.LookupResult
	size int
}

func (a *answer) describe(statement *client.Stmt) error {
	fields, err := statement.GetColumnFields()
	a.Columns, a.Parameters = selectrow.ForFields(fields).Columns, statement.ParamNum()
	return err
}

func (a *answer) addKey(statement *client.Stmt, key []plugin.Value) error {
	if len(key) != statement.ParamNum() {
		return badf("its sql has %d ? marks, but it was given %d parameters", statement.ParamNum(), len(key))
	}
	args := make([]any, len(key))
	for i, v := range key {
		args[i] = argument(v)
	}
	var converter *selectrow.Converter
	var rows []codec.Row
	err := statement.ExecuteSelectStreaming(new(mysql.Result), func(values []mysql.FieldValue) error {
		row, err := converter.Append(nil, values)
		if a.size += len(row); a.size > maxResultSize {
			return badf("it returned more than %d MiB: narrow its condition, or add a LIMIT", maxResultSize>>20)
		}
		rows = append(rows, row)
		return err
	}, func(result *mysql.Result) error {
		converter = selectrow.ForFields(result.Fields)
		if len(a.Rows) > 0 && !plugin.SameColumns(a.Columns, converter.Columns) {
			return badf("the types of its columns depend on the parameters: CAST them")
		}
		a.Columns = converter.Columns
		return nil
	}, args...)
	a.Rows = append(a.Rows, rows)
	return explainExecution(err)
}

func argument(v plugin.Value) any {
	if v.Null {
		return nil
	}
	switch number := (sdk.Value{Kind: v.Kind, Data: v.Data}); v.Kind {
	case abi.Int:
		return number.Int()
	case abi.Uint:
		return number.Uint()
	case abi.Float, abi.Double:
		return number.Float()
	case abi.Decimal: // as text, it would be compared as a DOUBLE
		return mysql.TypedBytes{Type: mysql.MYSQL_TYPE_NEWDECIMAL, Bytes: v.Data}
	case abi.Bytes, abi.Vector:
		return mysql.TypedBytes{Type: mysql.MYSQL_TYPE_BLOB, Bytes: v.Data}
	case abi.Timestamp: // the session is in UTC
		return strings.TrimSuffix(strings.Replace(string(v.Data), "T", " ", 1), "Z")
	default:
		return v.Data
	}
}

// MySQL 8 cannot convert a parameter to a column's character set.
const (
	errCannotConvertString  = 3854
	errImpossibleConversion = 3988
)

// explainExecution tells a refusal of the parameters from one that may pass. The server's
// own words are kept only for the classes of error that quote no value.
func explainExecution(err error) error {
	refusal, ok := errors.AsType[*mysql.MyError](err)
	if !ok {
		return err
	}
	switch refusal.Code {
	case mysql.ER_CANT_AGGREGATE_2COLLATIONS, mysql.ER_INVALID_CHARACTER_STRING, mysql.ER_WRONG_VALUE, errCannotConvertString, errImpossibleConversion:
		return badf("a parameter does not fit its column (MySQL error %d)", refusal.Code)
	}
	switch refusal.State[:min(len(refusal.State), 2)] {
	case "21", "22": // the standard's cardinality violations and data exceptions
		return badf("the query fails on these values (MySQL error %d)", refusal.Code)
	case "08", "25", "42", "70": // the connection, the transaction, names and access, interruption
		return refusal
	}
	return fmt.Errorf("MySQL error %d", refusal.Code)
}
