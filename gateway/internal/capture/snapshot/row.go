package snapshot

import (
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
)

// ReadRow returns the row that has the key of the given one, or nil.
func (c *Conn) ReadRow(shape *change.Table, keyed codec.Row) (codec.Row, error) {
	q := newQuery(shape, "", nil)
	sql, err := q.among([]codec.Row{keyed})
	if err != nil {
		return nil, err
	}
	found, err := q.run(c, sql, 0)
	if err != nil || found.rows == 0 {
		return nil, err
	}
	row, _ := codec.CutRow(found.data, len(shape.Columns))
	return row, nil
}
