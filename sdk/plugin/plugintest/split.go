package plugintest

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// yielded is the values of one row edit.
type yielded []byte

func readYielded(edits *codec.Reader) yielded {
	all := edits.Rest
	for range edits.Count() {
		edits.U32()
		edits.Value()
	}
	return all[:len(all)-len(edits.Rest)]
}

// split makes the rows of one image, or says why the change fails.
func (p *plan) split(image Row, edits []yielded) (rows []Row, failure string) {
	for _, values := range edits {
		row, r := maps.Clone(image), codec.Reader{Rest: values}
		for range r.Count() {
			row.read(p.out.Columns[r.U32()], &r)
		}
		if failure := p.requireSet(row); failure != "" {
			return nil, failure
		}
		if find(rows, row, p.out) != nil {
			return nil, "two rows have the same key"
		}
		rows = append(rows, row)
	}
	return rows, ""
}

// requireReads says why a change that is to be split fails, if it lacks a column that decides its rows.
func (p *plan) requireReads(in Change) (failure string) {
	for image, row := range []Row{in.Before, in.After} {
		for _, c := range p.reads {
			if _, has := row[c.Name]; !has && in.Op.Has(uint8(image)) && !slices.Contains(p.spare, c.Name) {
				return fmt.Sprintf("the change lacks column %s, so it cannot be split", c.Name)
			}
		}
	}
	return ""
}

// find returns the one of rows that has row's key, or nil.
func find(rows []Row, row Row, table abi.Table) Row {
	for _, other := range rows {
		if sameKey(row, other, table) {
			return other
		}
	}
	return nil
}

func sameKey(a, b Row, table abi.Table) bool {
	return !slices.ContainsFunc(table.Key, func(i int) bool {
		name := table.Columns[i].Name
		return !reflect.DeepEqual(a[name], b[name])
	})
}

// difference returns what in does to its rows, if it is published as the operation and on the subject of as.
func (p *plan) difference(in, as Change, before, after []Row) (out []Change) {
	add := func(op abi.Op, before, after Row) {
		out = append(out, Change{Op: op, Subject: as.Subject, Before: before, After: after})
	}
	if !in.Op.Has(abi.Before) {
		before = after
	} else if !in.Op.Has(abi.After) {
		after = before
	}
	if !as.Op.Has(abi.Before) {
		before = nil
	} else if !as.Op.Has(abi.After) {
		after = nil
	}
	moved := in.Op == abi.Update && !sameKey(in.Before, in.After, p.in)
	for _, row := range before {
		if find(after, row, p.out) == nil {
			add(abi.Delete, row, nil)
		}
	}
	for _, row := range after {
		if was := find(before, row, p.out); was != nil && (moved || !reflect.DeepEqual(was, row)) {
			add(abi.Update, was, row)
		}
	}
	for _, row := range after {
		if in.Op == abi.Snapshot {
			add(abi.Snapshot, nil, row)
		} else if find(before, row, p.out) == nil {
			add(abi.Insert, nil, row)
		}
	}
	return out
}
