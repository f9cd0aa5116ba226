package sink

import (
	"net/url"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// JoinKey joins the values of a row's KeyColumns with colons, escaped as in the header Sluice-Key.
func JoinKey(t *Table, row Row) string {
	var room [64]byte
	id := room[:0]
	add := func(v Value) {
		if v.State != abi.Present {
			id = append(id, '%')
		}
		id = append(format.AppendEscaped(id, v.Text), ':')
	}
	for _, i := range t.Key {
		add(row[i])
	}
	if len(t.Key) == 0 {
		for _, v := range row {
			add(v)
		}
	}
	return string(id[:len(id)-1])
}

// SplitKey returns the values that JoinKey joined, or nil if it did not make this text.
func SplitKey(id string) []Value {
	values := make([]Value, 0, strings.Count(id, ":")+1)
	for part := range strings.SplitSeq(id, ":") {
		switch text, err := url.PathUnescape(part); {
		case part == "%":
			values = append(values, Null)
		case err != nil:
			return nil
		default:
			values = append(values, Value{Text: text})
		}
	}
	return values
}
