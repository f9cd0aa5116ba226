package jsonformat

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

func (e *tableEncoder) choosePartitioning() error {
	p := e.output.Partition
	if p.Count == 0 {
		return nil
	}
	e.home = int(crc32.ChecksumIEEE([]byte(nameOf(e.table).String())) % uint32(p.Count))
	switch p.By {
	case "key":
		e.hashed = e.table.Key
	case "columns":
		for _, name := range p.Columns {
			i := slices.IndexFunc(e.table.Columns, func(c abi.Column) bool { return strings.EqualFold(c.Name, name) })
			if i < 0 {
				return fmt.Errorf("output %s is partitioned by column %s, which %s does not have: change partition.columns, or leave the table out of this output",
					e.output.Prefix, name, nameOf(e.table))
			}
			e.hashed = append(e.hashed, i)
		}
	}
	return nil
}

// plan sorts a batch's changes into runs, each of one operation on one partition.
// Runs are published in the order they were begun.
type plan struct {
	runs    []run
	entries []entry
	latest  []int  // for each partition, its last run, or -1
	text    []byte // what is being hashed
}

type run struct {
	partition   int
	op          abi.Op
	first, last int // in entries
}

type entry struct {
	index  uint64
	offset int // of the change in the batch's Data
	next   int // the run's next entry, or 0
}

var plans = sync.Pool{New: func() any { return new(plan) }}

// add puts a change in its partition's latest run if that has the same operation and is not
// ahead of the run numbered earliest. Otherwise it begins a run. It returns the run's number.
func (p *plan) add(partition int, op abi.Op, e entry, earliest int) int {
	n, at := p.latest[partition], len(p.entries)
	p.entries = append(p.entries, e)
	if n >= earliest && p.runs[n].op == op {
		p.entries[p.runs[n].last].next, p.runs[n].last = at, at
		return n
	}
	p.latest[partition] = len(p.runs)
	p.runs = append(p.runs, run{partition, op, at, at})
	return len(p.runs) - 1
}

// spread writes each change to the partition that its values choose.
func (e *tableEncoder) spread(w *messageWriter, rows *change.Routed) error {
	p := plans.Get().(*plan)
	defer plans.Put(p)
	if err := e.fill(p, rows); err != nil {
		return err
	}
	for _, r := range p.runs {
		w.subject, w.op = e.subject(rows, r.partition), r.op
		for at, more := r.first, true; more; at, more = p.entries[at].next, at != r.last {
			before, after, _ := abi.CutChange(rows.Data[p.entries[at].offset:], rows.Op, len(e.fields))
			w.add(p.entries[at].index, before, after)
		}
		w.finish()
	}
	return nil
}

func (e *tableEncoder) fill(p *plan, rows *change.Routed) error {
	p.runs, p.entries, p.latest = p.runs[:0], p.entries[:0], p.latest[:0]
	for range e.subjects {
		p.latest = append(p.latest, -1)
	}
	data := rows.Data
	for _, index := range rows.Index {
		here := entry{index: index, offset: len(rows.Data) - len(data)}
		var before, after abi.Row
		before, after, data = abi.CutChange(data, rows.Op, len(e.fields))
		if before == nil {
			before = after
		}
		from, err := e.partitionOf(p, before, before)
		to := from
		if err == nil && rows.Op == abi.Update {
			to, err = e.partitionOf(p, after, before)
		}
		switch {
		case err != nil:
			return err
		case from == to:
			p.add(from, rows.Op, here, 0)
		default: // the delete goes first, for consumers that read every partition
			p.add(to, abi.Insert, here, p.add(from, abi.Delete, here, 0))
		}
	}
	return nil
}

// partitionOf hashes the text of a row's partition columns, with a zero byte between them.
// A column that an update left out of row has not changed, so it is read from fallback.
func (e *tableEncoder) partitionOf(p *plan, row, fallback abi.Row) (int, error) {
	p.text = p.text[:0]
	for _, i := range e.hashed {
		value, state := row.Value(i, len(e.fields))
		if state == abi.Absent {
			value, state = fallback.Value(i, len(e.fields))
		}
		switch state {
		case abi.Absent:
			return 0, fmt.Errorf("output %s is partitioned by column %s, which the binlog left out of a row of %s: set binlog_row_image=FULL, or partition by table",
				e.output.Prefix, e.table.Columns[i].Name, nameOf(e.table))
		case abi.Present:
			p.text = appendHashed(p.text, e.table.Columns[i].Kind, value)
		case abi.Null:
		}
		p.text = append(p.text, 0)
	}
	return int(crc32.ChecksumIEEE(p.text[:len(p.text)-1]) % uint32(len(e.subjects))), nil
}

func appendHashed(dst []byte, kind abi.Kind, value []byte) []byte {
	switch kind {
	case abi.Int:
		return appendInt(dst, value)
	case abi.Uint:
		return appendUint(dst, value)
	case abi.Float:
		return appendFloat(dst, value)
	case abi.Double:
		return appendDouble(dst, value)
	default:
		return append(dst, value...)
	}
}
