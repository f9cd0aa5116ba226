// Package plugintest runs a plugin's Go code under plain `go test`, with no WebAssembly.
// It has none of Sluice's limits and few of its checks: `sluice plugin test` runs the built module under all of them.
package plugintest

import (
	"cmp"
	"errors"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
	"github.com/sluice-cdc/sluice/sdk/plugin/internal/port"
)

// Row maps columns to values: nil for NULL, and no entry for an absent column. A value may be any
// Go integer or float, a string or a []byte. Results hold int64, uint64, float64, []byte for binary columns, and strings.
type Row map[string]any

// Change is a change given to a plugin, or something that came of one.
type Change struct {
	Op            abi.Op
	Before, After Row
	// Subject is set on a result that was routed, copied or emitted.
	Subject string
	// Message is set on a result that was emitted, which has nothing else but its Subject.
	Message []byte
	// Failure is set on a result that failed, which has nothing else.
	Failure string
}

// Case is a run of a registered plugin on one table.
type Case struct {
	// Plugin is the registered name. It is needed only if there are several.
	Plugin string
	// With is the `with` block, in JSON.
	With    string
	Table   abi.Table
	Changes []Change
	// Time is the commit time.
	Time    time.Time
	Lookups map[string]Lookup
}

// Lookup stands in for a declared query.
type Lookup struct {
	Columns []abi.Column
	Rows    func(key []plugin.Value) []Row
}

// Result is what a plugin made of a Case.
type Result struct {
	Table    abi.Table
	Changes  []Change
	Logs     []string
	Counters map[string]uint64
}

// running guards the host's functions, which are global as they are in a module.
var running sync.Mutex

// Run configures the plugin, binds the table and processes each change. It returns an error if the plugin refuses a step.
func (c Case) Run() (*Result, error) {
	running.Lock()
	defer running.Unlock()
	result := &Result{Counters: map[string]uint64{}}
	port.Log = func(_ uint32, line string) { result.Logs = append(result.Logs, line) }
	port.Count = func(name string, n uint64) { result.Counters[name] += n }
	port.Lookup = c.lookup

	guest := port.NewGuest()
	var configure, bind codec.Writer
	configure.Str(c.Plugin)
	configure.Str(cmp.Or(c.With, "{}"))
	if _, err := open(guest.Configure(configure)); err != nil {
		return nil, err
	}
	bind.U32(1)
	bind.Name(c.Table.Schema, c.Table.Name)
	bind.Table(c.Table)
	bind.U32(0) // no column is computed
	bind.U32(0) // and none reads a hidden one
	reply, err := open(guest.Bind(bind))
	if err != nil {
		return nil, err
	}
	p := readPlan(reply, c.Table)
	if result.Table = p.out; p.splits && len(p.out.Key) == 0 {
		return nil, errors.New("it splits rows, so the table that it declares needs a key")
	}
	for _, change := range c.Changes {
		edits := new(codec.Reader)
		if p.process {
			if edits, err = open(guest.Process(c.request(change, p.reads))); err != nil {
				return nil, err
			}
		}
		result.Changes = append(result.Changes, p.apply(change, edits)...)
	}
	return result, nil
}

func open(reply []byte) (*codec.Reader, error) {
	if reply[0] != codec.StatusOK {
		return nil, errors.New(string(reply[1:]))
	}
	return &codec.Reader{Rest: reply[1:]}, nil
}

func (c Case) request(change Change, reads []abi.Column) []byte {
	var w codec.Writer
	w.U32(1)
	w.U8(uint8(change.Op))
	w.I64(c.Time.UnixMicro())
	w.Str("test")
	w.Str("test:1")
	w.U32(1)
	for image, row := range []Row{change.Before, change.After} {
		if change.Op.Has(uint8(image)) {
			w = appendRow(w, row, reads)
		}
	}
	return w
}

func (c Case) lookup(request []byte) []byte {
	r := codec.Reader{Rest: request}
	name := r.Str()
	lookup, ok := c.Lookups[name]
	if !ok {
		panic("plugintest: the case has no lookup named " + name)
	}
	var w codec.Writer
	w.Columns(lookup.Columns)
	for range r.Count() {
		key := make([]plugin.Value, r.Count())
		for i := range key {
			key[i].Kind = r.Kind()
			key[i].Data, key[i].State = r.Value()
		}
		rows := lookup.Rows(key)
		w.U32(len(rows))
		for _, row := range rows {
			w = appendRow(w, row, lookup.Columns)
		}
	}
	return w
}
