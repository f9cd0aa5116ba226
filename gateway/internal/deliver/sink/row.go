package sink

import (
	"encoding/base64"
	"encoding/json"
	"math/big"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqltext"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Row has a value for each column of its table.
type Row []Value

// Value is spelled as in a json message, without quotes: 7, 12.00, 2026-12-25T10:00:00.123Z, [1,-0.5].
// A binary value is its bytes, and a JSON column's is the document.
type Value struct {
	Text  string
	State abi.State
}

// The two ways of having no value.
var (
	Null   = Value{State: abi.Null}
	Absent = Value{State: abi.Absent}
)

// NewRow returns a row whose columns are all Absent.
func NewRow(columns int) Row { return slices.Repeat(Row{Absent}, columns) }

// Whole reports whether no column is Absent.
func (r Row) Whole() bool {
	return !slices.ContainsFunc(r, func(v Value) bool { return v.State == abi.Absent })
}

// AppendJSON appends a value as a json message has it by default.
func (v Value) AppendJSON(dst []byte, kind abi.Kind) []byte {
	switch {
	case v.State != abi.Present:
		return append(dst, "null"...)
	case kind == abi.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), []byte(v.Text)), '"')
	case kind == abi.Vector, kind <= abi.Double && v.Text != "NaN" && !strings.HasSuffix(v.Text, "Infinity"):
		return append(dst, v.Text...)
	}
	return sqltext.AppendJSON(dst, []byte(v.Text))
}

// Equal compares two values of a column. JSON documents may differ in spacing, in the order of keys and in how numbers are written.
func Equal(kind abi.Kind, a, b Value) bool {
	if a == b || kind != abi.JSON || a.State != abi.Present || b.State != abi.Present {
		return a == b
	}
	first, ok := parseDocument(a.Text)
	second, alsoOK := parseDocument(b.Text)
	return ok && alsoOK && reflect.DeepEqual(first, second)
}

func parseDocument(text string) (document any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	err := decoder.Decode(&document)
	return normalNumbers(document), err == nil
}

func normalNumbers(document any) any {
	switch d := document.(type) {
	case json.Number:
		if exact, ok := new(big.Rat).SetString(string(d)); ok {
			return json.Number(exact.String())
		}
	case []any:
		for i := range d {
			d[i] = normalNumbers(d[i])
		}
	case map[string]any:
		for key := range d {
			d[key] = normalNumbers(d[key])
		}
	}
	return document
}
