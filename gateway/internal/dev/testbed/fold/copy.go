package fold

import (
	"context"
	"database/sql"
	"encoding/base64"
	"encoding/json"
	"maps"
	"math/big"
	"strings"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Select reads all rows of a table.
func Select(ctx context.Context, db *sql.DB, schema, table string) ([]Row, error) {
	return server{ctx, db}.read(name{schema, table})
}

// CompareCopy returns how the rows of a sink's target differ from those that Select gave, or nil if they do not.
// The copy's values are spelled as in package targets. JSON documents are compared as values.
func CompareCopy[R ~map[string]*string](columns []abi.Column, copied []R, selected []Row) error {
	got, want := make([]Row, len(copied)), make([]Row, len(selected))
	for i := range selected {
		want[i] = maps.Clone(selected[i])
	}
	for i := range got {
		got[i] = make(Row, len(columns))
	}
	for _, c := range columns {
		for i, row := range copied {
			if text, found := row[c.Name]; found {
				got[i][c.Name] = valueOfCopy(c.Kind, text)
			}
		}
		for _, row := range want {
			if text, isText := strings.CutPrefix(string(row[c.Name]), `"`); isText && c.Kind == abi.JSON {
				row[c.Name] = document(text)
			}
		}
	}
	return differenceIn("the target", got, want)
}

func valueOfCopy(kind abi.Kind, text *string) (v Value) {
	switch {
	case text == nil:
		return Null
	case kind == abi.Bytes:
		return Text(base64.StdEncoding.EncodeToString([]byte(*text)))
	case kind == abi.JSON:
		return document(*text)
	case (kind <= abi.Double || kind == abi.Vector) && *text != "null" && json.Unmarshal([]byte(*text), &v) == nil:
		return v
	}
	return Text(*text)
}

// document spells a JSON document in one way. It leaves other text as it is.
func document(text string) Value {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var parsed any
	if !json.Valid([]byte(text)) || decoder.Decode(&parsed) != nil {
		return Text(text)
	}
	spelled, _ := json.Marshal(plainNumbers(parsed)) // what was decoded can be encoded
	return Text(string(spelled))
}

func plainNumbers(parsed any) any {
	switch value := parsed.(type) {
	case json.Number:
		if number, ok := new(big.Rat).SetString(string(value)); ok {
			digits, _ := number.FloatPrec()
			return json.Number(number.FloatString(digits))
		}
	case []any:
		for i := range value {
			value[i] = plainNumbers(value[i])
		}
	case map[string]any:
		for key := range value {
			value[key] = plainNumbers(value[key])
		}
	}
	return parsed
}
