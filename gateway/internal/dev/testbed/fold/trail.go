package fold

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/mysqld"
)

// Trail keeps what SELECT gave at many places in one binlog file, and holds a stream against each.
// Look before and after every DDL statement: what an ALTER makes of stored rows is taken from there.
type Trail struct {
	// Compared counts the tables held against SELECT, and Unknown those excused, or whose DDL had no columns.
	Compared, Unknown int

	source  server
	binlog  string
	sql     []string // since the last look
	looks   []look
	exists  map[name]bool
	folded  Fold
	unknown map[name]bool
	// keyless marks tables with an empty label in their key, where two keys may be spelled alike.
	keyless map[name]bool
	lineage map[name][]string // the DDL that shaped each table
	faults  []error
}

type look struct {
	offset  int64
	exists  map[name]bool
	rows    map[name][]Row
	excused bool
}

// NewTrail begins with no tables, at the head of the binlog file of that name.
func NewTrail(tb testing.TB, source *mysqld.Server, file string) *Trail {
	t := newTrail()
	t.source, t.binlog = server{tb.Context(), source.DB()}, filepath.Join(source.Dir, file)
	return t
}

func newTrail() *Trail {
	return &Trail{folded: Fold{tables: map[name]*table{}}, unknown: map[name]bool{}, keyless: map[name]bool{}, lineage: map[name][]string{}}
}

// Ran notes a statement, so that the next Look reads the tables that it may have changed.
func (t *Trail) Ran(sql string) { t.sql = append(t.sql, sql) }

// Look reads tables if anything was logged since the last look. After DDL it also lists them anew.
func (t *Trail) Look(afterDDL bool) error {
	stat, err := os.Stat(t.binlog)
	text := strings.ToLower(strings.Join(t.sql, " "))
	t.sql = nil
	if err != nil || len(t.looks) > 0 && t.looks[len(t.looks)-1].offset == stat.Size() {
		return err
	}
	before := t.exists
	if afterDDL {
		if t.exists, err = t.source.tables(); err != nil {
			return err
		}
		maps.DeleteFunc(t.exists, func(_ name, compared bool) bool { return !compared })
	}
	l := look{offset: stat.Size(), exists: t.exists, rows: map[name][]Row{}}
	for n := range t.exists {
		unquoted, _, _ := strings.Cut(strings.ToLower(n.table), "`")
		if !before[n] || afterDDL && strings.Contains(text, unquoted) || strings.Contains(text, strings.ToLower(n.String())) {
			if l.rows[n], err = t.source.read(n); err != nil {
				return fmt.Errorf("read %v: %w", n, err)
			}
		}
	}
	t.looks = append(t.looks, l)
	return nil
}

// Excuse lets the first look after an offset differ, where the gateway has said that it skipped rows. Call it before Apply.
func (t *Trail) Excuse(offset int64) {
	t.looks[slices.IndexFunc(t.looks, func(l look) bool { return l.offset > offset })].excused = true
}

// Apply folds in one json document, having first checked each look that came before it.
func (t *Trail) Apply(document []byte) {
	var m message
	if err := json.Unmarshal(document, &m); err != nil {
		t.faults = append(t.faults, fmt.Errorf("%w in %.300s", err, document))
		return
	}
	for len(t.looks) > 0 && t.looks[0].offset <= m.Source.Offset {
		t.check()
	}
	n := name{m.Schema, m.Table}
	switch {
	case len(t.looks) == 0:
		t.faults = append(t.faults, fmt.Errorf("a message after the last look: %.300s", document))
	case m.Op != "ddl":
		if t.keyless[n] {
			m.Key = nil
		}
		if err := t.folded.applyRows(&m); err != nil && !t.unknown[n] && !t.looks[0].excused {
			t.fault(n, m.Source.Offset, fmt.Errorf("%s: %w", m.Op, err))
		}
	case m.Table != "":
		t.applyDDL(n, &m)
	}
}

func (t *Trail) applyDDL(n name, m *message) {
	if m.Kind == "rename" || m.Kind == "create" {
		former := name{m.RenamedFrom.Schema, m.RenamedFrom.Table}
		delete(t.folded.tables, former)
		t.lineage[n] = slices.Clone(t.lineage[former])
	}
	t.unknown[n], t.lineage[n] = m.Columns == nil, append(t.lineage[n], fmt.Sprintf("%.900q gave key %q", m.SQL, m.Key))
	t.keyless[n] = slices.ContainsFunc(m.Columns, func(c struct{ Name, Type string }) bool {
		return slices.Contains(m.Key, c.Name) && (strings.Contains(c.Type, "('',") || strings.Contains(c.Type, ",''") || strings.HasSuffix(c.Type, "('')"))
	})
	switch m.Kind {
	case "drop":
		delete(t.folded.tables, n)
	case "create", "truncate":
		t.folded.tables[n] = newTable(m.Key, nil)
	default:
		t.folded.tables[n] = newTable(m.Key, t.looks[0].rows[n])
	}
}

func (t *Trail) check() {
	l := t.looks[0]
	t.looks[0], t.looks = look{}, t.looks[1:]
	for n := range t.folded.tables {
		if !l.exists[n] {
			t.fault(n, l.offset, errors.New("it is in the stream but not on the source"))
			delete(t.folded.tables, n)
		}
	}
	for n, selected := range l.rows {
		switch folded := t.folded.tables[n]; {
		case folded == nil:
			t.fault(n, l.offset, errors.New("it is on the source but not in the stream"))
		case t.unknown[n] || l.excused:
			t.Unknown++
		default:
			t.Compared++
			if err := difference(folded.all(), selected); err != nil {
				t.fault(n, l.offset, err)
			}
		}
		t.folded.tables[n] = newTable(nil, slices.Clone(selected))
	}
}

// fault reports a table once, and then leaves it alone until its next DDL.
func (t *Trail) fault(n name, offset int64, err error) {
	t.faults = append(t.faults, fmt.Errorf("%v at offset %d: %w\nafter %s", n, offset, err, strings.Join(t.lineage[n], "\n  and ")))
	t.unknown[n] = true
}

// Finish checks the remaining looks, and returns the number of row changes and all that was wrong.
func (t *Trail) Finish() (changes int, err error) {
	for len(t.looks) > 0 {
		t.check()
	}
	return t.folded.Changes, errors.Join(t.faults[:min(len(t.faults), differencesShown)]...)
}
