package plugin

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

var faultyModule = sync.OnceValue(func() []byte {
	path := filepath.Join(cacheDir, "faulty.wasm")
	build := exec.Command("go", "build", "-buildmode=c-shared", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./testdata/faulty")
	build.Env, build.Stderr = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm"), os.Stderr
	must(0, build.Run())
	wasm := must(os.ReadFile(path))
	must(host.Load(context.Background(), []Spec{{Wasm: wasm, Plugin: conf.Plugin{Limits: longLimits}}}, Env{})) // keeps it compiled
	return wasm
})

var (
	orders = parseTable("shop.orders do text, doc json null, ratio double null")
	tight  = conf.Limits{Memory: 24 << 20, Output: 1 << 20, Time: longLimits.Time}
)

func faulty(onError string, limits conf.Limits) Spec {
	return Spec{Plugin: conf.Plugin{Use: "plugins/faulty.wasm", OnError: onError, Limits: limits}, Wasm: faultyModule()}
}

// command processes a row for each thing that the faulty plugin is to do.
func command(ctx context.Context, chain *Chain, actions ...string) (*Result, error) {
	var rows []string
	for _, action := range actions {
		rows = append(rows, action+"|NULL|NULL")
	}
	out := new(Result)
	return out, must(chain.Bind(ctx, orders)).Process(ctx, txn, batch(orders, abi.Insert, rows...), out)
}

func TestFaultsFailTheirRowAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	must(0, os.WriteFile(file, []byte("x"), 0o644))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	env := Env{Lookup: func(_ context.Context, _ string, keys [][]Value) (LookupResult, error) {
		return LookupResult{Columns: orders.Columns, Rows: make([][]codec.Row, len(keys))}, nil
	}}
	for action, reason := range map[string][]string{
		"loop":                             {"ran past its time limit of 400ms (limits.time)"},
		"recurse":                          {"stack overflow|memory limit"},
		"sleep":                            {"slept past its time limit"},
		"block":                            {"deadlock"},
		"grow":                             {"memory limit of 24 MiB (limits.memory)"},
		"panic":                            {"panic: the shelf is empty", "main.explode", "main.go:"},
		"exit":                             {"exited with status 3"},
		"error":                            {"no \uFFFD[31mthanks"},
		"huge":                             {"over the limit of 1.0 MiB (limits.output)"},
		"copies":                           {"limits.output"},
		"utf8":                             {`column "do" is not valid UTF-8`},
		"json":                             {`column "doc" is not a valid json`},
		"nan":                              {`column "ratio" is not a valid double`},
		"null":                             {"not nullable"},
		"route >":                          {"subject that is not valid"},
		"copy a..b":                        {"subject that is not valid"},
		"emit a 1\r\nPUB _sluice.x":        {"subject that is not valid"},
		"flood":                            {"logged more than the limit"},
		"print":                            {"logged more than the limit"},
		"counters":                         {"limit of 64 counters"},
		"lookups":                          {"more than 16 lookups"},
		"file " + file:                     {"Bad file number"},
		"dial " + listener.Addr().String(): {"Connection refused"},
		"look":                             {"0 variables, the year 2022"},
	} {
		name, _, _ := strings.Cut(action, " ")
		t.Run(name, func(t *testing.T) {
			limits := tight
			if action == "loop" {
				limits.Time = 400 * time.Millisecond
			}
			out, err := command(t.Context(), load(t, env, faulty("dead_letter", limits)), "a", action, "b")
			if err != nil || len(out.Failed) != 1 {
				t.Fatalf("got %v and %q", err, show(out))
			}
			f := out.Failed[0]
			if f.Plugin != "faulty" || f.Index != 1 || !f.DeadLetter || !slices.Equal(show(out)[:2], []string{"#0 a|NULL|NULL", "#2 b|NULL|NULL"}) {
				t.Errorf("got %q", show(out))
			}
			for _, part := range reason {
				if !slices.ContainsFunc(strings.Split(part, "|"), func(s string) bool { return strings.Contains(f.Reason, s) }) {
					t.Errorf("the reason lacks %q:\n%s", part, f.Reason)
				}
			}
		})
	}
}

func TestHaltNamesTheCauseAndTheChainLivesOn(t *testing.T) {
	chain := load(t, Env{}, faulty("halt", tight))
	for action, reason := range map[string]string{"panic": "the shelf is empty", "error": "thanks"} {
		out, err := command(t.Context(), chain, "a", action)
		wantError(t, err, "plugin faulty on shop.orders: ", reason)
		if got := show(out); len(got) > 0 {
			t.Errorf("a halted batch left %q", got)
		}
	}
	if got := show(must(command(t.Context(), chain, "a"))); len(got) != 1 {
		t.Errorf("after a trap: %q", got)
	}
	if s := chain.Stats()[0]; s.Plugin != "faulty" || s.RowsIn != 5 || s.RowsOut != 1 || s.Errors != 2 || s.Time <= 0 {
		t.Errorf("stats %+v", s)
	}
}

func TestLimitsLeftOutAreTheDocumentedOnes(t *testing.T) {
	got := load(t, Env{}, Spec{Plugin: conf.Plugin{Use: "made"}, Wasm: assembly{}.spec("").Wasm}).stages[0].limits
	if want := (conf.Limits{Memory: 128 << 20, Time: 5 * time.Second, Output: 64 << 20}); got != want {
		t.Errorf("got %+v", got)
	}
}

func TestFaultsOfTheWholeBatchHalt(t *testing.T) {
	_, err := command(t.Context(), load(t, Env{}, faulty("skip", tight)), "large", "large", "large")
	wantError(t, err, "limits.output")

	chain, table := load(t, Env{}, faulty("skip", tight)), parseTable("shop.fickle do text")
	err = must(chain.Bind(t.Context(), table)).Process(t.Context(), txn, batch(table, abi.Insert, "a"), new(Result))
	wantError(t, err, "bind must be deterministic")
}

func TestALoopStallsNothingElseAndEndsWithItsContext(t *testing.T) {
	looping := make(chan struct{})
	chain := load(t, Env{Count: func(string, string, uint64) { close(looping) }}, faulty("skip", conf.Limits{Time: time.Hour}))
	other := load(t, Env{}, faulty("halt", tight))
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	done := make(chan error)
	go func() {
		_, err := command(ctx, chain, "loop")
		done <- err
	}()
	<-looping
	runtime.GC() // stops the world, which needs the loop to yield
	if got := show(must(command(ctx, other, "a"))); len(got) != 1 {
		t.Errorf("the other chain gave %q", got)
	}
	cancel()
	if err := <-done; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAnUnreachableDatabaseIsNotTheRowsFault(t *testing.T) {
	down := errors.New("connection refused")
	env := Env{Lookup: func(context.Context, string, [][]Value) (LookupResult, error) { return LookupResult{}, down }}
	out, err := command(t.Context(), load(t, env, faulty("dead_letter", tight)), "error", "lookup")
	if _, blamed := errors.AsType[*Error](err); !errors.Is(err, down) || blamed || len(show(out)) > 0 {
		t.Errorf("got %v and %q", err, show(out))
	}
}

func TestLogsAreThinned(t *testing.T) {
	var log bytes.Buffer
	must(command(t.Context(), load(t, Env{Log: slog.New(slog.NewTextHandler(&log, nil))}, faulty("halt", tight)), "log"))
	if n := strings.Count(log.String(), "msg=hello plugin=faulty"); n < logLinesPerSecond || n == 1000 {
		t.Errorf("%d of 1000 lines reached the log", n)
	}
}

func TestOrderWithinASubject(t *testing.T) {
	out := must(command(t.Context(), load(t, Env{}, faulty("halt", tight)), "route x", "a", "emit x", "copy x", "route shop.orders", "emit"))
	want := []string{
		"#1 a|NULL|NULL", "#2 emit x|NULL|NULL", "#3 copy x|NULL|NULL", "#4 route shop.orders|NULL|NULL", "#5 emit|NULL|NULL", "#5 raw hello",
		"x #0 route x|NULL|NULL", "x #2 raw hello", "x #3 copy x|NULL|NULL",
	}
	if diff := cmp.Diff(want, show(out)); diff != "" {
		t.Error(diff)
	}
}

func TestAFailedChangeTakesItsCopiesWithIt(t *testing.T) {
	chain := load(t, Env{}, append(stockSpecs("route {copy: [x, y]}"), faulty("skip", tight))...)
	out := must(command(t.Context(), chain, "exit", "a"))
	want := []string{"#1 a|NULL|NULL", "x #1 a|NULL|NULL", "y #1 a|NULL|NULL", "#0 failed in faulty: it exited with status 3"}
	if diff := cmp.Diff(want, show(out)); diff != "" || out.Failed[0].DeadLetter {
		t.Error(diff, out.Failed)
	}
}
