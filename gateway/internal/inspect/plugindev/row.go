package plugindev

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/inspect/jsonrow"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// appendRow turns a row of a json message back into the form that plugins read.
func appendRow(buf []byte, columns []abi.Column, image jsonrow.Row) ([]byte, error) {
	values := make([]json.RawMessage, len(columns))
	for _, m := range image {
		i := indexOf(columns, m.Name)
		if i < 0 {
			return nil, fmt.Errorf("column %s is not among the columns of the ddl message before it", m.Name)
		}
		values[i] = m.Value
	}
	buf, start := codec.StartRow(buf, len(columns))
	for i, value := range values {
		state := abi.Present
		var err error
		switch {
		case value == nil:
			state = abi.Absent
		case string(value) == "null":
			state = abi.Null
		default:
			if buf, err = jsonrow.AppendValue(buf, columns[i].Kind, value); err != nil {
				return nil, fmt.Errorf("the value of column %s is not a valid %s", columns[i].Name, columns[i].Type)
			}
		}
		codec.EndValue(buf, start, i, state)
	}
	return buf, nil
}

func indexOf(columns []abi.Column, name string) int {
	return slices.IndexFunc(columns, func(c abi.Column) bool { return c.Name == name })
}
