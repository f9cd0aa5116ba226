package cascade

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-mysql-org/go-mysql/client"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/collation"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// maxEmptyTables bounds the tables that are remembered in case they get a foreign key before their first row.
const maxEmptyTables = 10_000

// Statement is told what each statement did.
func (t *Tracker) Statement(result schema.Result) error {
	if t.keys == nil {
		return nil
	}
	// A swap must not be followed twice, so it is committed only together with the position after it.
	if slices.ContainsFunc(result.Changes, func(c schema.Change) bool { return t.indexes[c.RenamedFrom] != nil }) {
		if err := t.Commit(); err != nil {
			return err
		}
		t.txn.renames = true
	}
	for _, c := range result.Changes {
		if c.Name.Table != "" {
			t.followDDL(c)
		}
	}
	concerned := false
	for _, c := range slices.Concat(result.Changes, result.Referrers) {
		if table := t.sink.Catalog().Table(c.Name); table != nil {
			t.keys.note(table)
		}
		concerned = concerned || t.graph.nodes[c.Name] != nil || t.graph.nodes[c.RenamedFrom] != nil || t.keys[c.Name] != nil
	}
	written := result.Targets
	if result.Unsure {
		written = slices.Concat(slices.Collect(maps.Keys(t.graph.nodes)), slices.Collect(maps.Keys(t.empty)))
	}
	for _, name := range written {
		delete(t.empty, name)
	}
	if concerned {
		if err := t.refresh(); err != nil {
			return err
		}
	}
	for _, name := range written {
		if n := t.graph.nodes[name]; n != nil {
			t.lose(n, fmt.Sprintf("a change that may reach %s was logged as a statement: set binlog_format=ROW in every session", name), abi.Delete, abi.Update)
		}
	}
	return nil
}

func (t *Tracker) followDDL(c schema.Change) {
	clear(t.tables.known)
	if from := c.RenamedFrom; from != (schema.Name{}) && from != c.Name {
		move(t.keys, from, c.Name)
		move(t.empty, from, c.Name)
		if x := t.indexes[from]; !t.replaying {
			t.dropIndex(c.Name)
			if move(t.indexes, from, c.Name); x != nil {
				x.Table = c.Name
			}
		}
	}
	if c.Kind == schema.Create || c.Table == nil {
		delete(t.keys, c.Name)
	}
	emptied := c.Kind == schema.Create || c.Kind == schema.Truncate
	replaced := emptied || c.RowsChanged || c.Table == nil
	if replaced {
		delete(t.empty, c.Name)
	}
	if emptied && (len(t.empty) < maxEmptyTables || c.Table != nil && c.Table.ForeignKeys != nil) {
		t.empty[c.Name] = true
	}
	switch x := t.indexes[c.Name]; {
	case x == nil || t.replaying:
	case replaced || !x.Layout.follow(c):
		t.dropIndex(c.Name)
	default:
		x.save()
	}
	if c.Kind == schema.Create { // after a crash in CREATE TABLE ... SELECT, its rows come again
		delete(t.progress.Txn.Applied, counter(quote(c.Name), abi.Insert, false))
	}
}

func move[V any](m map[schema.Name]V, from, to schema.Name) {
	delete(m, to)
	if value, found := m[from]; found {
		m[to] = value
		delete(m, from)
	}
}

func (t *Tracker) dropIndex(name schema.Name) {
	if x := t.indexes[name]; x != nil {
		x.destroy()
		delete(t.indexes, name)
	}
}

// refresh works the graph out anew, and gives each of its tables the index that it needs.
func (t *Tracker) refresh() (err error) {
	defer func() {
		if t.store != nil { // half of it must not be stored
			t.store.check(err)
		}
	}()
	t.graph = newGraph(t.sink.Catalog(), t.keys, t.plan.Captures)
	if err := t.askServer(); err != nil {
		return err
	}
	if t.store == nil && len(t.graph.nodes) > 0 && !*t.logged {
		if err := t.create(); err != nil {
			return err
		}
	}
	reads := map[*schema.Table][]int{}
	for _, n := range t.graph.order {
		if n.problem = n.findProblem(); n.wide == nil {
			continue
		}
		table := n.wide.Origin
		if read, found := t.reads[table]; found {
			reads[table] = read
		} else if n.captured && len(n.parents) > 0 {
			if reads[table], err = t.sink.Reads(t.plan, table); err != nil {
				return err
			}
		}
		if err := t.equip(n, n.needs(reads[table])); err != nil {
			return err
		}
	}
	t.reads = reads
	t.connect()
	t.review()
	return nil
}

// askServer learns whether the server logs cascades itself. An index that exists is kept up all the same.
func (t *Tracker) askServer() (err error) {
	if t.logged != nil || len(t.graph.nodes) == 0 {
		return nil
	}
	var logged bool
	if server, live := t.Source.(*source.Server); live && t.store == nil {
		logged, err = ServerLogs(server.Conn())
	}
	t.logged = &logged
	return err
}

// ServerLogs reports whether a server logs the rows that foreign keys change, as MySQL does from 9.6 on.
func ServerLogs(conn *client.Conn) (bool, error) {
	rows, err := mysqlconn.Query(conn, "SHOW GLOBAL VARIABLES LIKE 'innodb_native_foreign_keys'")
	return len(rows) > 0 && rows[0][1] == "OFF", err
}

// equip gives a table its shape, and its index if it needs one.
func (t *Tracker) equip(n *node, needed []int) error {
	n.shape, n.fingerprint = decode.Narrow(n.wide, needed), fingerprint(n.wide, needed)
	if t.replaying || *t.logged || n.problem != "" || !n.needsIndex(needed) {
		return nil
	}
	x := t.indexes[n.name]
	if x == nil || !x.Layout.serves(n, needed) {
		t.dropIndex(n.name)
		t.progress.Indexes++
		x = &index{Number: t.progress.Indexes, Table: n.name, Layout: newLayout(n, needed), Exact: t.empty[n.name], store: t.store}
		t.indexes[n.name] = x
		x.save()
		n.fresh = !x.Exact
	}
	if x.shape == nil || x.shape.Origin != n.wide.Origin {
		if err := t.bind(x, n.wide); err != nil && t.SourceConfig.Dir != "" {
			n.problem = err.Error()
			return nil
		} else if err != nil {
			return err
		}
	}
	n.index, n.shape = x, x.shape
	return nil
}

// bind makes an index work with the present definition of its table.
func (t *Tracker) bind(x *index, wide *change.Table) (err error) {
	x.shape = decode.Narrow(wide, slices.Sorted(slices.Values(x.Layout.find(wide))))
	x.order, x.references, x.window = x.Layout.find(x.shape), nil, nil
	for _, columns := range x.Layout.References {
		r := reference{pick(columns, func(i int) int { return x.order[i] }), make([]*collation.Collation, len(columns))}
		for i, column := range r.columns {
			if c := definition(x.shape, column); isCollated(c) {
				if r.collations[i], err = t.collation(c.Collation); err != nil {
					return fmt.Errorf("compare the text of %s.%s: %w", x.Table, c.Name, err)
				}
			}
		}
		x.references = append(x.references, r)
	}
	return nil
}

func (t *Tracker) collation(name string) (c *collation.Collation, err error) {
	if c = t.collations[name]; c != nil {
		return c, nil
	}
	var query collation.Query
	if server, live := t.Source.(*source.Server); live {
		query = func(sql string) ([][]string, error) { return mysqlconn.Query(server.Conn(), sql) }
	}
	if c, err = collation.New(name, query); err == nil {
		t.collations[name] = c
	}
	return c, err
}

// connect finds the keys' columns once all tables have their shapes, and drops the indexes that no table needs.
func (t *Tracker) connect() {
	for _, n := range t.graph.order {
		for _, l := range n.parents {
			l.from, l.to = places(l.parent.shape, l.ParentColumns), places(n.shape, l.Columns)
			if n.index != nil {
				l.reference = n.index.Layout.reference(n.index.order, l.to)
			}
		}
		if n.fresh || n.problem != "" {
			n.distrustBelow()
		}
	}
	for name := range t.indexes {
		if n := t.graph.nodes[name]; !t.replaying && (n == nil || n.index == nil) {
			t.dropIndex(name)
		}
	}
}
