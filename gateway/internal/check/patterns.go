package check

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/mysqlconn"
)

const maxTablesListed = 100_000

// patterns warns of each pattern in tables.include that matches none of a source's tables.
// It says nothing where it cannot see them all.
func patterns(ctx context.Context, in *conf.Instance, src conf.Source) (findings []Finding) {
	if len(in.Tables.Include) == 0 || src.Dir != "" {
		return nil
	}
	names, err := tableNames(ctx, src)
	if err != nil || len(names) == 0 || len(names) == maxTablesListed {
		return nil
	}
	for _, pattern := range in.Tables.Include {
		if !matchesAny(ctx, conf.Tables{Include: []string{pattern}, Lookaround: in.Tables.Lookaround}, names) {
			findings = append(findings, Finding{
				Warning, fmt.Sprintf("tables.include: no table matches '%.200s'", pattern),
				`unless its tables are yet to be made, list one regular expression for each whole DATABASE.TABLE, such as 'shop\..*'`,
			})
		}
	}
	if len(in.Sources) > 1 && len(findings) < len(in.Tables.Include) {
		return nil // the rest may be meant for other members of the group
	}
	return findings
}

func matchesAny(ctx context.Context, tables conf.Tables, names []string) bool {
	matcher, err := tables.Matcher()
	return err != nil || slices.ContainsFunc(names, func(name string) bool {
		matched, err := matcher.MatchName(name)
		return matched || err != nil || ctx.Err() != nil
	})
}

func tableNames(ctx context.Context, src conf.Source) ([]string, error) {
	conn, err := mysqlconn.Dial(ctx, src)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Conn.Conn.Close() })()
	a := &asker{conn: conn}
	names := a.column(fmt.Sprint("SELECT CONCAT(TABLE_SCHEMA, '.', TABLE_NAME) FROM information_schema.TABLES LIMIT ", maxTablesListed))
	return names, a.err
}
