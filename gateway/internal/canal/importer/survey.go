package importer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/source"
	"github.com/sluice-cdc/sluice/schema"
)

const (
	connectTimeout = 3 * time.Second
	maxListed      = 20
)

// survey says whether a source can resume from its start.
func (im *importer) survey(ctx context.Context, from conf.Source, tables conf.Tables) string {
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

// changedSince lists the captured tables that DDL has touched since the start, each with the first such place.
func changedSince(ctx context.Context, from conf.Source, tables conf.Tables) (changed []string, err error) {
	captured, err := tables.Matcher()
	if err != nil {
		return nil, err
	}
	connecting, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	opened, err := source.Open(connecting, from)
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	position, err := source.Locate(ctx, opened, from.Start)
	if err != nil {
		return nil, err
	}
	end, err := source.End(opened)
	if err != nil {
		return nil, err
	}
	var seen []schema.Name
	err = source.Statements(ctx, opened, position, end, func(txn *change.Txn, _ *binlog.Position, query *binlog.Query) error {
		statement := schema.Statement{SQL: string(query.SQL), DefaultSchema: string(query.Schema), SQLMode: query.Session().SQLMode}
		for _, name := range schema.Touched(opened.Info().Server, statement) {
			if name.Table != "" && captured.Match(name.Schema, name.Table) && !slices.Contains(seen, name) {
				seen, changed = append(seen, name), append(changed, fmt.Sprintf("%s at %s:%d", name, txn.File, txn.Offset))
			}
		}
		return nil
	})
	return changed, err
}
