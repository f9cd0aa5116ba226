package source

import (
	"cmp"
	"context"
	"errors"
	"io"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

// errFound ends a read that has reached what it was looking for.
var errFound = errors.New("found")

// visitor is a Handler made of the functions that a scan needs.
type visitor struct {
	event func(*binlog.Event) error
	step  func(binlog.Step) error
}

func (v visitor) Event(e *binlog.Event, _ change.Event) error {
	if v.event == nil {
		return nil
	}
	return v.event(e)
}

func (v visitor) Step(step binlog.Step) error { return v.step(step) }
func (visitor) Begin(*change.Txn) error       { return nil }
func (visitor) Idle() error                   { return nil }
func (visitor) Connected()                    {}
func (visitor) CaughtUp()                     {}

// scan reads without rows until the visitor returns errFound or the binlog ends.
func (r *Reader) scan(ctx context.Context, v visitor) error {
	r.statementsOnly = true
	return r.visitAll(ctx, v)
}

// visitAll reads until the binlog ends or the visitor has found what it looks for, and closes the reader.
func (r *Reader) visitAll(ctx context.Context, v visitor) error {
	defer r.Close()
	err := r.readToEnd(ctx, v)
	if errors.Is(err, errFound) || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// readToEnd returns io.EOF only once it has read all that the source held at the start. A server ends a dump
// in the same way when the dump is killed, when it shuts down, and while its last transaction awaits a sync.
func (r *Reader) readToEnd(ctx context.Context, v visitor) error {
	const tries, firstPause = 10, 10 * time.Millisecond
	server, live := r.source.(*Server)
	if !live {
		return r.read(ctx, v, toEnd)
	}
	reached, err := r.endTest(server)
	if err != nil {
		return err
	}
	pauses := &backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 2, MaxInterval: time.Minute}
	result, err := backoff.Retry(ctx, func() (result, again error) {
		switch err := r.read(ctx, v, toEnd); {
		case !errors.Is(err, io.EOF) || reached():
			return err, nil
		case r.group.begun: // the visitor must not see a statement twice
			return errDumpEnded, nil
		}
		return nil, errDumpEnded
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(tries), backoff.WithMaxElapsedTime(0))
	return cmp.Or(err, result)
}

// endTest returns a function that tells whether the reader has passed all that the server holds now.
func (r *Reader) endTest(server *Server) (reached func() bool, err error) {
	byGTID := r.position.File == "" // the server then leaves out what the position has, so the tip may never come
	var executed binlog.GTIDSet
	if byGTID {
		if executed, _, err = server.GTIDs(); err != nil {
			return nil, err
		}
	}
	tip, err := server.Tip()
	return func() bool {
		return r.at.Compare(tip) >= 0 || byGTID && executed.Without(r.position.GTIDs).IsZero()
	}, err
}

// Statements visits each statement from a position up to a point, with the position before its transaction.
func Statements(ctx context.Context, s Source, from binlog.Position, to binlog.Point, visit func(*change.Txn, *binlog.Position, *binlog.Query) error) error {
	if err := Ordered(s, from.Point); err != nil || from.File != "" && from.Compare(to) >= 0 {
		return err
	}
	r := NewReader(s, from, "")
	return r.scan(ctx, visitor{
		event: func(e *binlog.Event) error {
			q, err := binlog.ParseQuery(e)
			if err != nil {
				return err
			}
			return visit(r.group.txn, &r.position, &q)
		},
		step: func(step binlog.Step) error {
			if step.To.Compare(to) >= 0 {
				return errFound
			}
			return nil
		},
	})
}
