package server

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	"github.com/sluice-cdc/sluice/gateway/internal/inspect/tail"
)

// A tail reads whatever stands on an output's subject, so damaged messages must give whole documents or none.
func TestTailReadsDamagedMessagesOfEveryFormat(t *testing.T) {
	nested := func(field wire.Field, parts ...[]byte) []byte {
		return wire.String(nil, field, slices.Concat(parts...))
	}
	entry := nested(wire.MessagesEntry,
		nested(wire.EntryHeader, wire.Int(nil, wire.HeaderExecuteTime, 1798890000000), wire.String(nil, wire.HeaderSchema, "shop"), wire.Int(nil, wire.HeaderEventType, int64(wire.Insert))),
		wire.Int(nil, wire.EntryKind, int64(wire.RowData)),
		nested(wire.EntryStoreValue, nested(wire.ChangeRow, nested(wire.RowAfter, wire.String(nil, wire.ColumnName, "id"), wire.String(nil, wire.ColumnValue, "7")))))
	selector := tail.Selector{Readers: tail.NewReaders(Formats.New, Formats.Names())}
	count := func(payload []byte) (shown int) {
		for entry := range selector.Select(tail.Message{Prefix: "cdc.shop", Subject: "cdc.shop.shop.t", Payload: payload}) {
			if shown++; !json.Valid(entry.Change) {
				t.Errorf("%q gives %q", payload, entry.Change)
			}
		}
		return shown
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, whole := range [][]byte{
		[]byte(`{"database":"shop","table":"t","type":"UPDATE","es":1798890000000,"data":[{"id":"7"}],"old":[{"id":"6"}]}`),
		[]byte(`{"op":"u","before":{"id":6},"after":{"id":7},"source":{"version":"3","db":"shop","table":"t","ts_us":1798890000000000}}`),
		append(wire.AppendMessagesHead(nil, 1, len(entry)), entry...),
	} {
		if count(whole) != 1 {
			t.Fatalf("%q is not shown", whole)
		}
		for range 2000 {
			damaged := slices.Clone(whole)
			damaged[random.IntN(len(damaged))] = byte(random.Uint32())
			count(damaged)
			count(whole[:random.IntN(len(whole))])
		}
	}
	if count([]byte(`{"database":"shop","table":"t","type":"INSERT","es":1798890000000000,"data":[{"id":"7"}]}`)) != 0 {
		t.Error("a time after the year 9999 is shown")
	}
}
