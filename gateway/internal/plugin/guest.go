package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/sluice-cdc/sluice/gateway/internal/plugin/meter"
	"github.com/sluice-cdc/sluice/internal/codec"
)

const (
	minBuffer = 64 << 10
	pageSize  = 64 << 10
)

// guest is one running copy of a plugin. One goroutine uses it at a time.
type guest struct {
	stage   *stage
	module  api.Module
	entries [entryCount]api.Function
	self    context.Context // lets the imports find this guest
	stack   [1]uint64
	memory  linearMemory
	watch   watchdog
	console console
	clock   time.Duration // what the guest sees as monotonic time

	buffer, bufferSize uint32
	bindings           map[*step]int
	boundBytes         int
	// broken means that a call did not return, so the guest's state cannot be trusted.
	broken bool
	// worked means that it has been given changes, of which it may have kept something.
	worked bool
	// unused means that it has been idle since closeIdle last ran.
	unused bool

	// planning is the step whose plan is being asked for, and refusals are those of the step that is being processed.
	planning *step
	refusals map[string]*Error

	current call
}

// call is what the imports need to know of the call in progress.
type call struct {
	ctx          context.Context
	aborted      error
	lookupsLeft  int
	lookupResult []byte
}

type guestKey struct{}

// startGuest starts a copy and sends it a first request. It returns the reply, which is valid until the next call.
func startGuest(ctx context.Context, s *stage, first entry, request []byte) (g *guest, reply codec.Reader, err error) {
	g = &guest{stage: s, bindings: map[*step]int{}, memory: linearMemory{limit: uint64(s.limits.Memory)}}
	g.self = context.WithValue(context.Background(), guestKey{}, g)
	if err := g.instantiate(); err != nil {
		return nil, reply, err
	}
	if initialize := g.module.ExportedFunction("_initialize"); initialize != nil {
		// A tight limit is meant for rows, and must not stop a language's runtime from starting.
		_, err = g.run(ctx, initialize, 0, max(s.limits.Time, startTime))
	}
	if err == nil {
		reply, err = g.ask(ctx, first, request, 0)
	}
	if err != nil {
		g.close()
		return nil, reply, err
	}
	return g, reply, nil
}

func (g *guest) instantiate() (err error) {
	compiled := g.stage.module.compiled
	if need := uint64(compiled.ExportedMemories()["memory"].Min()) * pageSize; need > g.memory.limit {
		return crashf("it starts with %s of memory, over its limit of %s (limits.memory)", humanize.IBytes(need), humanize.IBytes(g.memory.limit))
	}
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions().
		WithStdout(stream{g, &g.console.stdout}).WithStderr(stream{g, &g.console.stderr}).
		WithNanotime(g.nanotime, 1).WithNanosleep(g.sleep)
	g.module, err = g.stage.host.runtime.InstantiateModule(experimental.WithMemoryAllocator(g.self, &g.memory), compiled, config)
	if err != nil {
		return guestErrorf("it cannot be started: %v", err)
	}
	for e, name := range entryNames {
		g.entries[e] = g.module.ExportedFunction(name)
	}
	g.watch.fuel = g.module.ExportedGlobal(meter.Fuel).(api.MutableGlobal)
	g.watch.stop = g.module.ExportedGlobal(meter.Stop).(api.MutableGlobal)
	return nil
}

func (g *guest) close() {
	_ = g.module.Close(context.Background()) // it has no files that could fail to close
}

// ask sends a request about so many changes. It returns the reply after its status, valid until the next call.
func (g *guest) ask(ctx context.Context, e entry, request []byte, changes int) (codec.Reader, error) {
	if err := g.send(ctx, request); err != nil {
		return codec.Reader{}, err
	}
	limit := g.stage.limits.Time
	if e == entryConfigure {
		limit = max(limit, startTime)
	}
	g.current.lookupsLeft = lookupsPerCall + lookupsPerChange*changes
	result, err := g.run(ctx, g.entries[e], uint64(len(request)), limit)
	if err != nil {
		return codec.Reader{}, err
	}
	address, length := uint32(result>>32), uint32(result)
	reply, ok := g.module.Memory().Read(address, length)
	if !ok {
		g.broken = true
		return codec.Reader{}, guestErrorf("its reply lies outside its memory")
	}
	if int64(length) > int64(g.stage.limits.Output) {
		return codec.Reader{}, g.stage.tooMuchOutput()
	}
	r := codec.Reader{Rest: reply}
	if r.Enum(codec.StatusError) == codec.StatusError {
		return codec.Reader{}, g.stage.reported(r.Rest)
	}
	return r, malformed(r.Err)
}

func (g *guest) send(ctx context.Context, request []byte) error {
	if uint64(len(request)) > g.memory.limit {
		return crashed(g.memory.exceeded(), "")
	}
	if len(request) > int(g.bufferSize) {
		size := uint32(max(minBuffer, len(request)+len(request)/4))
		address, err := g.run(ctx, g.entries[entryBuffer], uint64(size), max(g.stage.limits.Time, startTime))
		if err != nil {
			return err
		}
		g.buffer, g.bufferSize = uint32(address), size
	}
	if !g.module.Memory().Write(g.buffer, request) {
		g.broken = true
		return guestErrorf("the buffer it gave lies outside its memory")
	}
	return nil
}

// run calls one function under the limits.
func (g *guest) run(ctx context.Context, f api.Function, argument uint64, limit time.Duration) (uint64, error) {
	g.current.ctx, g.stack[0], g.memory.refused = ctx, argument, false
	g.watch.begin(ctx, limit)
	err := f.CallWithStack(g.self, g.stack[:])
	stopped := g.watch.end()
	if err != nil || stopped {
		g.broken = true
	}
	if err != nil {
		err = g.explain(ctx, err, stopped)
		g.console.stderr = nil // it may be a panic's message that a limit cut short
	}
	g.console.flush(g.stage)
	g.current = call{}
	return g.stack[0], err
}

// explain finds the first cause of a call's end: a trap may be only the consequence of a limit.
func (g *guest) explain(ctx context.Context, trap error, stopped bool) error {
	switch {
	case g.current.aborted != nil:
		return g.current.aborted
	case stopped && ctx.Err() != nil:
		return ctx.Err()
	case stopped:
		reason := fmt.Sprintf("it ran past its time limit of %s (limits.time)", g.watch.limit)
		return &guestError{reason: reason + g.stoppedAt(ctx), crash: true, timeout: true}
	case g.memory.refused:
		return crashed(g.memory.exceeded()+g.stoppedAt(ctx), g.console.takeStderr())
	}
	return describeTrap(trap, g.console.takeStderr())
}

// abort ends the call in progress from inside an import. wazero recovers the panic.
func (g *guest) abort(cause error) {
	g.current.aborted = cause
	panic(errors.New("aborted"))
}

func (g *guest) nanotime() int64 {
	g.clock += time.Microsecond
	return int64(g.clock)
}

// sleep takes no real time, but counts against the limit.
func (g *guest) sleep(nanoseconds int64) {
	if !g.watch.charge(time.Duration(nanoseconds)) {
		g.abort(crashf("it slept past its time limit of %s (limits.time)", g.watch.limit))
	}
	g.clock += time.Duration(nanoseconds)
}
