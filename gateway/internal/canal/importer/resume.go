package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/schema"
)

const (
	connectTimeout = 5 * time.Second
	maxListed      = 20
)

// checkResume says whether a source can resume from its start.
func (im *importer) checkResume(ctx context.Context, from conf.Source, tables conf.Tables) string {
	changed, err := []string(nil), errors.New("--offline was given")
	if !im.Offline {
		changed, err = changedSince(ctx, from, tables)
	}
	switch {
	case err != nil:
		return fmt.Sprintf("could not check that %s still has the start position, and no DDL after it: %s", from.Address, err)
	case len(changed) == 0:
		return from.Address + " has the start position, and no DDL is in the way"
	case len(changed) > maxListed:
		changed = append(changed[:maxListed], fmt.Sprintf("and %d more", len(changed)-maxListed))
	}
	return "DDL since the start position may be in the way: " + strings.Join(changed, ", ") +
		". Sluice halts at a row written before its table's DDL. Let Canal's client pass that point and import again," +
		" or set source.schema_file to the tables' CREATE statements as they were at the start"
}

// changedSince lists the captured tables that DDL has changed since the start, each with the first such place.
func changedSince(ctx context.Context, from conf.Source, tables conf.Tables) (changed []string, err error) {
	captured, err := tables.Matcher()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	from.ServerID = 0 // Canal may still be running, and the server would drop it for a reader with its id
	unanswered := time.AfterFunc(connectTimeout, cancel)
	opened, err := source.Open(ctx, from)
	if !unanswered.Stop() {
		return nil, fmt.Errorf("no answer in %s", connectTimeout)
	} else if err != nil {
		return nil, err
	}
	defer opened.Close()
	position, err := source.Locate(ctx, opened, from.Start)
	if err == nil {
		err = source.Verify(opened, position)
	}
	if err != nil {
		return nil, err
	}
	end, err := source.End(opened)
	if err != nil {
		return nil, err
	}
	seen := map[schema.Name]bool{}
	err = source.Statements(ctx, opened, position, end, func(txn *change.Txn, _ *binlog.Position, query *binlog.Query) error {
		statement := schema.Statement{SQL: string(query.SQL), DefaultSchema: string(query.Schema), SQLMode: query.Session().SQLMode}
		for _, name := range schema.Touched(opened.Info().Server, statement) {
			if name.Table != "" && !seen[name] && captured.Match(name.Schema, name.Table) && !creates(opened.Info().Server, statement) {
				changed = append(changed, fmt.Sprintf("%s at %s:%d", name, txn.File, txn.Offset))
			}
			seen[name] = true
		}
		return nil
	})
	return changed, err
}

// creates reports whether a statement makes a table, which then has no earlier rows.
func creates(server schema.Server, statement schema.Statement) bool {
	_, result := schema.NewCatalog(server).Apply(statement)
	return slices.ContainsFunc(result.Changes, func(c schema.Change) bool { return c.Kind == schema.Create })
}
