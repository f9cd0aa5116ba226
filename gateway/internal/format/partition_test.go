package format

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

func TestTheOrderOfRuns(t *testing.T) {
	// A row's one value is its partition. 4097 and 1 share a slot.
	byValue := func(c *Change, _ *change.Batch, _ *[]byte) (int, error) {
		value, _ := c.Value(0, 1)
		return int(binary.LittleEndian.Uint64(value)), nil
	}
	batch := &change.Batch{Op: abi.Update}
	for i, update := range [][2]uint64{{4097, 4097}, {1, 1}, {4097, 4097}, {2, 1}, {4097, 4097}, {1, 1}} {
		for _, value := range update {
			data, start := codec.StartRow(batch.Data, 1)
			batch.Data = binary.LittleEndian.AppendUint64(data, value)
			codec.EndValue(batch.Data, start, 0, abi.Present)
		}
		batch.Index = append(batch.Index, uint64(i))
	}
	var out Buffer
	for want, p := range map[string]Partitioner{
		"7 update 012345":               {Fixed: 7},
		"4097 update 024, 1 update 135": {Hash: byValue},
		"1 update 135, 4097 update 024": {Hash: byValue, Ascending: true},
		"4097 update 024, 1 update 1, 2 delete 3, 1 insert 3, 1 update 5":               {Hash: byValue, FollowMoves: true},
		"4097 update 02, 1 update 1, 2 delete 3, 1 insert 3, 4097 update 4, 1 update 5": {Hash: byValue, FollowMoves: true, Key: []int{0}},
		"1 update 1, 4097 update 02, 2 delete 3, 1 insert 3, 1 update 5, 4097 update 4": {Hash: byValue, FollowMoves: true, Ascending: true},
	} {
		var runs []string
		p.Columns = 1
		err := p.Runs(&out, batch, func(r Run) {
			text := fmt.Sprint(r.Partition, " ", r.Op, " ")
			for _, c := range r.Changes {
				text += fmt.Sprint(c.Index)
			}
			runs = append(runs, text)
		})
		if got := strings.Join(runs, ", "); got != want || err != nil {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}
