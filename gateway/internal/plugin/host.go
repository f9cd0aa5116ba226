// Package plugin runs chains of sandboxed WebAssembly plugins, on the ABI of docs/abi.md.
// Nothing that comes from a plugin is trusted.
package plugin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/sluice-cdc/sluice/gateway/internal/plugin/meter"
)

const (
	maxModuleSize  = 64 << 20
	maxCompileTime = 2 * time.Minute
)

// IsStock tells whether name is one of the plugins built into Sluice.
func IsStock(name string) bool { return slices.Contains(stockNames, name) }

// StockDigest returns the SHA-256 of the module that holds the stock plugins.
var StockDigest = sync.OnceValue(func() [sha256.Size]byte { return sha256.Sum256(stockModule) })

// Host compiles modules, and shares each among the chains that use it.
type Host struct {
	runtime  wazero.Runtime
	cache    wazero.CompilationCache
	cacheDir string
	// compileTimeout bounds the wait for a compilation, which itself cannot be interrupted.
	compileTimeout time.Duration

	// publicKeys maps a pluginID to the result of PublicKeys. It outlives the compiled module.
	publicKeys sync.Map

	mu      sync.Mutex
	modules map[[sha256.Size]byte]*module
}

// module is compiled once, in the background, and closed when its last user lets go.
type module struct {
	digest   [sha256.Size]byte
	users    int // guarded by Host.mu; the compiler is one
	ready    chan struct{}
	compiled wazero.CompiledModule
	err      error
}

// NewHost returns a host that keeps compiled code in cacheDir, or only in memory if that is empty.
func NewHost(cacheDir string) (*Host, error) {
	ctx := context.Background()
	h := &Host{cache: wazero.NewCompilationCache(), cacheDir: cacheDir, compileTimeout: maxCompileTime, modules: map[[sha256.Size]byte]*module{}}
	if cacheDir != "" {
		var err error
		if h.cache, err = wazero.NewCompilationCacheWithDir(cacheDir); err != nil {
			return nil, fmt.Errorf("open the cache of compiled plugins: %w", err)
		}
	}
	h.runtime = wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithCompilationCache(h.cache).WithDebugInfoEnabled(false))
	_, err := wasi_snapshot_preview1.Instantiate(ctx, h.runtime)
	if err = errors.Join(err, provideImports(ctx, h.runtime)); err != nil {
		return nil, errors.Join(fmt.Errorf("start the plugin runtime: %w", err), h.Close())
	}
	return h, nil
}

// Close releases the host. Close its chains first. A compilation that a cancelled Load left behind
// cannot be interrupted, so the runtime is then left to the garbage collector.
func (h *Host) Close() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, m := range h.modules {
		select {
		case <-m.ready:
		default:
			return nil
		}
	}
	return errors.Join(h.runtime.Close(context.Background()), h.cache.Close(context.Background()))
}

// Check refuses a module that does not compile or is not a plugin. It does not configure the plugin.
func (h *Host) Check(ctx context.Context, wasm []byte) error {
	s := h.newStage(Spec{}, Env{})
	if err := s.open(ctx, wasm, sha256.Sum256(wasm)); err != nil {
		return err
	}
	defer s.close()
	if s.program != nil {
		return s.checkExports(ctx)
	}
	return nil
}

// acquire returns the compiled form of wasm, whose SHA-256 is digest. The caller must release it.
func (h *Host) acquire(ctx context.Context, wasm []byte, digest [sha256.Size]byte) (*module, error) {
	h.mu.Lock()
	m := h.modules[digest]
	if m == nil {
		m = &module{digest: digest, users: 1, ready: make(chan struct{})}
		h.modules[digest] = m
		go func() {
			m.compiled, m.err = h.compile(wasm, digest)
			h.release(m)
			close(m.ready)
		}()
	}
	m.users++
	h.mu.Unlock()

	var err error
	select {
	case <-m.ready:
		err = m.err
	case <-time.After(h.compileTimeout):
		err = fmt.Errorf("the module did not compile within %s: make it smaller, or split its largest function", h.compileTimeout)
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		h.release(m)
		return nil, err
	}
	return m, nil
}

func (h *Host) release(m *module) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if m.users--; m.users > 0 {
		return
	}
	delete(h.modules, m.digest)
	if m.compiled != nil {
		_ = m.compiled.Close(context.Background()) // it only drops references
	}
}

func (h *Host) compile(wasm []byte, digest [sha256.Size]byte) (compiled wazero.CompiledModule, err error) {
	if len(wasm) > maxModuleSize {
		return nil, fmt.Errorf("the module has %d bytes, and the limit is %d", len(wasm), maxModuleSize)
	}
	metered, err := meter.Inject(wasm)
	if err != nil {
		return nil, err
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the module cannot be compiled: %v", cause)
		}
	}()
	ctx := context.Background()
	if digest == StockDigest() || digest == engineDigest() {
		// A panic on a worker could not be caught, so only the known modules get them.
		ctx = experimental.WithCompilationWorkers(ctx, runtime.GOMAXPROCS(0))
	}
	compiled, err = h.runtime.CompileModule(ctx, metered)
	if isCacheFault(err) {
		trimCache(h.cacheDir, 0)
		compiled, err = h.runtime.CompileModule(ctx, metered)
	}
	if err != nil {
		return nil, fmt.Errorf("the module cannot be compiled: %w", err)
	}
	trimCache(h.cacheDir, maxCacheSize)
	return compiled, checkInterface(compiled)
}
