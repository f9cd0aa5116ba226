package source

import (
	"context"
	"errors"
	"io"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

// Handler receives committed transactions in order. An error from it ends the read.
type Handler interface {
	// Begin opens a transaction, before its first Event.
	Begin(txn *change.Txn) error
	// Event delivers a table map, a rows event, a rows query or a statement, which lasts until it returns.
	// A rows event or a rows query may be long, and is then skipped unless the handler loads it.
	Event(e *binlog.Event, at change.Event) error
	// Step ends the open transaction, if there is one, and moves the position.
	Step(step binlog.Step) error
	// Idle comes before each read that may have to wait.
	Idle() error
	// Connected comes once the source has accepted the position, and CaughtUp whenever it has no more to send.
	Connected()
	CaughtUp()
}

// Reader turns a source's events into transactions.
type Reader struct {
	source   Source
	spoolDir string
	handler  Handler
	ctx      context.Context // of the read in progress

	// position is after the last whole transaction, and at is after the last event.
	position binlog.Position
	at       binlog.Point
	// skipTo is where to begin, when the source had to start before it.
	skipTo    binlog.Point
	connected bool
	checksum  bool
	// learnGTIDs adds the GTIDs that each file says came before it.
	learnGTIDs bool
	// statementsOnly spares a scan the cost of holding rows back.
	statementsOnly bool

	group    group
	held     *spool
	prepared map[string]*spool
	inflater inflater
	// NeedsRows, if set, is asked at the commit of an XA transaction that was prepared before the first position.
	// If it says yes, the reader looks for the rows in the older binlog, and halts if they are gone.
	NeedsRows func(*change.Txn) bool
}

// NewReader returns a reader that starts at from. Rows that may yet be undone overflow into spoolDir.
func NewReader(source Source, from binlog.Position, spoolDir string) *Reader {
	return &Reader{source: source, position: from.Clone(), spoolDir: spoolDir, held: newSpool(spoolDir), prepared: map[string]*spool{}}
}

// Position is the position before the open transaction. It shares memory with the reader.
func (r *Reader) Position() *binlog.Position { return &r.position }

// Close releases the rows that are held back.
func (r *Reader) Close() {
	r.held.reset()
	for _, rows := range r.prepared {
		rows.reset()
	}
	r.inflater.close()
}

var errDumpEnded = errors.New("the server ended the binlog dump")

// Follow delivers transactions until ctx ends or something fails.
func (r *Reader) Follow(ctx context.Context, h Handler) error {
	err := r.read(ctx, h, follow)
	if errors.Is(err, io.EOF) {
		return errDumpEnded
	}
	return err
}

func (r *Reader) read(ctx context.Context, h Handler, mode mode) error {
	events, err := r.source.open(ctx, r.position, mode)
	if err != nil {
		return err
	}
	defer events.close()
	r.ctx, r.handler, r.skipTo, r.checksum = ctx, h, r.position.Point, false
	idle := h.Idle
	var e binlog.Event
	for {
		raw, rest, err := events.next(idle)
		if err == nil {
			e, err = binlog.ParseHead(raw, rest, r.checksum)
		}
		if err == nil {
			err = r.frame(&e)
		}
		if err == nil {
			err = e.Skip()
		}
		if errors.Is(err, binlog.ErrMalformed) && !fault.IsHalt(err) {
			return setCursor.Haltf("near %s: %w; check the file with mysqlbinlog, or %s", r.at, err, moveCursor)
		}
		if err != nil {
			return err
		}
	}
}

// frame follows the events that describe files, and passes the others on.
func (r *Reader) frame(e *binlog.Event) error {
	switch e.Type {
	case replication.HEARTBEAT_EVENT, replication.HEARTBEAT_LOG_EVENT_V2:
		r.handler.CaughtUp()
		return nil
	case replication.ROTATE_EVENT:
		return r.rotate(e)
	case replication.FORMAT_DESCRIPTION_EVENT:
		if err := r.enterFile(e); err != nil || e.End == 0 {
			return err
		}
	case replication.MARIADB_START_ENCRYPTION_EVENT:
		if !e.Ignorable() { // a server marks it so, and sends the rest decrypted
			return unreadableFile(r.at.File + " is encrypted")
		}
		if e.End == 0 { // sent out of place, like the format description
			return nil
		}
	}
	if e.Artificial() {
		return nil
	}
	at := r.locate(e)
	if r.at.File == r.skipTo.File && r.at.Offset <= r.skipTo.Offset {
		return nil
	}
	return r.assemble(e, at)
}

func (r *Reader) rotate(e *binlog.Event) error {
	to, err := binlog.ParseRotate(e.Body)
	if err != nil {
		return err
	}
	if err := r.abandonGroup(); err != nil {
		return err
	}
	r.at = to
	return nil
}

func (r *Reader) enterFile(e *binlog.Event) error {
	format, err := binlog.ParseFormat(e.Body)
	if err != nil {
		return err
	}
	r.checksum, r.at.FileCreated = format.Checksum, e.Seconds
	if was := r.position.Point; was.File == r.at.File && was.FileCreated != 0 && was.FileCreated != e.Seconds {
		return setCursor.Haltf("%s is not the file of that name that was read before: the source was reset or restored; %s", was.File, moveCursor)
	}
	if !r.connected {
		r.connected = true
		r.handler.Connected()
	}
	return nil
}

// locate moves past an event and says where it was. Events carry only the low 32 bits of their end.
func (r *Reader) locate(e *binlog.Event) change.Event {
	if e.End == 0 { // MariaDB 11.4 leaves it out inside transactions
		r.at.Offset += uint64(e.Size)
	} else {
		r.at.Offset += uint64(e.End - uint32(r.at.Offset))
	}
	return change.Event{Offset: r.at.Offset - uint64(e.Size), Length: e.Size, Seconds: e.Seconds, ServerID: e.ServerID}
}

// pass moves the position over an event outside any transaction, so that it never lingers in an old file.
func (r *Reader) pass(e *binlog.Event) error {
	if r.learnGTIDs && (e.Type == replication.PREVIOUS_GTIDS_EVENT || e.Type == replication.MARIADB_GTID_LIST_EVENT) {
		earlier, err := binlog.ParsePreviousGTIDs(e)
		if err != nil {
			return err
		}
		r.position.GTIDs.Merge(earlier)
	}
	// A dump by GTID starts at the head of a file, before transactions that were already read.
	if r.group.open || r.position.File == "" {
		return nil
	}
	return r.step(binlog.Step{To: r.at})
}

func (r *Reader) step(step binlog.Step) error {
	err := r.handler.Step(step)
	r.position.Advance(step)
	return err
}

// moveCursor is the way out of every halt in which the binlog cannot be read on.
const moveCursor = "move on with `sluice cursor set`"

var setCursor = fault.SetCursor("")

func unsupported(e *binlog.Event, at binlog.Point) error {
	return setCursor.Haltf("the event before %s is of type %d, which this version of Sluice does not know: upgrade Sluice, or %s", at, e.Type, moveCursor)
}
