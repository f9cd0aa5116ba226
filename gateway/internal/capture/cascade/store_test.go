package cascade

import (
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The model is a map. Bursts are large enough to be ingested, and a reopening stands for a crash between two commits.
func TestStoreKeepsWhatWasCommittedAndNothingElse(t *testing.T) {
	random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
	open := func() *store {
		s, err := openStore(dir, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	s, model, committed := open(), map[string]string{}, map[string]string{}
	defer func() { _ = s.close() }()
	key := func() []byte {
		return fmt.Appendf([]byte{entryKey, 0, 0, 0, 1, byte(random.IntN(3))}, "%0*d", 1+10*random.IntN(2), random.IntN(5000))
	}
	ingests := 0
	for step := range 150 {
		switch random.IntN(8) {
		case 0, 1, 2:
			for i := range []int{3, 12_000}[random.IntN(2)] {
				if k := key(); random.IntN(3) == 0 {
					s.remove(k)
					delete(model, string(k))
				} else {
					model[string(k)] = fmt.Sprint(step, " ", i)
					s.set(k, []byte(model[string(k)]))
				}
			}
		case 3, 4:
			if err := s.commit(); err != nil {
				t.Fatal(err)
			}
			if committed = maps.Clone(model); s.deferred.size >= minIngestBytes {
				ingests++
			}
		case 5:
			if err := s.close(); err != nil {
				t.Fatal(err)
			}
			s, model = open(), maps.Clone(committed)
		case 6:
			prefix := key()[:sectionSize+1]
			s.removeRange(prefix, prefixEnd(prefix))
			maps.DeleteFunc(model, func(k, _ string) bool { return strings.HasPrefix(k, string(prefix)) })
		default:
			found := map[string]string{}
			for suffix, value := range s.each([]byte{entryKey}, nil) {
				found[string(entryKey)+string(suffix)] = string(value)
			}
			if s.err != nil || !maps.Equal(model, found) {
				t.Fatalf("step %d: %v (-want +got):\n%s", step, s.err, cmp.Diff(model, found))
			}
		}
	}
	if ingests == 0 {
		t.Error("no commit was large enough to be ingested")
	}
}
