package source

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/change/spill"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

func TestUndoDropsRowsAndKeepsStatementsInMemoryAndOnDisk(t *testing.T) {
	type held struct {
		id, size          int
		statement, undone bool
	}
	type savepoint struct {
		size  int64
		count int
	}
	random := rand.New(rand.NewPCG(3, 4))
	s := newSpool(t.TempDir())
	for range 20 {
		var want, got []held
		savepoints := []savepoint{{}}
		for id := range 60 {
			var err error
			switch n := random.IntN(10); n {
			case 0:
				savepoints = append(savepoints, savepoint{s.Size(), len(want)})
			case 1:
				savepoints = savepoints[:1+random.IntN(len(savepoints))]
				to := savepoints[len(savepoints)-1]
				want = append(want[:to.count], slices.DeleteFunc(want[to.count:], func(h held) bool { return !h.statement })...)
				for i := to.count; i < len(want); i++ {
					want[i].undone = true
				}
				err = s.undo(to.size)
			default:
				h := held{id: id, size: random.IntN(spill.Memory / 3), statement: n == 2}
				e := binlog.Event{Type: replication.WRITE_ROWS_EVENTv2, Body: bytes.Repeat([]byte{byte(id)}, h.size)}
				if h.statement {
					e.Type = replication.QUERY_EVENT
				}
				want, err = append(want, h), s.add(&e, change.Event{Offset: uint64(id)})
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		err := s.drain(func(e *binlog.Event, at change.Event) error {
			if err := e.Load(); err != nil {
				return err
			}
			got = append(got, held{int(at.Offset), bytes.Count(e.Body, []byte{byte(at.Offset)}), e.IsStatement(), e.Undone})
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v\nwant %v", got, err, want)
		}
	}
}
