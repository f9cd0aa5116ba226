package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// plugins returns the stock plugins that stand in for Canal's operation and field filters.
func plugins(s *scope) []block {
	const setting = "the filter plugin"
	var chain []block
	operations, noRows := []string{"snapshot"}, s.flag(in+"filter.rows", setting, false)
	for _, operation := range []string{"insert", "update", "delete"} {
		if dropped := s.flag(in+"filter.dml."+operation, setting, false); !dropped && !noRows {
			operations = append(operations, operation)
		}
	}
	if len(operations) < 4 {
		chain = append(chain, block{"use": "filter", "with": block{"ops": operations}})
	}
	keep, drop := fieldFilter(s, in+"filter.field"), fieldFilter(s, in+"filter.black.field")
	maps.DeleteFunc(drop, func(table string, _ string) bool { return keep[table] != "" })
	if len(keep)+len(drop) > 0 {
		s.warn("unlike Canal, the columns plugin never removes a key column: it keeps one that filter.field leaves out, and halts on one in filter.black.field")
		s.warn("unlike Canal, the columns plugin refuses a table or a column that does not exist: `sluice check` names it")
	}
	return slices.Concat(chain, columnsSteps("keep", keep), columnsSteps("drop", drop))
}

// fieldFilter reads db.t1:a/b,db.t2:c into each table's list of columns.
func fieldFilter(s *scope, key string) map[string]string {
	columnsOf := map[string]string{}
	for _, rule := range list(s.text(key, "the columns plugin")) {
		table, columns, _ := strings.Cut(rule, ":")
		if columns = strings.Trim(columns, "/ "); columns == "" {
			s.fail(key, fmt.Errorf("%.80q names no columns: write schema.table:a/b", rule))
		}
		columnsOf[strings.ToLower(strings.TrimSpace(table))] = columns
	}
	return columnsOf
}

// columnsSteps returns a step for each list of columns, so that the shards of a table share one.
func columnsSteps(action string, columnsOf map[string]string) []block {
	tablesOf := map[string][]string{}
	for _, table := range slices.Sorted(maps.Keys(columnsOf)) {
		tablesOf[columnsOf[table]] = append(tablesOf[columnsOf[table]], regexp.QuoteMeta(table))
	}
	var steps []block
	for _, columns := range slices.Sorted(maps.Keys(tablesOf)) {
		with := block{"tables": tablesOf[columns], action: list(strings.ReplaceAll(columns, "/", ","))}
		steps = append(steps, block{"use": "columns", "with": with})
	}
	return steps
}
