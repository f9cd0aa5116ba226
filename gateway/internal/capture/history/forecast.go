package history

import (
	"context"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/schema"
)

// maxUndecodable keeps a forecast short enough to read.
const maxUndecodable = 20

// Undecodable is a part of the binlog in which a table has rows but no known definition.
// The server's does not hold there, because DDL ends the part.
type Undecodable struct {
	Table schema.Name `json:"table"`
	From  string      `json:"from"`
	Until string      `json:"until"`
}

// Forecast finds the rows that could not be decoded if reading began at a position. It stores nothing.
type Forecast struct {
	Source   source.Source
	From     binlog.Position
	Captures func(schema.Name) bool
	SpoolDir string
}

// AfterRebase is the forecast for a history that starts afresh.
func (f Forecast) AfterRebase(ctx context.Context, c conf.Source) ([]Undecodable, error) {
	s, _, err := stateAt(ctx, f.Source, c, f.From)
	if err != nil {
		return nil, err
	}
	return f.walk(ctx, s, nil)
}

// AfterRewind is the forecast for a rewind from a version. Like Rewind, it fails with store.ErrNotFound if the history is too short.
func (f Forecast) AfterRewind(ctx context.Context, a Archive, version int) ([]Undecodable, error) {
	passes, err := a.holdsAt(ctx, f.Source, f.From, version)
	if err != nil {
		return nil, err
	}
	h, err := a.load(ctx, passes, nil)
	if err != nil {
		return nil, err
	}
	unknown := false
	for table := range h.Catalog().Tables() {
		unknown = unknown || table.Unknown != "" && f.Captures(table.Name)
	}
	if !unknown {
		return nil, nil
	}
	// A second reading takes the definitions that the first was given.
	corrected := map[schema.Name]bool{}
	_, err = a.load(ctx, upTo(version), func(_ *History, e *entry) {
		for _, c := range e.Changes {
			if e.Version > h.Version() && (e.Txn == "" || e.Notes[c.Name.String()] != "") {
				corrected[c.Name] = true
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return f.walk(ctx, h.state, corrected)
}

func (f Forecast) walk(ctx context.Context, s state, corrected map[schema.Name]bool) ([]Undecodable, error) {
	w := &forecaster{Forecast: f, state: s, corrected: corrected}
	err := source.Walk(ctx, f.Source, f.From, f.SpoolDir, w)
	if fault.IsHalt(err) { // reading would not come any further either
		err = nil
	}
	found := slices.DeleteFunc(w.found, func(u Undecodable) bool { return u.Until == "" })
	return found[:min(len(found), maxUndecodable)], err
}

// forecaster follows the definitions as a History would, in memory.
type forecaster struct {
	Forecast
	state
	corrected map[schema.Name]bool

	found []Undecodable
	// pending has the tables whose rows had no definition. The server's will do for them, unless DDL follows.
	pending []schema.Name
	// changed has those of them that the transaction at hand has changed.
	changed []schema.Name
}

func (w *forecaster) Table(before binlog.Point, logged *decode.TableMap) {
	name, server := logged.Name, w.Source.Info()
	if isKnown(w.Catalog, name) || w.corrected[name] || slices.Contains(w.pending, name) || !w.Captures(name) {
		return
	}
	if _, described := logged.Definition(server.Server, server.Collations); described {
		return
	}
	if w.place(name) < 0 {
		w.found = append(w.found, Undecodable{Table: name, From: before.String()})
	}
	w.pending = append(w.pending, name)
}

func (w *forecaster) place(name schema.Name) int {
	return slices.IndexFunc(w.found, func(u Undecodable) bool { return u.Table == name })
}

func (w *forecaster) Statement(txn *change.Txn, q *binlog.Query) {
	server := w.Source.Info()
	statement, decided := statementOf(server, txn, q)
	if !decided {
		return
	}
	names, dropsDatabase := schema.Redefined(server.Server, statement)
	w.pending = slices.DeleteFunc(w.pending, func(table schema.Name) bool {
		changed := slices.ContainsFunc(names, func(name schema.Name) bool {
			if dropsDatabase {
				name.Table = table.Table
			}
			return key(server.Server, name) == key(server.Server, table)
		})
		if changed {
			w.changed = append(w.changed, table)
		}
		return changed
	})
	w.Catalog, _ = w.Catalog.Apply(statement)
	w.Catalog = w.Catalog.With(w.Later[txn.ID])
}

func (w *forecaster) Committed(after binlog.Point) {
	for _, name := range w.changed {
		w.found[w.place(name)].Until = after.String()
	}
	w.changed = nil
}
