package decode

import (
	"errors"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var errRowsEvent = errors.New("a rows event is malformed")

// Rows is a rows event, or a run of whole changes from one.
type Rows struct {
	TableID uint64
	Op      abi.Op
	// EndsStatement marks a statement's last rows event, after which its table maps lapse.
	EndsStatement bool
	// Cascades is set if the engine applied foreign keys to these changes, and so logged nothing of what they did.
	// LogsCascades is set if the server applies them itself, and logs what they do.
	Cascades, LogsCascades bool
	// Data holds the row images. It may be replaced by a copy, or cut where Measure says.
	Data []byte
	// Bitmaps says which columns the images have. It may be replaced by a copy.
	Bitmaps []byte

	columns int
	partial bool
	// blank marks an insert of nothing but defaults in a MINIMAL image, which is logged
	// as no bytes at all. Data then holds one byte that stands for the row.
	blank bool
}

var blankRow = []byte{0}

type rowsType struct {
	op                         abi.Op
	extra, partial, compressed bool
}

var rowsTypes = [256]rowsType{
	replication.WRITE_ROWS_EVENTv1:        {op: abi.Insert},
	replication.UPDATE_ROWS_EVENTv1:       {op: abi.Update},
	replication.DELETE_ROWS_EVENTv1:       {op: abi.Delete},
	replication.WRITE_ROWS_EVENTv2:        {op: abi.Insert, extra: true},
	replication.UPDATE_ROWS_EVENTv2:       {op: abi.Update, extra: true},
	replication.DELETE_ROWS_EVENTv2:       {op: abi.Delete, extra: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT: {op: abi.Update, extra: true, partial: true},

	// MariaDB's compressed events, in version 1 and then version 2.
	166: {op: abi.Insert, compressed: true},
	167: {op: abi.Update, compressed: true},
	168: {op: abi.Delete, compressed: true},
	169: {op: abi.Insert, compressed: true, extra: true},
	170: {op: abi.Update, compressed: true, extra: true},
	171: {op: abi.Delete, compressed: true, extra: true},
}

// IsRows reports whether events of a type carry rows.
func IsRows(eventType byte) bool { return rowsTypes[eventType].op != 0 }

// ParseRows reads a rows event's header. Data and Bitmaps point into body,
// except that the Data of a compressed event is newly made.
func ParseRows(eventType byte, body []byte) (Rows, error) {
	t := rowsTypes[eventType]
	r := binlog.Fields{Rest: body}
	rows := Rows{TableID: r.Uint(6), Op: t.op, partial: t.partial}
	const noForeignKeyChecks, serverLogsCascades = 0x2, 0x10
	flags := r.Uint(2)
	rows.EndsStatement, rows.Cascades = flags&replication.RowsEventStmtEndFlag != 0, flags&(noForeignKeyChecks|serverLogsCascades) == 0
	rows.LogsCascades = flags&serverLogsCascades != 0
	if t.extra {
		r.Bytes(int(r.Uint(2)) - 2) // the length counts itself
	}
	rows.columns = int(min(r.Packed(), maxColumns+1))
	size := bitmapSize(rows.columns)
	if t.op == abi.Update {
		size *= 2
	}
	rows.Bitmaps = r.Bytes(size)
	rows.Data = r.Rest
	if r.Short || t.op == 0 || rows.columns > maxColumns {
		return Rows{}, errRowsEvent
	}
	if t.compressed {
		var err error
		rows.Data, err = binlog.Inflate(rows.Data)
		return rows, err
	}
	if len(rows.Data) == 0 && t.op == abi.Insert && presentColumns(rows.Bitmaps, rows.columns) == 0 && rows.columns > 0 {
		rows.Data, rows.blank = blankRow, true
	}
	return rows, nil
}
