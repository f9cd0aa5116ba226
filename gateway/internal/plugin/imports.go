package plugin

import (
	"context"
	"log/slog"
	"regexp"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
)

const (
	importModule = "sluice"
	maxCounters  = 64
)

var counterName = regexp.MustCompile(`^[a-z0-9_]{1,64}$`)

func provideImports(ctx context.Context, r wazero.Runtime) error {
	const i32, i64 = api.ValueTypeI32, api.ValueTypeI64
	module := r.NewHostModuleBuilder(importModule)
	provide := func(name string, f func(*guest, []uint64), params []api.ValueType, results ...api.ValueType) {
		call := func(ctx context.Context, stack []uint64) { f(ctx.Value(guestKey{}).(*guest), stack) }
		module.NewFunctionBuilder().WithGoFunction(api.GoFunc(call), params, results).Export(name)
	}
	provide("log", (*guest).log, []api.ValueType{i32, i32, i32})
	provide("count", (*guest).count, []api.ValueType{i32, i32, i64})
	provide("lookup", (*guest).lookup, []api.ValueType{i32, i32}, i32)
	provide("lookup_result", (*guest).lookupResult, []api.ValueType{i32})
	provide("match", (*guest).match, []api.ValueType{i32, i32, i32, i32}, i32)
	_, err := module.Instantiate(ctx)
	return err
}

// view returns part of the guest's memory for the named import, or ends the call.
func (g *guest) view(name string, address, length uint64) []byte {
	data, ok := g.module.Memory().Read(uint32(address), uint32(length))
	if !ok {
		g.abort(guestErrorf("it gave %s an address outside its memory", name))
	}
	return data
}

func (g *guest) log(stack []uint64) {
	levels := [...]slog.Level{slog.LevelDebug, slog.LevelInfo, slog.LevelWarn, slog.LevelError}
	line := g.view("log", stack[1], stack[2])
	g.chargeLog(len(line))
	g.stage.logLine(levels[min(uint32(stack[0]), uint32(len(levels)-1))], line)
}

func (g *guest) count(stack []uint64) {
	name, err := g.stage.counter(g.view("count", stack[0], stack[1]))
	if err != nil {
		g.abort(err)
	}
	if count := g.stage.env.Count; count != nil {
		count(g.stage.name, name, stack[2])
	}
}

// counter admits a counter's name. Each becomes a time series, so they are few.
func (s *stage) counter(name []byte) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.counters[string(name)]; ok {
		return known, nil
	}
	if !counterName.Match(name) {
		return "", guestErrorf("a counter's name must be 1 to 64 of a-z, 0-9 and _")
	}
	if len(s.counters) == maxCounters {
		return "", guestErrorf("it has more than the limit of %d counters", maxCounters)
	}
	admitted := string(name)
	s.counters[admitted] = admitted
	return admitted, nil
}
