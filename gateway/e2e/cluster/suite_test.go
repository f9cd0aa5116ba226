package cluster

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// burst is the size of the transaction that each fault is aimed at. It takes many messages.
const burst = 150

// slow is how long a fault must last for the logs to be worth reading.
const slow = 5 * time.Second

func number(t *testing.T, variable string, fallback int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(variable), strconv.Itoa(fallback)))
	if err != nil || n < 0 {
		t.Fatalf("%s must be a whole number", variable)
	}
	return n
}

// deal returns faults in a seeded order: first one of each kind, and then by weight.
func (r *rig) deal(kinds []fault, count int) (hand []fault) {
	for deck := slices.Clone(kinds); len(hand) < count; {
		r.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		hand, deck = append(hand, deck...), nil
		for _, f := range kinds {
			deck = append(deck, slices.Repeat([]fault{f}, f.weight)...)
		}
	}
	return hand[:count]
}

// suffer runs one fault, and returns how long it was from its start until a new row was in the stream.
func (r *rig) suffer(f fault) time.Duration {
	leader := r.leader()
	if r.random.IntN(3) == 0 { // the gateways take it up while the fault lasts
		r.swapped = !r.swapped
		r.configure()
	}
	r.load.write(burst)
	time.Sleep(time.Duration(r.random.IntN(5000)) * time.Microsecond) // varies where in the transaction it strikes
	var logged []int
	for _, g := range r.gateways {
		logged = append(logged, len(g.Log()))
	}
	began := time.Now()
	repair := f.strike(r, leader)
	r.awaitFlow()
	outage := time.Since(began)
	if repair != nil {
		repair()
	}
	r.leader()
	for i, g := range r.gateways {
		if took := time.Since(began); took > slow {
			r.t.Logf("the outage was %s, and all was well after %s; gateway %d logged:\n%s", outage, took, i, g.Log()[logged[i]:])
		}
	}
	return outage
}

// SLUICE_FAULTS sets the number of faults, and SLUICE_FAULT_SEED their order and the workload.
func TestEachChangeOnceAndInOrderThroughFaults(t *testing.T) {
	kinds := everyday
	if testAll() || os.Getenv("SLUICE_FAULTS") != "" {
		kinds = faults
	}
	r := newRig(t, uint64(number(t, "SLUICE_FAULT_SEED", 1)), "")
	outages := map[string][]time.Duration{}
	hand := r.deal(kinds, number(t, "SLUICE_FAULTS", len(kinds)))
	for i, f := range hand {
		t.Logf("%s fault %d: %s", time.Now().UTC().Format("15:04:05.000"), i+1, f.name)
		outages[f.name] = append(outages[f.name], r.suffer(f).Round(time.Millisecond))
	}
	changes, err := r.verdict()
	check(t, err)
	t.Logf("%d faults, %d changes", len(hand), changes)
	for _, name := range slices.Sorted(maps.Keys(outages)) {
		times := slices.Sorted(slices.Values(outages[name]))
		t.Logf("%-36s%3d times, median %-8v longest %v", name, len(times), times[len(times)/2], times[len(times)-1])
	}
}

// The suite must be able to fail. Without the fence, what a deposed leader sent arrives late and is stored.
func TestWithoutTheFenceChangesRepeat(t *testing.T) {
	needTestAll(t)
	r := newRig(t, 1, buildWithoutFence(t))
	for range 6 { // one stall in several holds back nothing but a checkpoint
		r.suffer(stallNATS)
	}
	if _, err := r.verdict(); err == nil {
		t.Fatal("the stream is right even without the fence")
	} else {
		t.Log(err)
	}
}

// buildWithoutFence builds sluice from sources in which messages do not say what they expect to follow.
func buildWithoutFence(t *testing.T) (program string) {
	const fence = "msg.Header[jetstream.ExpectedLastSeqHeader] = b.expected[:]"
	path, err := filepath.Abs("../../internal/stream/batch.go")
	check(t, err)
	text, err := os.ReadFile(path)
	check(t, err)
	before, after, found := strings.Cut(string(text), fence)
	if !found {
		t.Fatalf("%s no longer has the line %s", path, fence)
	}
	dir := t.TempDir()
	program, changed, overlay := filepath.Join(dir, "sluice"), filepath.Join(dir, "batch.go"), filepath.Join(dir, "overlay.json")
	replacements, err := json.Marshal(map[string]map[string]string{"Replace": {path: changed}})
	check(t, err)
	check(t, os.WriteFile(changed, []byte(before+after), 0o600))
	check(t, os.WriteFile(overlay, replacements, 0o600))
	if output, err := exec.Command("go", "build", "-overlay", overlay, "-o", program, "../../cmd/sluice").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return program
}
