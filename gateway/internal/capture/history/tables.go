package history

import (
	"context"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/baseline"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/schema"
)

// Tables visits the tables that a server has today, or each definition that a folder's files give. A folder is
// read from a position at which its tables are known, or with no catalog from the source's start. Nothing is stored.
// It returns the last catalog.
func Tables(ctx context.Context, c conf.Source, catalog *schema.Catalog, from binlog.Position, visit func(*schema.Table) error) (*schema.Catalog, error) {
	src, err := source.Open(ctx, c)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	server, live := src.(*source.Server)
	if live {
		catalog, err = baseline.Load(ctx, server.Conn())
	} else if catalog == nil {
		catalog, from, err = folderStart(ctx, src, c)
	}
	if err != nil {
		return nil, err
	}
	for table := range catalog.Tables() {
		if err := visit(table); err != nil {
			return nil, err
		}
	}
	if live {
		return catalog, nil
	}
	end, err := source.End(src)
	if err != nil {
		return nil, err
	}
	return replay(ctx, src, catalog, from, end, visit)
}

func folderStart(ctx context.Context, src source.Source, c conf.Source) (*schema.Catalog, binlog.Position, error) {
	start, err := source.Locate(ctx, src, c.Start)
	if err != nil {
		return nil, start, err
	}
	s, _, err := stateAt(ctx, src, c, start)
	return s.Catalog, start, err
}

// replay applies the statements between two positions, and visits each table that they make.
func replay(ctx context.Context, src source.Source, catalog *schema.Catalog, from binlog.Position, to binlog.Point, visit func(*schema.Table) error) (*schema.Catalog, error) {
	err := source.Statements(ctx, src, from, to, func(txn *change.Txn, _ *binlog.Position, q *binlog.Query) (err error) {
		var result schema.Result
		if statement, decided := statementOf(src.Info(), txn, q); decided {
			catalog, result = catalog.Apply(statement)
		}
		for _, c := range result.Changes {
			if c.Table != nil && err == nil {
				err = visit(c.Table)
			}
		}
		return err
	})
	return catalog, err
}
