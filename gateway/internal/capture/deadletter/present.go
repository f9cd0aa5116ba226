package deadletter

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/snapshot"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// RowReader returns the row that the source now has under the key of the given one, or nil.
type RowReader func(codec.Row) (codec.Row, error)

// Present returns the changes to publish in the letter's place, so that consumers end with its rows as they are now.
// The letter's own values may be older than what they have since been sent. Shape is the table's present one.
func (l *Letter) Present(shape *change.Table, read RowReader) ([]change.Batch, error) {
	_, original := l.Changes()
	if len(shape.Key) == 0 {
		return nil, fmt.Errorf("%s has no key by which to find the row", l.Table.Name)
	}
	rawBefore, rawAfter, _ := codec.CutChange(l.Change, l.Op, len(original.Table.Columns))
	before, after := project(original.Table, shape, rawBefore, nil), project(original.Table, shape, rawAfter, rawBefore)
	var now [2]codec.Row
	for i, image := range []codec.Row{before, after} {
		if image == nil {
			continue
		}
		if _, whole := snapshot.AppendKey(nil, shape, image, nil); !whole {
			return nil, fmt.Errorf("the key of %s has changed since, or the binlog left it out", l.Table.Name)
		}
		found, err := read(image)
		if err != nil {
			return nil, err
		}
		if found != nil && sameKey(shape, found, image) { // a collation also finds other spellings
			now[i] = found
		}
	}
	var batches []change.Batch
	add := func(op abi.Op, images ...codec.Row) {
		batch := original
		batch.Table, batch.Op, batch.Data = shape, op, slices.Concat(images...)
		batches = append(batches, batch)
	}
	switch atBefore, atAfter := now[0], now[1]; {
	case before == nil && atAfter != nil:
		add(l.Op, atAfter)
	case before == nil: // whatever removed the row was published, or has a letter of its own
	case atBefore != nil:
		if add(abi.Update, before, atBefore); atAfter != nil && !sameKey(shape, before, after) {
			add(abi.Insert, atAfter)
		}
	case atAfter != nil:
		add(abi.Update, before, atAfter)
	default:
		add(abi.Delete, before)
	}
	return batches, nil
}

// project gives a row another shape, taking what it lacks from fallback. A column that was renamed or retyped is absent.
func project(from, to *change.Table, row, fallback codec.Row) codec.Row {
	if row == nil {
		return nil
	}
	projected, _ := codec.StartRow(nil, len(to.Columns))
	for i, column := range to.Columns {
		var value []byte
		state := abi.Absent
		at := slices.IndexFunc(from.Columns, func(c abi.Column) bool { return strings.EqualFold(c.Name, column.Name) && c.Kind == column.Kind })
		for _, image := range []codec.Row{row, fallback} {
			if at >= 0 && image != nil && state == abi.Absent {
				value, state = image.Value(at, len(from.Columns))
			}
		}
		if state == abi.Null && !column.Nullable {
			state = abi.Absent
		}
		projected = append(projected, value...)
		codec.EndValue(projected, 0, i, state)
	}
	return projected
}

func sameKey(shape *change.Table, a, b codec.Row) bool {
	keyA, _ := snapshot.AppendKey(nil, shape, a, nil)
	keyB, _ := snapshot.AppendKey(nil, shape, b, nil)
	return bytes.Equal(keyA, keyB)
}
