package mirror

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// storeLetter makes a refused row a dead letter. It holds the row as the target was to have it.
func (s *session) storeLetter(ctx context.Context, e *entry, reason string) (err error) {
	l, from := e.table.layout, e.table.Origin
	if e.origin != nil {
		from = *e.origin
	}
	letter := &deadletter.Letter{
		Format: deadletter.Format, Sink: s.name, Reason: reason, Output: s.settings.Output, Source: from.Source, Origin: from.Table,
		Time: time.Now(), Table: &schema.Table{Name: l.Name, Key: l.Key}, Op: abi.Insert,
	}
	for i, c := range l.Columns {
		letter.Table.Columns = append(letter.Table.Columns, schema.Column{Name: l.names[i], Type: c.Type, Base: c.Base, Unsigned: c.Kind == abi.Uint, Nullable: true})
	}
	row := e.row
	if e.deletes {
		letter.Op = abi.Delete
	}
	if row == nil {
		row = sink.NewRow(len(l.Columns))
	} else if len(l.Key) > 0 && l.hasKey(row) {
		letter.Key = sink.JoinKey(&l.Table, row)
	}
	if letter.Change, err = flatten(decode.Shape(letter.Table).Columns, row, func(i int) int { return i }); err != nil {
		return err
	}
	s.unsyncedLetters = true
	return s.DeadLetter(ctx, letter)
}

// Replay has sinks read the rows of their dead letters again, as the sources have them now. It returns why some letters stay.
func (set *Set) Replay(ctx context.Context, letters []*deadletter.Letter) map[uint64]string {
	staying, bySink := map[uint64]string{}, map[string][]*deadletter.Letter{}
	for _, letter := range letters {
		bySink[letter.Sink] = append(bySink[letter.Sink], letter)
	}
	for name, letters := range bySink {
		err := set.edit(ctx, name, func(s *session) error {
			for _, letter := range letters {
				switch t := s.byName[letter.Table.Name]; {
				case t == nil:
					staying[letter.ID] = fmt.Sprintf("the sink %s no longer keeps %s", name, letter.Table.Name)
				case letter.Key == "":
					s.recopy(t, "a dead letter was replayed")
				default:
					s.markStale(t, letter.Key, origin{letter.Source, letter.Origin})
				}
			}
			return nil
		})
		for i := 0; err != nil && i < len(letters); i++ {
			staying[letters[i].ID] = err.Error()
		}
	}
	return staying
}
