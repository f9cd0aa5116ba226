package pipeline

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
	"github.com/sluice-cdc/sluice/schema"
)

const (
	// A job is handed on at this weight, or sooner when the source has nothing more waiting.
	jobWeight  = 256 << 10
	itemWeight = 256
	// maxOriginalSQL bounds the statement that is repeated in each message of its rows.
	maxOriginalSQL = 16 << 10
)

// feeder is the serial stage. It follows the schema, and cuts transactions into units.
type feeder struct {
	*Options
	ctx    context.Context
	reader *source.Reader
	queue  *queue
	job    *job

	// resume tells which transactions the stream already holds. It is nil once they are all behind.
	resume *cursor.Cursor
	// current is the plan for new transactions. The feeder holds a reference to it.
	current *plan.Plan
	tables  tables
	// plainNames holds what the server has said is no view, trigger or function, since the last DDL.
	plainNames map[usedName]bool
	// onStatement, if set, is told what each statement did.
	onStatement func(schema.Result)

	// txn is the open transaction, and done is set if the stream already holds it.
	txn  *transaction
	done bool
	sql  string
	// row is the number of the transaction's next captured row.
	row  uint64
	unit openUnit
}

func newFeeder(ctx context.Context, o *Options, reader *source.Reader, q *queue) *feeder {
	f := &feeder{Options: o, ctx: ctx, reader: reader, queue: q, job: jobPool.Get().(*job), resume: o.Cursor.Clone(), current: o.Plans.Acquire()}
	f.tables.reset(f.current)
	f.plainNames = map[usedName]bool{}
	reader.NeedsRows = func(txn *change.Txn) bool { return f.resume == nil || !f.resume.Done(txn.ID, txn.GTID) }
	return f
}

func (f *feeder) Connected() { f.OnConnected() }

func (f *feeder) Begin(txn *change.Txn) error {
	f.adoptPlan()
	txn.Source = f.Name
	f.txn = &transaction{Txn: txn, plan: f.current}
	if f.resume != nil {
		f.resumeTransaction()
	}
	if f.tables.plan != f.txn.plan {
		f.tables.reset(f.txn.plan)
	}
	if f.txn.plan.Needs.ExecutedGTIDs {
		executed := f.reader.Position().GTIDs.Clone()
		executed.Add(txn.GTID)
		txn.Executed = executed.String()
	}
	return nil
}

func (f *feeder) resumeTransaction() {
	txn := f.txn
	f.done = f.resume.Done(txn.ID, txn.GTID)
	txn.replay = f.resume.Replay.Repeats(txn.GTID, binlog.Point{File: txn.File, Offset: txn.Offset}, txn.Time)
	cut := f.resume.Cut(txn.ID)
	if f.done || cut == nil {
		return
	}
	txn.cut, txn.replay = new(*cut), cmp.Or(cut.Replay, txn.replay)
	if earlier := f.Earlier[txn.ID]; earlier != nil {
		txn.plan = earlier
	}
}

// adoptPlan switches to the newest plan. It runs only between transactions.
func (f *feeder) adoptPlan() {
	if f.Plans.Peek() == f.current {
		return
	}
	f.job.retired = append(f.job.retired, f.current)
	f.current = f.Plans.Acquire()
	f.tables.reset(f.current)
}

func (f *feeder) Event(e *binlog.Event, at change.Event) error {
	switch {
	case decode.IsRows(byte(e.Type)):
		f.Stats.BytesReceived.Add(uint64(e.Len()))
		return f.rows(e, at)
	case e.Type == replication.TABLE_MAP_EVENT:
		return f.tableMap(e.Body)
	case e.Type == replication.ROWS_QUERY_EVENT:
		f.rowsQuery(e.Body[min(1, len(e.Body)):]) // its length byte overflows, and so means nothing
	case e.Type == replication.MARIADB_ANNOTATE_ROWS_EVENT:
		f.rowsQuery(e.Body)
	default:
		return f.statement(e, at)
	}
	return nil
}

func (f *feeder) rowsQuery(sql []byte) {
	if f.txn.plan.OriginalSQL {
		f.closeUnit()
		f.sql = strings.ToValidUTF8(string(sql[:min(len(sql), maxOriginalSQL)]), "\uFFFD")
	}
}

func (f *feeder) Step(step binlog.Step) error {
	f.closeUnit()
	version := f.History.Version()
	f.add(item{txn: f.txn, first: f.row, isStep: true, step: step, schema: version})
	if f.resume != nil {
		f.advanceResume(step, version)
	}
	f.txn, f.done, f.sql, f.row = nil, false, "", 0
	f.tables.endTransaction()
	return f.submitIfHeavy()
}

func (f *feeder) advanceResume(step binlog.Step, version int) {
	var id string
	if f.txn != nil {
		id = f.txn.ID
	}
	f.resume.Advance(id, step, version)
	if f.resume.Settled() && f.resume.Replay == nil {
		f.resume = nil
	}
}

func (f *feeder) CaughtUp() {
	if f.txn == nil {
		f.add(item{caughtUp: time.Now()})
	}
}

func (f *feeder) Idle() error {
	if f.txn == nil {
		f.adoptPlan()
	}
	// An open unit means that the rest of its transaction is already on its way.
	if f.unit.open {
		return nil
	}
	return f.submit()
}

func (f *feeder) add(i item) {
	f.job.items = append(f.job.items, i)
	f.job.weight += itemWeight
}

func (f *feeder) submitIfHeavy() error {
	if f.job.weight < jobWeight {
		return nil
	}
	return f.submit()
}

func (f *feeder) submit() error {
	if len(f.job.items) == 0 && len(f.job.retired) == 0 {
		return nil
	}
	j := f.job
	f.job = jobPool.Get().(*job)
	return f.queue.submit(j)
}

// drain waits until all is published that can be handed on.
func (f *feeder) drain() error {
	if !f.unit.open {
		if err := f.submit(); err != nil {
			return err
		}
	}
	return f.queue.drain()
}

// finish hands on the whole units that were read. An open one is dropped, and read again later.
func (f *feeder) finish() {
	f.job.retired = append(f.job.retired, f.current)
	_ = f.submit() // it fails only when the emitter has, which is reported
}
