package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/selectrow"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var errKey = refusal{errors.New("a key does not fit the table's key as it is now")}

// describeOrder describes all that decides how a table's keys sort.
func describeOrder(shape *change.Table, collations map[int]string) string {
	var parts []string
	for _, i := range shape.Key {
		parts = append(parts, shape.Columns[i].Name, shape.Columns[i].Type)
		if collation, isText := collations[i]; isText {
			parts = append(parts, collation)
		}
	}
	return strings.Join(parts, " ")
}

// AppendKeyPart appends one column of a key: its length, and its flat value.
func AppendKeyPart(key, value []byte) []byte {
	return append(binary.AppendUvarint(key, uint64(len(value))), value...)
}

// AppendKey appends a row's key, taking what the row lacks from fallback. It reports whether it found all of it.
func AppendKey(key []byte, shape *change.Table, row, fallback codec.Row) ([]byte, bool) {
	for _, i := range shape.Key {
		value, state := row.Value(i, len(shape.Columns))
		if state == abi.Absent && fallback != nil {
			value, state = fallback.Value(i, len(shape.Columns))
		}
		if state != abi.Present {
			return key, false
		}
		key = AppendKeyPart(key, value)
	}
	return key, true
}

// keyRow returns the row that has a key and no other column.
func keyRow(shape *change.Table, key []byte) (codec.Row, error) {
	values := make([][]byte, len(shape.Columns))
	for _, i := range shape.Key {
		size, n := binary.Uvarint(key)
		if n <= 0 || size > uint64(len(key)-n) {
			return nil, errKey
		}
		values[i], key = key[n:n+int(size)], key[n+int(size):]
	}
	row, _ := codec.StartRow(nil, len(values))
	for i, value := range values {
		state := abi.Present
		if value == nil {
			state = abi.Absent
		}
		row = append(row, value...)
		codec.EndValue(row, 0, i, state)
	}
	return row, nil
}

// Condition writes as SQL that some columns have the values which they have in a row.
func Condition(shape *change.Table, columns []int, row codec.Row) (string, error) {
	var equal []string
	for _, i := range columns {
		value, _ := row.Value(i, len(shape.Columns))
		text, err := literal(shape.Columns[i].Kind, value)
		if err != nil {
			return "", err
		}
		equal = append(equal, selectrow.Quote(shape.Columns[i].Name)+" = "+text)
	}
	return strings.Join(equal, " AND "), nil
}

// literal writes a flat value as SQL. Text goes in hexadecimal, so it stays text and takes the column's collation.
func literal(kind abi.Kind, value []byte) (string, error) {
	switch {
	case kind == abi.Int && len(value) == 8:
		return strconv.FormatInt(int64(binary.LittleEndian.Uint64(value)), 10), nil
	case kind == abi.Uint && len(value) == 8:
		return strconv.FormatUint(binary.LittleEndian.Uint64(value), 10), nil
	case kind == abi.Float && len(value) == 4:
		return strconv.FormatFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 'e', -1, 64), nil
	case kind == abi.Double && len(value) == 8:
		return strconv.FormatFloat(math.Float64frombits(binary.LittleEndian.Uint64(value)), 'e', -1, 64), nil
	case kind == abi.Text:
		return fmt.Sprintf("_utf8mb4 X'%x'", value), nil
	case kind == abi.Bytes:
		return fmt.Sprintf("X'%x'", value), nil
	case kind == abi.Decimal && madeOf(value, "-.0123456789"):
		return string(value), nil
	case kind >= abi.Date && kind <= abi.Timestamp && madeOf(value, "-.: TZ0123456789"):
		return "'" + strings.Replace(strings.TrimSuffix(string(value), "Z"), "T", " ", 1) + "'", nil
	}
	return "", errKey
}

func madeOf(value []byte, characters string) bool {
	return len(value) > 0 && strings.Trim(string(value), characters) == ""
}
