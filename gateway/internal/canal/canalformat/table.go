package canalformat

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/rules"
	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqltext"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// table sorts one table's rows into partitions and messages, for either format.
type table struct {
	*settings
	schema, name string
	columns      []column
	route        rules.Route
	hashed       []int // the columns that choose a row's partition
	subject      string
	addresses    sync.Map // partition to format.Message
	layout       layout
}

// layout is the part of encoding that differs between the formats.
type layout interface {
	// size bounds the bytes of a message apart from its rows, and of a row apart from its values.
	size() (message, row int)
	appendMessage(buf []byte, txn *change.Txn, batch *change.Batch, rows []row) []byte
	// appendAnnotation appends the message that holds the statement behind the rows that follow.
	appendAnnotation(buf []byte, txn *change.Txn, event change.Event, sql string) []byte
}

// row is one change on its way into a message.
type row struct {
	before, after abi.Row
	index         uint64
	partition     int
	// stretch numbers the parts of a batch that must not overtake each other. Each half of a move is one.
	stretch int
}

func (r row) op() abi.Op {
	switch {
	case r.before == nil:
		return abi.Insert
	case r.after == nil:
		return abi.Delete
	}
	return abi.Update
}

var rowLists = sync.Pool{New: func() any { return new([]row) }}

func (s *settings) newTable(shape *change.Table) (*table, error) {
	route, err := s.router.Route(shape.Schema, shape.Name)
	if err != nil {
		return nil, err
	}
	t := &table{settings: s, schema: shape.Schema, name: shape.Name, columns: columnsOf(shape, s.zone), route: route,
		subject: change.TableSubject(s.Prefix, shape.Schema, shape.Name)}
	for i, c := range t.columns {
		if route.ByKey && c.key || slices.ContainsFunc(route.Columns, func(name string) bool { return s.names(name, c) }) {
			t.hashed = append(t.hashed, i)
		}
	}
	return t, nil
}

// names reports whether a rule's column name means c. Canal's flat messages alone mind the letter case.
func (s *settings) names(name string, c column) bool {
	if s.Format == JSON && s.Canal.PartitionHash != "" {
		return name == c.Name
	}
	return strings.EqualFold(name, c.Name)
}

func (t *table) Rows(out *format.Buffer, txn *change.Txn, batch *change.Routed) error {
	list := rowLists.Get().(*[]row)
	*list = t.split((*list)[:0], &batch.Batch)
	if rows := *list; batch.SQL != "" && len(rows) > 0 {
		event, _ := eventOf(batch.Index[0], &batch.Batch, txn)
		message, start := t.addressOf(rows[0].partition, batch.Subject), len(out.Bytes)
		out.Bytes = t.layout.appendAnnotation(out.Bytes, txn, event.Event, batch.SQL)
		t.finish(out, message, start, txn)
	}
	for rows := *list; len(rows) > 0; {
		count := t.fitting(rows, t.statementEnd(rows[0].index, batch.Events))
		message := t.addressOf(rows[0].partition, batch.Subject)
		message.Rows, message.First = count, rows[0].index
		start := len(out.Bytes)
		if r := rows[0]; len(r.before)+len(r.after) >= change.MeasuredRow {
			out.Bytes = slices.Grow(out.Bytes, t.measure(r, txn))
		}
		out.Bytes = t.layout.appendMessage(out.Bytes, txn, &batch.Batch, rows[:count])
		t.finish(out, message, start, txn)
		rows = rows[count:]
	}
	clear(*list)
	rowLists.Put(list)
	return nil
}

// measure returns about how many bytes the message of one change takes.
func (t *table) measure(r row, txn *change.Txn) int {
	message, perRow := t.layout.size()
	size, escapes := message+perRow+3*len(txn.Executed), 0
	for _, image := range [...]abi.Row{r.before, r.after} {
		for i := 0; image != nil && i < len(t.columns); i++ {
			value, _ := image.Value(i, len(t.columns))
			size += change.Measure(value, func(buf, piece []byte) []byte {
				if buf = t.columns[i].spell(buf, piece, nil); t.Format == JSON {
					escapes += sqltext.JSONOverhead(buf)
				}
				return buf
			})
		}
	}
	return size + escapes
}

// finish adds the message whose bytes began at start, and leaves room after it for Seal to grow it in place.
func (s *settings) finish(out *format.Buffer, message format.Message, start int, txn *change.Txn) {
	end := len(out.Bytes)
	if s.Format == Proto {
		out.Bytes = append(out.Bytes, make([]byte, 2*(headerAllowance+len(txn.Executed)))...)
	}
	message.Data = out.Bytes[start:end:len(out.Bytes)]
	out.Messages = append(out.Messages, message)
}

// split appends the batch's changes to rows, ordered by partition.
func (t *table) split(rows []row, batch *change.Batch) []row {
	data := batch.Data
	var text []byte
	partitionOf := func(r row) int {
		if t.route.Count == 0 {
			return t.route.Fixed
		}
		hash := t.route.Start
		for _, i := range t.hashed {
			if value, state := t.current(r, i); state == abi.Present {
				text = t.columns[i].spell(text[:0], value, batch.BinaryJSON)
				hash ^= rules.Hash(text)
			}
		}
		return rules.Partition(hash, t.route.Count)
	}
	// Canal's own rules send a moved row only to its new partition.
	followMoves, stretch := batch.Op == abi.Update && t.Partition.Count > 0, 0
	for _, index := range batch.Index {
		next := row{index: index, stretch: stretch}
		next.before, next.after, data = abi.CutChange(data, batch.Op, len(t.columns))
		next.partition = partitionOf(next)
		if left := (row{before: next.before, index: index, stretch: stretch + 1}); followMoves {
			if left.partition = partitionOf(left); left.partition != next.partition {
				rows = append(rows, left)
				next = row{after: t.newest(next), index: index, partition: next.partition, stretch: stretch + 2}
				stretch += 3
			}
		}
		rows = append(rows, next)
	}
	if t.route.Count > 1 {
		slices.SortStableFunc(rows, compareRuns)
	}
	return rows
}

// compareRuns orders rows for publishing. Equal ones may share a message.
func compareRuns(a, b row) int {
	return cmp.Or(cmp.Compare(a.stretch, b.stretch), cmp.Compare(a.partition, b.partition))
}

// newest returns an image with the current value of each column.
func (t *table) newest(r row) abi.Row {
	image, start := abi.StartRow(nil, len(t.columns))
	for i := range t.columns {
		value, state := t.current(r, i)
		image = append(image, value...)
		abi.EndValue(image, start, i, state)
	}
	return image
}

// current returns a column's newest value. What a MINIMAL update leaves out of its after image has not changed.
func (t *table) current(r row, i int) ([]byte, abi.State) {
	if r.after != nil {
		if value, state := r.after.Value(i, len(t.columns)); state != abi.Absent || r.before == nil {
			return value, state
		}
	}
	return r.before.Value(i, len(t.columns))
}

// changed reports whether column i of the after image is not known to be as it was.
func (t *table) changed(r row, i int) bool {
	if r.before == nil {
		return true
	}
	before, was := r.before.Value(i, len(t.columns))
	after, is := r.after.Value(i, len(t.columns))
	return was != is || !bytes.Equal(before, after)
}

// statementEnd returns the index at which a flat message that holds the given one must end: it has one time.
func (t *table) statementEnd(index uint64, events []change.RowsEvent) uint64 {
	for at := max(eventsUpTo(index, events), 1); t.Format == JSON && at < len(events); at++ {
		if events[at-1].EndsStatement {
			return events[at].First
		}
	}
	return math.MaxUint64
}

// fitting counts the leading rows before end that share a message. It reckons with the longest spelling
// of their values and with fixed allowances, so that the cut depends on the rows alone.
func (t *table) fitting(rows []row, end uint64) int {
	size, perRow := t.layout.size()
	for i, r := range rows {
		size += perRow + t.longest(len(r.before)+len(r.after))
		full := i == t.RowsPerMessage && i > 0 || t.MaxMessageBytes > 0 && size > int(t.MaxMessageBytes)
		if i > 0 && (full || r.index >= end || compareRuns(r, rows[0]) != 0) {
			return i
		}
	}
	return len(rows)
}

// longest bounds what size bytes of values grow to: a byte may become a code point, or \u0000 in JSON.
func (s *settings) longest(size int) int {
	if s.Format == JSON {
		return 6 * size
	}
	return 3 * size
}

func (t *table) addressOf(partition int, suffix string) format.Message {
	if suffix != "" {
		return t.address(t.Prefix+"."+suffix, t.route.Topic, partition)
	}
	message, ok := t.addresses.Load(partition)
	if !ok {
		message, _ = t.addresses.LoadOrStore(partition, t.address(t.subject, t.route.Topic, partition))
	}
	return message.(format.Message)
}

// eventsUpTo counts the events that begin at or before index.
func eventsUpTo(index uint64, events []change.RowsEvent) int {
	return sort.Search(len(events), func(at int) bool { return events[at].First > index })
}

// eventOf returns the rows event that holds the change at index, and the index at which the next begins.
func eventOf(index uint64, batch *change.Batch, txn *change.Txn) (event change.RowsEvent, next uint64) {
	at := eventsUpTo(index, batch.Events)
	if at > 0 {
		event = batch.Events[at-1]
	}
	event.Event, next = orTransaction(event.Event, txn), math.MaxUint64
	if at < len(batch.Events) {
		next = batch.Events[at].First
	}
	return event, next
}

func eventTypeOf(op abi.Op) wire.EventType {
	switch op {
	case abi.Update:
		return wire.Update
	case abi.Delete:
		return wire.Delete
	default:
		return wire.Insert
	}
}
