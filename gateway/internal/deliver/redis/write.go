package redis

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Redis serves no one else while a script runs, so each gets about a millisecond of work.
const (
	scriptValues = 500
	scriptBytes  = 256 << 10
)

const pieceChanges = 4 * scriptValues

// maxValue is the longest string that Redis takes by default.
const maxValue = 512 << 20

// settingCount is the number of the write script's arguments that come before the values.
const settingCount = 7

var (
	//go:embed write.lua
	writeText   string
	writeScript = newScript(writeText)

	errTooLong = errors.New("Redis holds no value of more than 512 MB; leave the column out in mappings")
	errForeign = errors.New("its key holds a type that the sink never writes; delete the key, or set take_over to replace it")
)

// part is the changes that one script makes.
type part struct {
	*call
	action  string
	indexes []int
	bytes   int
}

// Write needs no version, since the stamps put its scripts in order.
// It encodes each piece of the changes while Redis stores the one before.
func (t *target) Write(ctx context.Context, _ uint64, changes []sink.Change) (refusals []sink.Refusal, err error) {
	var sending errgroup.Group
	var foreign []sink.Refusal
	for first := 0; first < len(changes) && err == nil; first += pieceChanges {
		parts, tooLong := t.split(changes[:min(len(changes), first+pieceChanges)], first)
		refusals = append(refusals, tooLong...)
		if err = sending.Wait(); err == nil {
			sending.Go(func() (err error) {
				foreign, err = t.send(ctx, parts, foreign)
				return err
			})
		}
	}
	err = sending.Wait()
	return append(refusals, foreign...), err
}

// send runs the parts' scripts, and appends the rows whose keys are another program's.
func (t *target) send(ctx context.Context, parts []*part, refusals []sink.Refusal) ([]sink.Refusal, error) {
	calls := make([]*call, len(parts))
	for i, p := range parts {
		t.stamp(p.call, p.action)
		calls[i] = p.call
	}
	if err := t.run(ctx, writeScript, calls); err != nil {
		return nil, fmt.Errorf("write rows: %w", err)
	}
	for _, p := range parts {
		foreign, err := p.reply.Int64Slice()
		if err != nil {
			return nil, err
		}
		for i := 0; i < len(foreign) && p.action != asDelete; i++ {
			refusals = append(refusals, sink.Refusal{Index: p.indexes[foreign[i]], Reason: errForeign})
		}
	}
	return refusals, nil
}

// split gathers the changes from first on by fence and action. Their order does not matter, as no two are of one row.
func (t *target) split(changes []sink.Change, first int) (parts []*part, refusals []sink.Refusal) {
	type group struct {
		fence  int
		action string
	}
	open, documents := map[group]*part{}, documentWriter{}
	for i := first; i < len(changes); i++ {
		c := changes[i]
		key := prefix(c.Table) + c.ID
		g := group{t.fenceOf(key), t.as}
		if c.Row == nil {
			g.action = asDelete
		}
		var document []byte
		if g.action == asJSON {
			document = documents.write(c.Table, c.Row)
		}
		longest, size := measure(c.Row)
		if len(document) > maxValue || g.action == asHash && len(c.Row[longest].Text) > maxValue {
			refusals = append(refusals, sink.Refusal{Index: i, Column: c.Table.Columns[longest].Name, Reason: errTooLong})
			continue
		}
		p := open[g]
		if p == nil || max(len(p.keys), len(p.args)/4) > scriptValues || p.bytes > scriptBytes {
			p = &part{call: t.newWrite(g.fence), action: g.action}
			open[g], parts = p, append(parts, p)
		}
		p.keys, p.indexes, p.bytes = append(p.keys, key), append(p.indexes, i), p.bytes+len(key)+size
		switch g.action {
		case asJSON:
			p.args = append(p.args, document)
		case asHash:
			p.args = appendFields(p.args, c.Table, c.Row)
		}
	}
	return parts, refusals
}

func measure(row sink.Row) (longest, size int) {
	for i, v := range row {
		if size += len(v.Text); len(v.Text) > len(row[longest].Text) {
			longest = i
		}
	}
	return longest, size
}

// appendFields leaves out NULL, for which a hash has no value.
func appendFields(args []any, table *sink.Table, row sink.Row) []any {
	count := len(args)
	args = append(args, nil)
	for i := range row {
		if row[i].State == abi.Present {
			// A pointer becomes an argument without an allocation.
			args = append(args, &table.Columns[i].Name, &row[i].Text)
		}
	}
	args[count] = (len(args) - count) / 2
	return args
}

func (t *target) newWrite(fence int) *call {
	return &call{keys: []string{t.keys[fence]}, args: make([]any, settingCount)}
}

// stamp fills in the script's settings. Calls must be sent in the order in which they were stamped.
func (t *target) stamp(c *call, action string) {
	fence := t.fenceOf(c.keys[0])
	t.clock++
	copy(c.args, []any{t.claim, t.stamps[fence], t.clock, action, t.Redis.Expire.Milliseconds(), t.evicts, t.anyType()})
	t.stamps[fence] = t.clock
}

// anyType reports whether a key is the sink's to replace or delete whatever it holds, and not only as a string or a hash.
func (t *target) anyType() bool { return t.TakeOver || t.as == asDelete }
