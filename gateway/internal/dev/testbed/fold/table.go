package fold

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Row holds values by column name. A column that no change has carried is absent.
type Row map[string]Value

// identity joins the values of the columns, or of all the row has if there are none.
func (r Row) identity(columns []string) string {
	if len(columns) == 0 {
		columns = slices.Sorted(maps.Keys(r))
	}
	var id strings.Builder
	for _, name := range columns {
		id.WriteString(name + "\x00" + string(r[name]) + "\x00")
	}
	return id.String()
}

// agrees reports whether no column that both rows have differs.
func (r Row) agrees(other Row) bool {
	for name, value := range r {
		if theirs, ok := other[name]; ok && theirs != value {
			return false
		}
	}
	return true
}

func (r Row) hasAll(columns []string) bool {
	return !slices.ContainsFunc(columns, func(name string) bool { return r[name] == "" })
}

func (r Row) String() string {
	var cells []string
	for _, name := range slices.Sorted(maps.Keys(r)) {
		if text, ok := strings.CutPrefix(string(r[name]), `"`); ok {
			cells = append(cells, fmt.Sprintf("%s=%.200q", name, text))
		} else {
			cells = append(cells, fmt.Sprintf("%s=%.400s", name, r[name]))
		}
	}
	return "{" + strings.Join(cells, " ") + "}"
}

// table is a multiset of rows, indexed by key.
type table struct {
	key  []string
	rows map[string][]Row
	// dirty means that the replay server lacks some of the changes.
	dirty bool
}

func newTable(key []string, rows []Row) *table {
	t := &table{key: key, rows: make(map[string][]Row, len(rows))}
	for _, row := range rows {
		id := row.identity(key)
		t.rows[id] = append(t.rows[id], row)
	}
	return t
}

func (t *table) all() (rows []Row) {
	for _, same := range t.rows {
		rows = append(rows, same...)
	}
	return rows
}

func (t *table) insert(row Row) error {
	id := row.identity(t.key)
	if len(t.key) > 0 && len(t.rows[id]) > 0 && row.hasAll(t.key) {
		return fmt.Errorf("the key of %v is already taken by %v", row, t.rows[id][0])
	}
	t.rows[id] = append(t.rows[id], row)
	return nil
}

// presume adds the row that a before image describes, if its snapshot is yet to come.
func (t *table) presume(before Row) {
	if id := before.identity(t.key); before != nil && len(t.rows[id]) == 0 {
		t.rows[id] = []Row{maps.Clone(before)}
	}
}

// take removes and returns the row that a before image describes.
func (t *table) take(before Row) (Row, error) {
	if len(before) == 0 {
		return nil, errors.New("there is no before image")
	}
	id := before.identity(t.key)
	if row := t.takeAt(id, before); row != nil {
		return row, nil
	}
	if len(t.rows[id]) > 0 {
		return nil, fmt.Errorf("the before image %v differs from the stored row %v", before, t.rows[id][0])
	}
	// A partial image, or a row stored from one, is not found by its identity.
	for id := range t.rows {
		if row := t.takeAt(id, before); row != nil {
			return row, nil
		}
	}
	return nil, fmt.Errorf("no stored row matches the before image %v", before)
}

func (t *table) takeAt(id string, before Row) Row {
	i := slices.IndexFunc(t.rows[id], before.agrees)
	if i < 0 {
		return nil
	}
	row := t.rows[id][i]
	if t.rows[id] = slices.Delete(t.rows[id], i, i+1); len(t.rows[id]) == 0 {
		delete(t.rows, id)
	}
	return row
}

func (t *table) apply(op string, before, after Row) error {
	t.dirty = true
	if (before != nil) != (op == "update" || op == "delete") || (after != nil) != (op != "delete") {
		return fmt.Errorf("the images do not suit the operation: before %v, after %v", before, after)
	}
	switch op {
	case "snapshot":
		if len(t.key) > 0 {
			if stored := t.rows[after.identity(t.key)]; len(stored) > 0 && !after.agrees(stored[0]) {
				return fmt.Errorf("the snapshot row %v differs from the stored row %v", after, stored[0])
			}
			delete(t.rows, after.identity(t.key))
		}
	case "update", "delete":
		stored, err := t.take(before)
		if err != nil || op == "delete" {
			return err
		}
		maps.Copy(stored, before)
		maps.Copy(stored, after)
		after = stored
	}
	return t.insert(after)
}

const differencesShown = 5

// difference describes how two multisets of rows differ, or returns nil.
func difference(folded, selected []Row) error { return differenceIn("the stream", folded, selected) }

func differenceIn(place string, folded, selected []Row) error {
	unmatched := newTable(nil, folded)
	var missing []Row
	for _, row := range selected {
		if unmatched.takeAt(row.identity(nil), row) == nil {
			missing = append(missing, row)
		}
	}
	extra := unmatched.all()
	if len(missing)+len(extra) == 0 {
		return nil
	}
	return fmt.Errorf("%s gives %d rows and SELECT %d%s%s", place, len(folded), len(selected),
		sample("only in SELECT", missing), sample("only in "+place, extra))
}

func sample(label string, rows []Row) (text string) {
	lines := make([]string, len(rows))
	for i, row := range rows {
		lines[i] = row.String()
	}
	slices.Sort(lines)
	for _, line := range lines[:min(len(lines), differencesShown)] {
		text += fmt.Sprintf("\n  %s (one of %d): %s", label, len(rows), line)
	}
	return text
}
