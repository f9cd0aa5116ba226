package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/view"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/mysqlconn"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/viewquery"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/schema"
)

// views reports each view as it fits a source, and adds it to the tables on which the plugins and sinks are tried.
func (t *trial) views(ctx context.Context, host *plugin.Host, in *conf.Instance, source string, report func(title string, findings []Finding)) {
	if len(in.Views) == 0 {
		return
	}
	p, err := barePlan(ctx, host, in)
	if err != nil {
		return // it is reported with the configuration
	}
	defer p.Release()
	of := " of " + in.Name
	if source != in.Name {
		of += " on source " + source
	}
	tables := t.tablesOf(ctx, source, in.Sources[source])
	if err = tables.err; err == nil {
		err = tables.addViews(ctx, p, in.Sources[source], func(name schema.Name, findings []Finding) {
			if report("view "+name.String()+of, findings); Err(findings) != nil {
				t.unread = fmt.Errorf("the view %s does not fit its tables", name)
			}
		})
	}
	if err == nil {
		return
	}
	if t.unread = err; fault.IsHalt(err) {
		report("views"+of, []Finding{Failed(err)})
	} else {
		report("views"+of, []Finding{warning("they were not checked: "+oneLine(err), "")})
	}
}

func (s *sourceTables) addViews(ctx context.Context, p *plan.Plan, src conf.Source, report func(schema.Name, []Finding)) error {
	conn, err := mysqlconn.Dial(ctx, src)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Conn.Conn.Close() })()
	server, err := gather(conn, src.Address)
	if err != nil {
		return err
	}
	describer := view.Describer{Source: func() conf.Source { return src }, Logs: server.filter.Logs}
	catalog, err := describer.Catalog(ctx, p, s.catalog)
	if err != nil {
		return err
	}
	s.catalog = catalog
	a := &querier{conn: conn}
	for _, v := range p.Views {
		table := catalog.Table(v.Name)
		if s.tables = append(s.tables, table); table.Unknown != "" {
			report(v.Name, OfDefinition(failure(strings.ReplaceAll(table.Unknown, "\n", " "), "")))
			continue
		}
		joins, err := viewquery.Of(table)
		if err != nil {
			return err
		}
		indexes := a.indexes(joins)
		if a.err != nil {
			return a.err
		} else if len(indexes) == 0 && len(joins.Uses) > 1 {
			indexes = append(indexes, passed("each join has an index, in both directions"))
		}
		report(v.Name, slices.Concat(describeView(table, joins), indexes, repeats(joins), server.partialImages(joins)))
	}
	return nil
}

// describeView lists a view's columns, and for each of its tables the columns whose changes refresh it.
func describeView(table *schema.Table, j *viewquery.Joins) []Finding {
	var columns []string
	for i, c := range table.Columns {
		if columns = append(columns, c.Name+" "+c.Type); slices.Contains(table.Key, i) {
			columns[i] += " (key)"
		}
	}
	findings := []Finding{passed("it has the columns %s", strings.Join(columns, ", "))}
	var sources []*schema.Table
	reads := map[*schema.Table][]int{}
	for _, use := range j.Uses {
		if !slices.Contains(sources, use.Table) {
			sources = append(sources, use.Table)
		}
		reads[use.Table] = append(reads[use.Table], use.Reads...)
	}
	for _, source := range sources {
		slices.Sort(reads[source])
		findings = append(findings, passed("it is refreshed by %s", withColumns(source, slices.Compact(reads[source]))))
	}
	return findings
}

func withColumns(table *schema.Table, columns []int) string {
	var names []string
	for _, i := range columns {
		names = append(names, table.Columns[i].Name)
	}
	return fmt.Sprintf("%s (%s)", table.Name, strings.Join(names, ", "))
}

func joinColumns(use *viewquery.Use) (columns []int) {
	for _, e := range use.Join {
		if !slices.Contains(columns, e.Column) {
			columns = append(columns, e.Column)
		}
	}
	return columns
}

// repeats warns of each join that could give two rows for one key.
func repeats(j *viewquery.Joins) (findings []Finding) {
	for _, use := range j.Uses[1:] {
		if use.Repeats() {
			findings = append(findings, warning(
				"the join on "+withColumns(use.Table, joinColumns(use))+" is not on a unique key, and two rows for one key would stop the view",
				"group that table's rows in a sub-query, as with GROUP_CONCAT or JSON_ARRAYAGG, or give those columns a unique index"))
		}
	}
	return findings
}

// partialImages warns if the binlog may lack the old values by which a change leads to the view's keys.
func (f *facts) partialImages(j *viewquery.Joins) []Finding {
	image := f.variables["binlog_row_image"]
	var tables []schema.Name
	for _, use := range j.Uses {
		// A table without a key is logged whole.
		if key := use.Table.Key; len(key) > 0 && slices.ContainsFunc(use.ByJoin.Columns, func(i int) bool {
			return !slices.Contains(key, i) && (image == "MINIMAL" || image == "NOBLOB" && isLarge(&use.Table.Columns[i]))
		}) {
			tables = append(tables, use.Table.Name)
		}
	}
	if len(tables) == 0 {
		return nil
	}
	return []Finding{warning(fmt.Sprintf("binlog_row_image is %s, so the whole view is snapshotted again when a row of %s is deleted or moves", image, some(distinct(tables))),
		f.set("binlog_row_image", "FULL"))}
}

// viewNames lists the names under which an instance publishes its views.
func viewNames(in *conf.Instance) (names []schema.Name) {
	for name := range in.Views {
		database, table, _ := strings.Cut(name, ".")
		names = append(names, schema.Name{Schema: database, Table: table})
	}
	return names
}
