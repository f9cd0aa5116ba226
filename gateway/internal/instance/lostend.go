package instance

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// verifyNewest checks that the source still has the transaction of the newest message.
// Reading skips all that comes before that one, and so would skip everything if it never came.
func verifyNewest(src source.Source, c *cursor.Cursor) error {
	if c.Newest == "" {
		return nil
	}
	logged, err := hasLogged(src, c.Newest)
	if err != nil || logged {
		return err
	}
	return fault.Haltf("the stream holds changes of transaction %s, which the source no longer has: it lost the end of its binlog"+
		" (set sync_binlog = 1) or was restored; move on with `sluice cursor set`", c.Newest)
}

func hasLogged(src source.Source, txn string) (bool, error) {
	if cursor.IsGTID(txn) {
		executed, purged, err := src.GTIDs()
		_, live := src.(*source.Server)
		return !live || executed.Has(txn) && !purged.Has(txn), err
	}
	colon := strings.LastIndexByte(txn, ':')
	offset, err := strconv.ParseUint(txn[colon+1:], 10, 64)
	if err != nil {
		return false, err
	}
	files, err := src.Files()
	return slices.ContainsFunc(files, func(end binlog.Point) bool { return end.File == txn[:colon] && end.Offset > offset }), err
}
