package source

import (
	"context"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
)

// Walker is told what committed transactions hold, apart from the rows themselves.
type Walker interface {
	// Table announces rows of a table, in the transaction that follows a point.
	Table(before binlog.Point, table *decode.TableMap)
	Statement(*change.Txn, *binlog.Query)
	Committed(after binlog.Point)
}

// Walk reads from a position to the binlog's end.
func Walk(ctx context.Context, s Source, from binlog.Position, spoolDir string, w Walker) error {
	end, err := End(s)
	if err != nil || from.File != "" && from.Compare(end) >= 0 {
		return err
	}
	r := NewReader(s, from, spoolDir)
	return r.visitAll(ctx, visitor{
		event: func(e *binlog.Event) error {
			switch {
			case e.Type == replication.TABLE_MAP_EVENT:
				table, err := decode.ParseTableMap(e.Body)
				if err != nil {
					return err
				}
				w.Table(r.position.Point, table)
			case e.IsStatement():
				q, err := binlog.ParseQuery(e)
				if err != nil {
					return err
				}
				w.Statement(r.group.txn, &q)
			}
			return nil
		},
		step: func(step binlog.Step) error {
			if w.Committed(step.To); step.To.Compare(end) >= 0 {
				return errFound
			}
			return nil
		},
	})
}
