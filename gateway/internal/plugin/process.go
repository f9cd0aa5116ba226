package plugin

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
)

// maxTimeouts bounds the time spent on one batch. Past it the plugin is at fault, not the rows.
const maxTimeouts = 16

// Process passes a batch through the chain and appends what comes of it to out: a part for each run of rows
// on a subject, and one for each emitted message. It is safe for concurrent use with different Results.
//
// After an error out is as it was. An *Error means that the instance must halt;
// any other comes from ctx or from Env.Lookup, and the batch may be tried again.
func (b *Binding) Process(ctx context.Context, txn *change.Txn, in *change.Routed, out *Result) error {
	if len(b.steps) == 0 || in.Raw != nil || len(in.Index) == 0 {
		out.Routed = append(out.Routed, b.passOn(in))
		return nil
	}
	out.work.begin(txn, in, len(b.steps[0].in.Columns))
	return b.run(ctx, b.passOn(in), out)
}

// ProcessParts is Process for all that an earlier chain made of one batch. It puts the parts
// back in one list first, so that changes keep their order if this chain brings their subjects together.
func (b *Binding) ProcessParts(ctx context.Context, txn *change.Txn, parts []change.Routed, out *Result) error {
	if len(parts) > 1 && len(b.steps) > 0 {
		out.work.join(txn, parts, len(b.steps[0].in.Columns))
		return b.run(ctx, b.passOn(&parts[0]), out)
	}
	for i := range parts {
		if err := b.Process(ctx, txn, &parts[i], out); err != nil {
			return err
		}
	}
	return nil
}

// passOn returns in as it comes out if no row is edited.
func (b *Binding) passOn(in *change.Routed) change.Routed {
	part := *in
	if part.Table = b.output; b.withholdsSQL {
		part.SQL = ""
	}
	return part
}

func (b *Binding) run(ctx context.Context, part change.Routed, out *Result) error {
	w := &out.work
	for _, st := range b.steps {
		if err := w.pass(ctx, st); err != nil {
			return st.stage.wrapError(originOf(st.in).String(), err)
		}
	}
	out.Failed = append(out.Failed, w.failed...)
	if w.edited {
		out.gather(part)
	} else {
		out.Routed = append(out.Routed, part)
	}
	return nil
}

// pass runs one plugin over w.now.
func (w *work) pass(ctx context.Context, st *step) error {
	rows := w.now.rows()
	if rows == 0 {
		return nil
	}
	s, started, failedBefore := st.stage, time.Now(), len(w.failed)
	w.prepare(st)
	var changed bool
	var err error
	for run, rest := cutRun(w.now.items); len(run) > 0 && err == nil; run, rest = cutRun(rest) {
		changed, err = w.passRun(ctx, st, run)
	}
	s.rowsIn.Add(uint64(rows))
	s.failures.Add(uint64(len(w.failed) - failedBefore))
	s.nanoseconds.Add(uint64(time.Since(started)))
	if err != nil {
		return err
	}
	earlierMessages := len(w.now.items) - rows
	if changed {
		w.advance(w.failed[failedBefore:])
	}
	s.rowsOut.Add(uint64(max(len(w.now.items)-earlierMessages, 0)))
	return nil
}

// passRun appends the outcome of changes of one operation to w.next, unless they are all of w.now and stay as they are.
func (w *work) passRun(ctx context.Context, st *step, run []item) (changed bool, err error) {
	items, size, failed := len(w.next.items), len(w.next.data), len(w.failed)
	changed, err = w.attempt(ctx, st, run)
	if f, ok := errors.AsType[*guestError](err); ok && f.inherited {
		return w.passRun(ctx, st, run) // that copy is gone, so this ends with a new one
	} else if ok && !w.halted {
		w.next.truncate(items, size)
		w.failed = w.failed[:failed]
		changed, err = true, w.isolate(ctx, st, run, f)
	}
	if err != nil || len(run) == len(w.now.items) {
		return changed, err
	}
	for i := 0; !changed && i < len(run); i++ {
		w.next.carry(&w.now, run[i])
	}
	return true, w.checkGrowth(st)
}

// isolate finds the changes behind a call's fault by giving them to the plugin one at a time.
// Unlike halving the batch, this pays for a restart or a timeout only once for each bad change.
func (w *work) isolate(ctx context.Context, st *step, run []item, cause *guestError) error {
	if len(run) > 1 {
		for i := range run {
			if _, err := w.passRun(ctx, st, run[i:i+1]); err != nil {
				return err
			}
		}
		return nil
	}
	if cause.timeout {
		w.timeouts++
	}
	if w.timeouts > maxTimeouts {
		return crashf("%s, on more than %d changes of one batch", cause.reason, maxTimeouts)
	}
	return w.fail(st, run[0], cause)
}

// checkGrowth applies the limit on output to several calls. Each was within it, so no change is the one to blame.
func (w *work) checkGrowth(st *step) error {
	if w.next.size()-w.now.size() > int(st.stage.limits.Output) {
		return st.stage.tooMuchOutput()
	}
	return nil
}

// attempt makes one call for items and appends the outcome to w.next, unless that would be a mere copy.
func (w *work) attempt(ctx context.Context, st *step, items []item) (changed bool, err error) {
	var edits codec.Reader
	if first := slices.IndexFunc(items, func(it item) bool { return !it.raw }); st.process && first >= 0 {
		g, err := st.stage.take(ctx)
		if err != nil {
			return false, err
		}
		defer st.stage.giveBack(g) // only after the edits have been read from its memory
		binding, err := g.binding(ctx, st)
		if err != nil {
			w.halted = true
			return false, err
		}
		changes := w.writeRequest(st, binding, items[first:])
		g.refusals = st.refusals
		defer func() { g.refusals = nil }()
		if edits, err = g.ask(ctx, entryProcess, w.request, changes); err != nil {
			if f, ok := errors.AsType[*guestError](err); ok {
				f.inherited = g.worked && g.broken && g.memory.refused
			}
			return false, err
		}
		g.worked = true
	}
	if len(edits.Rest) == 0 && st.outputs == nil && !st.splits {
		return false, nil
	}
	return true, w.apply(st, items, &edits)
}

// fail applies on_error to one change.
func (w *work) fail(st *step, it item, cause error) error {
	f, ok := errors.AsType[*guestError](cause)
	if !ok {
		return cause
	}
	s := st.stage
	failure := s.wrapRowError(originOf(st.in).String(), f)
	w.failed = append(w.failed, Failure{Plugin: s.name, Reason: f.reason, Crash: f.crash, Err: failure, DeadLetter: s.onError == "dead_letter", Index: it.index})
	if s.onError != "dead_letter" && s.onError != "skip" {
		w.halted = true
		return failure
	}
	return nil
}

func (w *work) writeRequest(st *step, binding int, items []item) (changes int) {
	r := w.request[:0]
	r.U32(binding)
	r.U8(uint8(items[0].op))
	r.I64(w.txn.Time.UnixMicro())
	r.Str(w.txn.Source)
	r.Str(w.txn.ID)
	changes = (&flow{items: items}).rows()
	r.U32(changes)
	width := len(st.in.Columns)
	readsAll := len(st.reads) == width && slices.IsSorted(st.reads)
	for _, it := range items {
		if it.raw || len(st.reads) == 0 {
			continue
		}
		if readsAll {
			r = append(r, w.now.data[it.start:it.end]...)
			continue
		}
		for rest := w.now.data[it.start:it.end]; len(rest) > 0; {
			var row codec.Row
			row, rest = codec.CutRow(rest, width)
			r = project(r, row, width, st.reads)
		}
	}
	w.request = r
	return changes
}

// project appends a row that has only the given columns.
func project(buf []byte, row codec.Row, width int, columns []int) []byte {
	buf, start := codec.StartRow(buf, len(columns))
	for i, column := range columns {
		data, state := row.Value(column, width)
		buf = append(buf, data...)
		codec.EndValue(buf, start, i, state)
	}
	return buf
}
