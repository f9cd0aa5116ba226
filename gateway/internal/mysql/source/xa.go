package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

// prepare sets a transaction's rows aside until the binlog says what became of it.
func (r *Reader) prepare(e *binlog.Event, at change.Event) error {
	onePhase, err := binlog.ParseXAPrepare(e.Body)
	if err != nil {
		return err
	}
	if onePhase || r.group.repeated {
		return r.commit(at, binlog.Step{})
	}
	id := r.group.xa
	if id == "" {
		return fmt.Errorf("%w: an XA PREPARE without an XA END", binlog.ErrMalformed)
	}
	r.prepared[id], r.held = r.held, newSpool(r.spoolDir)
	return r.commit(at, binlog.Step{Prepared: id})
}

// commitPrepared delivers the rows as the content of the transaction that commits them.
func (r *Reader) commitPrepared(id string, at change.Event) error {
	if r.prepared[id] == nil && r.NeedsRows != nil && r.NeedsRows(r.group.txn) {
		if err := r.recall(id); err != nil {
			return fmt.Errorf("XA transaction %s, committed at %s:%d: %w", id, r.at.File, r.group.txn.Offset, err)
		}
	}
	if rows, ok := r.prepared[id]; ok {
		r.held, r.group.txn.Begin = rows, at
		delete(r.prepared, id)
	}
	return r.commit(at, binlog.Step{Resolved: id})
}

func (r *Reader) rollbackPrepared(id string, at change.Event) error {
	if rows, ok := r.prepared[id]; ok {
		rows.reset()
		delete(r.prepared, id)
	}
	return r.commit(at, binlog.Step{Resolved: id})
}

// Reload reads an XA transaction that is still prepared at the reader's position. It began at from.
func (r *Reader) Reload(ctx context.Context, id string, from binlog.Position) error {
	earlier := NewReader(r.source, from, r.spoolDir)
	defer earlier.Close()
	err := earlier.readToEnd(ctx, visitor{step: func(step binlog.Step) error {
		if step.Prepared == id {
			return errFound
		}
		return nil
	}})
	if errors.Is(err, io.EOF) {
		err = setCursor.Haltf("it is not in the binlog; %s", moveCursor)
	}
	if !errors.Is(err, errFound) {
		return fmt.Errorf("read prepared XA transaction %s again from %s: %w", id, from, err)
	}
	r.prepared[id] = earlier.prepared[id]
	delete(earlier.prepared, id)
	return nil
}

// recall searches the binlog backwards for an XA transaction that was prepared before the first position.
func (r *Reader) recall(id string) error {
	files, err := r.source.Files()
	if err != nil {
		return err
	}
	for _, file := range slices.Backward(files) {
		head := binlog.Point{File: file.File, Offset: binlog.FirstOffset}
		if head.Compare(r.at) > 0 {
			continue
		}
		// An id may be used again, so the last use counts.
		var used bool
		var prepared *binlog.Position
		earlier := NewReader(r.source, binlog.Position{Point: head}, r.spoolDir)
		err := earlier.scan(r.ctx, visitor{step: func(step binlog.Step) error {
			switch {
			case step.To.File != file.File || step.To.Compare(r.at) >= 0:
				return errFound
			case step.Prepared == id:
				used, prepared = true, &binlog.Position{Point: earlier.position.Point}
			case step.Resolved == id:
				used, prepared = true, nil
			}
			return nil
		}})
		switch {
		case err != nil:
			return err
		case prepared != nil:
			return r.Reload(r.ctx, id, *prepared)
		case used: // the binlog is whole since the use before, so this one logged no rows
			return nil
		}
	}
	return fault.SetCursor(r.at.String()).Haltf("its XA PREPARE is no longer in the binlog, so its rows cannot be published:"+
		" pass it with `sluice cursor set %s`, and then read the tables that it changed with `sluice snapshot start`", r.at)
}
