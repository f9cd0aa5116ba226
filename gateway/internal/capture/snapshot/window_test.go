package snapshot

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// cells is a row of a key and two columns, in which 0 is absent.
type cells [3]byte

var threeColumns = &change.Table{Table: abi.Table{Columns: make([]abi.Column, 3), Key: []int{0}}}

func (c cells) flat() codec.Row {
	row, _ := codec.StartRow(nil, len(c))
	for i, value := range c {
		state := abi.Absent
		if value != 0 {
			row, state = append(row, value), abi.Present
		}
		codec.EndValue(row, 0, i, state)
	}
	return row
}

func keyOf(id byte) []byte { return AppendKeyPart(nil, []byte{id}) }

// randomChange changes a table, and returns the change as MINIMAL logs it.
func randomChange(t *rapid.T, table map[byte]cells) rowChange {
	id, value := rapid.ByteRange(1, 5).Draw(t, "id"), rapid.ByteRange(1, 7).Draw(t, "value")
	row, exists := table[id]
	column := rapid.IntRange(0, 2).Draw(t, "column")
	if !exists {
		table[id] = cells{id, value, value}
		return rowChange{to: keyOf(id), after: table[id].flat()}
	}
	delete(table, id)
	if _, taken := table[value]; column == 0 && taken {
		return rowChange{from: keyOf(id)}
	}
	var after cells
	row[column], after[column] = value, value
	table[row[0]] = row
	return rowChange{from: keyOf(id), to: keyOf(row[0]), after: after.flat()}
}

func TestWindowLeavesOnlyCurrentRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := map[byte]cells{1: {1, 9, 9}, 2: {2, 9, 9}, 3: {3, 9, 9}}
		states, changes := []map[byte]cells{maps.Clone(table)}, []rowChange{}
		for range rapid.IntRange(0, 8).Draw(t, "changes") {
			changes, states = append(changes, randomChange(t, table)), append(states, maps.Clone(table))
		}
		// The query sees any state, and its result arrives before any of the changes.
		var data []byte
		for _, row := range rapid.SampledFrom(states).Draw(t, "seen") {
			data = append(data, row.flat()...)
		}
		w, early := newWindow(threeColumns), rapid.IntRange(0, len(changes)).Draw(t, "early")
		for _, c := range changes[:early] {
			w.apply(c)
		}
		w.fill(data, []codec.Row{cells{1}.flat(), cells{5}.flat()})
		for _, c := range changes[early:] {
			w.apply(c)
		}

		rows, deleted := w.current()
		for len(deleted) > 0 {
			var row codec.Row
			row, deleted = codec.CutRow(deleted, 3)
			if id, _ := row.Value(0, 3); table[id[0]] != (cells{}) {
				t.Fatalf("row %d exists and is deleted", id[0])
			}
		}
		for len(rows) > 0 {
			var row codec.Row
			row, rows = codec.CutRow(rows, 3)
			id, _ := row.Value(0, 3)
			if !bytes.Equal(row, table[id[0]].flat()) {
				t.Fatalf("published %v, but the row is %v", row, table[id[0]])
			}
			delete(table, id[0])
		}
		for id := range table {
			if !slices.ContainsFunc(changes, func(c rowChange) bool { return bytes.Equal(c.to, keyOf(id)) && !bytes.Equal(c.from, c.to) }) {
				t.Fatalf("row %d is not published, and no change gave it its key", id)
			}
		}
	})
}

func TestWindowKeepsOnlySoManyChanges(t *testing.T) {
	w := newWindow(threeColumns)
	for range maxEarlyBytes>>20 + 9 {
		w.apply(rowChange{to: keyOf(1), after: make([]byte, 1<<20)})
	}
	if !w.spoiled || len(w.early) > maxEarlyBytes>>20 {
		t.Errorf("it holds %d MiB, and spoiled is %v", len(w.early), w.spoiled)
	}
}
