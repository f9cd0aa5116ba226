package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/sqlquery"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const (
	lookupsPerCall   = 16
	lookupsPerChange = 4
	// maxLookupValues bounds the keys of one lookup, and their parameters all told.
	maxLookupValues = 1 << 17
)

// ErrBadLookup marks a lookup that can never succeed as asked: its name is not declared, or the
// parameters do not fit. Env.Lookup wraps it to blame the plugin. Any other error is passed on as it is.
var ErrBadLookup = errors.New("bad lookup")

// Value is a parameter of a lookup. Data is valid for its Kind.
type Value struct {
	Kind abi.Kind
	Null bool
	Data []byte
}

// LookupResult is what a query returned.
type LookupResult struct {
	Columns []abi.Column
	// Rows has an entry for each key, in order, which holds that key's rows.
	Rows [][]codec.Row
	// A lookup with no keys also gives the number of ? marks, and what each column reads.
	Parameters int             `json:",omitempty"`
	Query      *sqlquery.Query `json:",omitempty"`
}

// SameColumns reports whether rows of one list of columns can be read as rows of the other.
func SameColumns(a, b []abi.Column) bool {
	return slices.EqualFunc(a, b, func(a, b abi.Column) bool { return a.Name == b.Name && a.Kind == b.Kind })
}

func (g *guest) lookup(stack []uint64) {
	if g.current.lookupsLeft--; g.current.lookupsLeft < 0 {
		g.abort(guestErrorf("it made more than %d lookups, and %d for each change, in one call", lookupsPerCall, lookupsPerChange))
	}
	request := g.view("lookup", stack[0], stack[1])
	if len(request) > int(g.stage.limits.Output) {
		g.abort(g.stage.tooMuchOutput())
	}
	name, keys, err := readLookup(bytes.Clone(request))
	if err != nil {
		g.abort(guestErrorf("its lookup is malformed: %v", err))
	}
	if refusal := g.refusals[name]; refusal != nil {
		g.abort(refusal)
	}
	if g.planning != nil {
		g.planning.asked = append(g.planning.asked, name)
	}
	g.watch.setWaiting(true)
	g.current.lookupResult, err = g.stage.lookup(g.current.ctx, name, keys)
	g.watch.setWaiting(false)
	if err != nil {
		g.abort(err)
	}
	stack[0] = uint64(len(g.current.lookupResult))
}

func (g *guest) lookupResult(stack []uint64) {
	result := g.current.lookupResult
	copy(g.view("lookup_result", stack[0], uint64(len(result))), result)
}

func readLookup(request []byte) (name string, keys [][]Value, err error) {
	r := codec.Reader{Rest: request}
	name = r.Str()
	keys = make([][]Value, r.Index(maxLookupValues+1))
	room := maxLookupValues
	for k := range keys {
		keys[k] = make([]Value, r.Index(room+1))
		room -= len(keys[k])
		for i := range keys[k] {
			kind := r.Kind()
			data, state := r.Value()
			if state == abi.Absent || state == abi.Present && !validValue(kind, data) {
				r.Fail(errors.New("a parameter is absent, or does not fit its kind"))
			}
			keys[k][i] = Value{Kind: kind, Null: state == abi.Null, Data: data}
		}
	}
	if len(name) > maxName || len(r.Rest) > 0 {
		r.Fail(errors.New("it is too long"))
	}
	return name, keys, r.Err
}

// lookup returns an encoded result. A query's columns are asked for once, so that
// binding many tables is quick and every copy of the plugin makes the same plan.
func (s *stage) lookup(ctx context.Context, name string, keys [][]Value) ([]byte, error) {
	if len(keys) > 0 {
		return s.query(ctx, name, keys)
	}
	described, ok := s.described.Load(name)
	if !ok {
		result, err := s.query(ctx, name, nil)
		if err != nil {
			return nil, err
		}
		described, _ = s.described.LoadOrStore(name, result)
	}
	return described.([]byte), nil
}

func (s *stage) run(ctx context.Context, name string, keys [][]Value) (result LookupResult, err error) {
	if s.env.Lookup == nil {
		return result, guestErrorf("lookup %q is not declared under lookups", name)
	}
	switch result, err = s.env.Lookup(ctx, name, keys); {
	case errors.Is(err, ErrBadLookup):
		return result, guestErrorf("lookup %q: %v", name, err)
	case err != nil:
		return result, fmt.Errorf("lookup %q: %w", name, err)
	case len(result.Rows) != len(keys):
		return result, fmt.Errorf("lookup %q answered %d of %d keys", name, len(result.Rows), len(keys))
	}
	if described, ok := s.described.Load(name); ok && !SameColumns((&codec.Reader{Rest: described.([]byte)}).Columns(), result.Columns) {
		return result, &Error{Plugin: s.name, Reason: fmt.Sprintf("the columns of lookup %q have changed: name and CAST them in its sql", name)}
	}
	return result, nil
}

func (s *stage) query(ctx context.Context, name string, keys [][]Value) ([]byte, error) {
	result, err := s.run(ctx, name, keys)
	if err != nil {
		return nil, err
	}
	var w codec.Writer
	w.Columns(result.Columns)
	for _, rows := range result.Rows {
		w.U32(len(rows))
		for _, row := range rows {
			if w = append(w, row...); len(w) > int(s.limits.Output) {
				return nil, guestErrorf("lookup %q returned more than limits.output allows", name)
			}
		}
	}
	return w, nil
}
