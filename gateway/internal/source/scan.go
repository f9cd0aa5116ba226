package source

import (
	"context"
	"errors"
	"io"

	"github.com/sluice-cdc/sluice/gateway/internal/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
)

// errFound ends a read that has reached what it was looking for.
var errFound = errors.New("found")

// visitor is a Handler made of the functions that a scan needs.
type visitor struct {
	begin func(*change.Txn)
	event func(*binlog.Event) error
	step  func(binlog.Step) error
}

func (v visitor) Begin(txn *change.Txn) error {
	if v.begin != nil {
		v.begin(txn)
	}
	return nil
}

func (v visitor) Event(e *binlog.Event, _ change.Event) error {
	if v.event == nil {
		return nil
	}
	return v.event(e)
}

func (v visitor) Step(step binlog.Step) error { return v.step(step) }
func (visitor) Idle() error                   { return nil }
func (visitor) Connected()                    {}
func (visitor) CaughtUp()                     {}

// scan reads without rows until the visitor returns errFound or the binlog ends.
func (r *Reader) scan(ctx context.Context, v visitor) error {
	defer r.Close()
	r.statementsOnly = true
	err := r.read(ctx, v, toEnd)
	if errors.Is(err, errFound) || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Statements visits each statement from a position up to a point, with the position before its transaction.
func Statements(ctx context.Context, s Source, from binlog.Position, to binlog.Point, visit func(*change.Txn, *binlog.Position, *binlog.Query) error) error {
	if from.File != "" && from.Compare(to) >= 0 {
		return nil
	}
	r := NewReader(s, from, "")
	var txn *change.Txn
	return r.scan(ctx, visitor{
		begin: func(t *change.Txn) { txn = t },
		event: func(e *binlog.Event) error {
			q, err := binlog.ParseQuery(e)
			if err != nil {
				return err
			}
			return visit(txn, &r.position, &q)
		},
		step: func(step binlog.Step) error {
			if step.To.Compare(to) >= 0 {
				return errFound
			}
			return nil
		},
	})
}
