package plugin

import (
	"bytes"
	"errors"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// A plugin that splits lists the rows that each image of a change stands for. The host publishes their difference,
// so that a consumer who applies it has exactly the rows of the newest image.

var errEditRow = errors.New("an edit lists a row, but the plan does not split, or the change does not have that image")

const needsFull = "so the rows that it splits into cannot be known: that needs binlog_row_image=FULL"

// split holds the rows of the change at hand.
type split struct {
	// edits has, for each image, the values of each of its row edits.
	edits  [2][][]byte
	images [2]splitImage
	// moved is set if an update changes the input's key. Its equal rows are then published too:
	// a snapshot or a copy that reads in key order may miss the row, and relies on the change to bring it.
	moved bool
	cells []cell
	key   codec.Writer
}

// splitImage is the rows of one image, in the output's shape.
type splitImage struct {
	rows []splitRow
	data []byte
	// byKey indexes rows.
	byKey map[string]int
}

type splitRow struct {
	start, end int
	// partner is the row of the other image that has the same key, or -1.
	partner int
}

func (m *splitImage) row(i int) []byte { return m.data[m.rows[i].start:m.rows[i].end] }

func (m *splitImage) size() int { return len(m.data) + itemCost*len(m.rows) }

func (s *split) retained() int { return cap(s.images[abi.Before].data) + cap(s.images[abi.After].data) }

func (p *plan) checkSplit() error {
	switch {
	case !p.splits:
		return nil
	case !p.process:
		return guestErrorf("it splits rows, but does not ask for the table's changes")
	case len(p.out.Key) == 0:
		return guestErrorf("it splits rows, so the table that it declares needs a key")
	case p.in.Origin != nil && p.in.Origin.View != nil:
		return guestErrorf("it splits the rows of a view, whose changes do not carry the old values that tell which rows are gone: " +
			"split the view's table instead, or leave the view out of the plugin's tables")
	}
	return nil
}

// requireReads fails a change if the plugin could not see all that decides its rows.
func (p *plan) requireReads(data []byte) error {
	for width := len(p.in.Columns); len(data) > 0; {
		var row codec.Row
		row, data = codec.CutRow(data, width)
		for _, i := range p.reads {
			if _, state := row.Value(i, width); state == abi.Absent && !slices.Contains(p.spare, i) {
				return guestErrorf("the change lacks column %q, %s", p.in.Columns[i].Name, needsFull)
			}
		}
	}
	return nil
}

// readRow notes a row edit. The row is made later, since a set may still follow.
func (w *work) readRow(st *step, it item, r *codec.Reader, v *outcome) {
	image := r.U8()
	if !st.splits || !it.op.Has(image) {
		r.Fail(errEditRow)
	}
	values := r.Rest
	for n := r.Count(); n > 0 && r.Err == nil; n-- {
		st.readCell(r, v)
	}
	if r.Err == nil {
		w.split.edits[image] = append(w.split.edits[image], values[:len(values)-len(r.Rest)])
	}
}

// writeSplit is write for a plan that splits.
func (w *work) writeSplit(st *step, it item, v *outcome) error {
	// The change itself gives way to its rows.
	room := v.room + it.end - it.start + itemCost
	if v.publishes(w.extras) {
		before, after, _ := codec.CutChange(w.now.data[it.start:it.end], it.op, len(st.in.Columns))
		w.split.moved = it.op == abi.Update && changesKey(st.in, before, after)
		for image, in := range [...]codec.Row{before, after} {
			if err := w.makeRows(st, image, in, room, v); err != nil || v.room < 0 {
				return err
			}
		}
	}
	limit := w.next.size() + room
	if !v.dropped {
		w.addRows(it, v.op, v.subject)
	}
	for _, e := range w.extras {
		switch {
		case w.next.size() > limit:
			v.room = -1
			return nil
		case e.raw:
			w.next.add(item{index: it.index, subject: e.subject, raw: true}, e.message)
		default:
			w.addRows(it, e.as(v.op), e.subject)
		}
	}
	return nil
}

func changesKey(table *change.Table, before, after codec.Row) bool {
	return slices.ContainsFunc(table.Key, func(i int) bool {
		was, _ := before.Value(i, len(table.Columns))
		is, state := after.Value(i, len(table.Columns))
		return state != abi.Absent && !bytes.Equal(was, is)
	})
}

// makeRows carries out the row edits of one image. Those of the before image come first.
func (w *work) makeRows(st *step, image int, in codec.Row, room int, v *outcome) error {
	s, width := &w.split, len(st.out.Columns)
	m := &s.images[image]
	m.rows, m.data = m.rows[:0], m.data[:0]
	if m.byKey == nil || len(m.byKey) > 64 { // clearing a map costs as much as it ever held
		m.byKey = map[string]int{}
	}
	clear(m.byKey)
	for _, values := range s.edits[image] {
		s.cells = append(s.cells[:0], w.cells[image*width:][:width]...)
		r := codec.Reader{Rest: values}
		for range r.Count() {
			c := &s.cells[r.U32()]
			c.data, c.state = r.Value()
			c.set = true
		}
		row := splitRow{start: len(m.data), partner: -1}
		data, err := st.appendRow(m.data, in, s.cells)
		if err != nil {
			return err
		}
		if m.data, row.end = data, len(data); m.size() > room {
			v.room = -1
			return nil
		}
		if err := s.setKey(&st.plan, m.data[row.start:]); err != nil {
			return err
		}
		if _, repeated := m.byKey[string(s.key)]; repeated {
			return guestErrorf("it split a row into two rows that have the same key")
		}
		if before := &s.images[abi.Before]; image == abi.After {
			if i, found := before.byKey[string(s.key)]; found {
				row.partner, before.rows[i].partner = i, len(m.rows)
			}
		}
		m.byKey[string(s.key)] = len(m.rows)
		m.rows = append(m.rows, row)
	}
	return nil
}

func (s *split) setKey(p *plan, row codec.Row) error {
	s.key = s.key[:0]
	for _, i := range p.out.Key {
		data, state := row.Value(i, len(p.out.Columns))
		if state == abi.Absent {
			return guestErrorf("the change lacks the key's column %q, %s", p.out.Columns[i].Name, needsFull)
		}
		s.key.Value(data, state)
	}
	return nil
}

// addRows appends what the change does to its rows, if it is published as op.
func (w *work) addRows(it item, op abi.Op, subject int) {
	op, published := it.op.As(op)
	if !published {
		return
	}
	before, after := &w.split.images[abi.Before], &w.split.images[abi.After]
	add := func(op abi.Op, first, second []byte) {
		f, start := &w.next, len(w.next.data)
		f.data = append(append(f.data, first...), second...)
		f.items = append(f.items, item{index: it.index, start: start, end: len(f.data), subject: subject, op: op})
	}
	if op != abi.Update {
		m := after
		if it.op == abi.Delete || it.op == abi.Update && op == abi.Delete {
			m = before
		}
		for i := range m.rows {
			add(op, m.row(i), nil)
		}
		return
	}
	if it.op != abi.Update { // the missing image is a copy of the other, so no row differs
		return
	}
	for i, row := range before.rows {
		if row.partner < 0 {
			add(abi.Delete, before.row(i), nil)
		}
	}
	for i, row := range after.rows {
		if row.partner >= 0 && (w.split.moved || !bytes.Equal(before.row(row.partner), after.row(i))) {
			add(abi.Update, before.row(row.partner), after.row(i))
		}
	}
	for i, row := range after.rows {
		if row.partner < 0 {
			add(abi.Insert, after.row(i), nil)
		}
	}
}
