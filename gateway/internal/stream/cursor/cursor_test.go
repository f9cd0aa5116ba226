package cursor

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

var outputs = []string{"cdc.all", "cdc.spread", "cdc.some"}

// partitionOf says where an output puts a row, or -1 if it drops it.
func partitionOf(output int, row uint64) int {
	return [][]int{{0}, {0, 1, 2, 1}, {-1, -1, -1, -1, -1, 0, 1}}[output][row%[]uint64{1, 4, 7}[output]]
}

type transaction struct {
	id, gtid string
	rows     uint64
}

// entry is a message, or a checkpoint.
type entry struct {
	header, subject string
	rows            []uint64
	checkpoint      []byte
}

// model publishes as a pipeline does, into a stream that is a slice.
type model struct {
	*testing.T
	random *rand.Rand
	binlog []transaction
	stream []entry
	cursor *Cursor
}

func (m *model) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *model) checkpoint() {
	data, err := json.Marshal(m.cursor)
	m.check(err)
	m.stream = append(m.stream, entry{checkpoint: data})
}

func (m *model) recover() {
	for _, e := range m.stream {
		if e.checkpoint != nil {
			m.cursor = &Cursor{}
			m.check(json.Unmarshal(e.checkpoint, m.cursor))
			continue
		}
		place, err := ParsePlace(e.header)
		m.check(err)
		m.cursor.Record(&place, "chain")
	}
}

// run publishes the rest of the binlog.
func (m *model) run() {
	resume := m.cursor.Clone()
	for i := resume.Position.Offset; i < uint64(len(m.binlog)); i++ {
		txn := m.binlog[i]
		if !resume.Done(txn.id, txn.gtid) {
			m.publish(txn, resume.Cut(txn.id))
		}
		step := binlog.Step{To: binlog.Point{File: "binlog.000001", Offset: i + 1}, GTID: txn.gtid}
		resume.Advance(txn.id, step, 0)
		m.cursor.Advance(txn.id, step, 0)
		if m.random.IntN(4) == 0 {
			m.checkpoint()
		}
	}
}

type message struct {
	entry
	place Place
}

// publish cuts units of any size that the cut allows, and lets the outputs run ahead of each other.
func (m *model) publish(txn transaction, cut *Cut) {
	lanes := make([][]message, len(outputs))
	for first := uint64(0); first < txn.rows; {
		end, exact := cut.Bound(first)
		if !exact {
			end = min(end, txn.rows, first+1+m.random.Uint64N(8))
		}
		for output := range outputs {
			lanes[output] = append(lanes[output], m.unit(txn, cut, output, first, end)...)
		}
		first = end
	}
	for left := len(slices.Concat(lanes...)); left > 0; {
		lane := &lanes[m.random.IntN(len(lanes))]
		if len(*lane) == 0 {
			continue
		}
		next := (*lane)[0]
		*lane, left = (*lane)[1:], left-1
		next.place.Final = left == 0
		next.header = string(next.place.AppendTo(nil))
		m.stream = append(m.stream, next.entry)
		m.cursor.Record(&next.place, "chain")
		if m.random.IntN(10) == 0 {
			m.checkpoint()
		}
	}
}

func (m *model) unit(txn transaction, cut *Cut, output int, first, end uint64) (messages []message) {
	for partition := range 3 {
		e := entry{subject: fmt.Sprint(outputs[output], ".", partition, " ", txn.id)}
		for row := first; row < end; row++ {
			if partitionOf(output, row) == partition {
				e.rows = append(e.rows, row)
			}
		}
		if e.rows != nil {
			messages = append(messages, message{entry: e})
		}
	}
	part := Part{First: first, End: end, Of: len(messages)}
	skip, replay := cut.Remaining(outputs[output], part)
	if replay {
		m.Fatalf("rows %d-%d of %s would repeat, after %+v", first, end, txn.id, cut)
	}
	for i := range messages {
		part.Number = i + 1
		messages[i].place = Place{Source: "shop", Txn: txn.id, Output: outputs[output], Part: part}
	}
	return messages[skip:]
}

func (m *model) rowsBySubject() map[string][]uint64 {
	rows := map[string][]uint64{}
	for _, e := range m.stream {
		rows[e.subject] = append(rows[e.subject], e.rows...)
	}
	return rows
}

func TestReplayAfterAnyCrashStoresEachRowOnce(t *testing.T) {
	for seed := range uint64(150) {
		m := &model{T: t, random: rand.New(rand.NewPCG(seed, 0)), cursor: &Cursor{}}
		withGTIDs, failsOver := seed%3 > 0, seed%3 == 2
		for i := range 8 {
			txn := transaction{id: fmt.Sprintf("my binlog%%.000001:%d", i), rows: m.random.Uint64N(3) * m.random.Uint64N(15)}
			if withGTIDs {
				txn.gtid = fmt.Sprint("3e11fa47-71ca-11e1-9e33-c80aa9429562:", i+1)
				txn.id = txn.gtid
			}
			m.binlog = append(m.binlog, txn)
		}
		m.checkpoint()
		m.run()
		want, safe := m.rowsBySubject(), 1
		for range 10 {
			m.stream = m.stream[:safe+m.random.IntN(min(len(m.stream)-safe, 25)+1)]
			m.recover()
			if failsOver {
				m.failOver()
			}
			safe = len(m.stream)
			m.run()
		}
		if got := m.rowsBySubject(); !reflect.DeepEqual(got, want) || !m.cursor.Settled() {
			t.Fatalf("seed %d: got %v\nwant %v\ncursor %+v", seed, got, want, m.cursor)
		}
	}
}

// failOver goes on from a server that logged the unread transactions in another order.
func (m *model) failOver() {
	read := m.cursor.Position.Offset
	m.cursor.SwitchServer("replica")
	m.cursor.Position.Offset = read
	rest := m.binlog[read:]
	m.random.Shuffle(len(rest), func(i, j int) { rest[i], rest[j] = rest[j], rest[i] })
	m.checkpoint()
}

func TestUnitThatComesOutDifferentlyIsAReplay(t *testing.T) {
	cut := &Cut{Stored: map[string]Part{"cdc.shop": {First: 10, End: 20, Number: 1, Of: 3, Layout: 7}}}
	for _, fresh := range []Part{{First: 10, End: 20, Of: 2, Layout: 7}, {First: 10, End: 20, Of: 3, Layout: 8}} {
		if skip, replay := cut.Remaining("cdc.shop", fresh); skip != 0 || !replay {
			t.Errorf("%+v: skip %d, replay %v", fresh, skip, replay)
		}
	}
}

func TestDerivedUnitsAreNumberedApartFromLoggedRows(t *testing.T) {
	var c Cursor
	c.Record(&Place{Txn: "binlog.000001:4", Output: Derived("cdc"), Part: Part{First: 2, End: 3, Number: 1, Of: 1}}, "")
	cut := c.Cut("binlog.000001:4")
	if end, exact := cut.Bound(2); exact || end != math.MaxUint64 || cut.Holds("cdc", 1) {
		t.Errorf("a derived unit bounds the logged rows at %d, or stands for them", end)
	}
	if !cut.Began("cdc") || !cut.Holds(Derived("cdc"), 3) || cut.Holds(Derived("cdc"), 4) || cut.DerivedUnits() != 3 {
		t.Errorf("the cut is %+v", cut)
	}
}
