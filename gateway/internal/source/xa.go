package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/halt"
)

// prepare sets a transaction's rows aside until the binlog says what became of it.
func (r *Reader) prepare(e *binlog.Event, at change.Event) error {
	id, onePhase, err := binlog.ParseXAPrepare(e.Body)
	if err != nil {
		return err
	}
	if onePhase || r.group.repeated {
		return r.commit(at, binlog.Step{})
	}
	id = strings.ToLower(id)
	r.prepared[id], r.held = r.held, &spool{dir: r.spoolDir}
	return r.commit(at, binlog.Step{Prepared: id})
}

// commitPrepared delivers the rows as the content of the transaction that commits them.
func (r *Reader) commitPrepared(id string, at change.Event) error {
	if r.group.repeated {
		return r.commit(at, binlog.Step{})
	}
	if rows, ok := r.prepared[id]; ok {
		r.held, r.group.txn.Begin = rows, at
		delete(r.prepared, id)
	} else if r.OnUnknownXA != nil {
		r.OnUnknownXA(id)
	}
	return r.commit(at, binlog.Step{Resolved: id})
}

func (r *Reader) rollbackPrepared(id string, at change.Event) error {
	rows, ok := r.prepared[id]
	if !ok || r.group.repeated {
		return r.commit(at, binlog.Step{})
	}
	rows.reset()
	delete(r.prepared, id)
	return r.commit(at, binlog.Step{Resolved: id})
}

// Reload reads an XA transaction that is still prepared at the reader's position. It began at from.
func (r *Reader) Reload(ctx context.Context, id string, from binlog.Position) error {
	earlier := NewReader(r.source, from, r.spoolDir)
	defer earlier.Close()
	err := earlier.read(ctx, visitor{step: func(step binlog.Step) error {
		if step.Prepared == id {
			return errFound
		}
		return nil
	}}, toEnd)
	if errors.Is(err, io.EOF) {
		err = halt.Errorf("it is not in the binlog; %s", moveCursor)
	}
	if !errors.Is(err, errFound) {
		return fmt.Errorf("read prepared XA transaction %s again from %s: %w", id, from, err)
	}
	r.prepared[id] = earlier.prepared[id]
	delete(earlier.prepared, id)
	return nil
}
