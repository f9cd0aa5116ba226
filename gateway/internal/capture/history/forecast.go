package history

import (
	"context"
	"fmt"
	"slices"
	"time"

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

// LimitForecast bounds the time that someone waits for a forecast. What it has found by then still holds.
func LimitForecast(ctx context.Context) (context.Context, context.CancelFunc) {
	const limit = 20 * time.Second
	return context.WithTimeoutCause(ctx, limit, fmt.Errorf("reading it takes over %v", limit))
}

// Undecodable is a part of the binlog in which a table has no known definition, or one that a plugin refuses.
// The server's does not hold there, because DDL ends the part.
type Undecodable struct {
	Table schema.Name `json:"table"`
	From  string      `json:"from"`
	Until string      `json:"until"`
	// Refusal is the plugin's.
	Refusal string `json:"refusal,omitempty"`
}

// Forecast finds the rows that could not be decoded if reading began at a position. It stores nothing.
type Forecast struct {
	Source   source.Source
	From     binlog.Position
	Captures func(schema.Name) bool
	// Refuses says why the plugins would not take a definition. It is nil if there are none.
	Refuses  func(*schema.Table) string
	SpoolDir string
}

// AfterRebase is the forecast for a history that starts afresh.
func (f Forecast) AfterRebase(ctx context.Context, c conf.Source) ([]Undecodable, error) {
	s, _, err := stateAt(ctx, f.Source, c, f.From)
	if err != nil || !f.mayFail(s.Catalog) {
		return nil, err
	}
	return f.walk(ctx, s, nil)
}

// mayFail spares the reading of the binlog where it could find nothing.
func (f Forecast) mayFail(catalog *schema.Catalog) bool {
	for table := range catalog.Tables() {
		if table.Unknown != "" && f.Captures(table.Name) {
			return true
		}
	}
	return f.Refuses != nil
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
	if !f.mayFail(h.Catalog()) {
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
	w := &forecaster{Forecast: f, at: f.From.Point, state: s, corrected: corrected, accepted: map[schema.Name]bool{}}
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
	// accepted has the tables whose present definition will do.
	accepted map[schema.Name]bool
	// at is where the transaction at hand begins.
	at binlog.Point
	// pending has the tables that had no definition that will do. The server's will do for them, unless DDL follows.
	pending []schema.Name
	// changed has those of them that the transaction at hand has changed.
	changed []schema.Name
}

func (w *forecaster) Table(before binlog.Point, logged *decode.TableMap) {
	name, server := logged.Name, w.Source.Info()
	if w.at = before; w.accepted[name] || w.corrected[name] || slices.Contains(w.pending, name) || !w.Captures(name) {
		return
	}
	if isKnown(w.Catalog, name) {
		w.try(w.Catalog.Table(name))
	} else if table, described := logged.Definition(server.Server, server.Collations); described {
		w.try(table)
	} else {
		w.note(name, "")
	}
}

func (w *forecaster) try(table *schema.Table) {
	var refusal string
	if w.Refuses != nil {
		refusal = w.Refuses(table)
	}
	if w.accepted[table.Name] = refusal == ""; refusal != "" {
		w.note(table.Name, refusal)
	}
}

func (w *forecaster) note(name schema.Name, refusal string) {
	if w.place(name) < 0 {
		w.found = append(w.found, Undecodable{Table: name, From: w.at.String(), Refusal: refusal})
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
	var result schema.Result
	w.Catalog, result = w.Catalog.Apply(statement)
	w.Catalog = w.Catalog.With(w.Later[txn.ID])
	if len(names) > 0 {
		clear(w.accepted)
	}
	// The plugins are offered a new definition at its DDL, before any row.
	for _, c := range result.Changes {
		if c.Name.Table != "" && isKnown(w.Catalog, c.Name) && w.Captures(c.Name) && !slices.Contains(w.pending, c.Name) {
			w.try(w.Catalog.Table(c.Name))
		}
	}
}

func (w *forecaster) Committed(after binlog.Point) {
	for _, name := range w.changed {
		w.found[w.place(name)].Until = after.String()
	}
	w.changed, w.at = nil, after
}
