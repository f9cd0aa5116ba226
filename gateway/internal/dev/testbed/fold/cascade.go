package fold

import (
	"errors"
	"fmt"
	"maps"
	"slices"
)

const byCascade = "cascade"

// repair is how far the snapshot has come that makes up for a missed cascade.
type repair int

const (
	awaited repair = iota + 1
	begun
)

// doubt is a change that did not fit its table. A miss explains it, but is told only after its transaction.
type doubt struct {
	txn string
	err error
}

// Unsure reports whether a table still waits for the end of such a snapshot.
func (f *Fold) Unsure() bool { return len(f.unsure) > 0 }

// checkCascade holds the images of rows that Sluice worked out to what is promised of them. The table checks their values.
func (f *Fold) checkCascade(m *message) error {
	if m.Cause != byCascade {
		return nil
	}
	for _, row := range m.Rows {
		switch {
		case m.Op == "insert":
			return errors.New("a foreign key inserts no rows")
		case !row.Before.hasAll(m.Key):
			return fmt.Errorf("the image %v lacks the key", row.Before)
		case m.Op == "update" && !slices.Equal(slices.Sorted(maps.Keys(row.Before)), slices.Sorted(maps.Keys(row.After))):
			return fmt.Errorf("the images %v and %v have different columns", row.Before, row.After)
		}
	}
	f.Cascaded += len(m.Rows)
	return nil
}

func (f *Fold) applyMiss(m *message) error {
	if f.Misses++; !f.AllowMisses {
		return fmt.Errorf("a cascade was missed: %s", m.SQL)
	}
	n := name{m.Schema, m.Table}
	f.empty(n)
	f.unsure[n] = awaited
	delete(f.doubts, n)
	return nil
}

// advanceRepair forgets a table's rows at begin, so that only those named before the end remain.
// A snapshot that began before the miss does not make up for it.
func (f *Fold) advanceRepair(n name, phase string) {
	switch {
	case phase == "begin":
		f.empty(n)
		f.unsure[n] = begun
	case phase == "end" && f.unsure[n] == begun:
		delete(f.unsure, n)
	}
}

// moveRepair follows a table through DDL.
func (f *Fold) moveRepair(m *message) {
	n, former := name{m.Schema, m.Table}, name{m.RenamedFrom.Schema, m.RenamedFrom.Table}
	if state := f.unsure[former]; state != 0 {
		delete(f.unsure, former)
		f.unsure[n] = state
	}
	if m.Kind == "drop" {
		maps.DeleteFunc(f.unsure, func(other name, _ repair) bool { return other == n || n == name{other.schema, ""} })
	}
}

// doubt keeps a change's error back if a miss may yet explain it.
func (f *Fold) doubt(m *message, err error) error {
	if err == nil || !f.AllowMisses {
		return err
	}
	if n := (name{m.Schema, m.Table}); f.doubts[n].err == nil {
		f.doubts[n] = doubt{m.Txn.ID, err}
	}
	return nil
}

// doubtsBefore returns the errors of other transactions than this one, which no miss has explained.
func (f *Fold) doubtsBefore(txn string) (err error) {
	for n, d := range f.doubts {
		if d.txn != txn {
			err = errors.Join(err, fmt.Errorf("%v in transaction %s, which no miss follows: %w", n, d.txn, d.err))
		}
	}
	return err
}
