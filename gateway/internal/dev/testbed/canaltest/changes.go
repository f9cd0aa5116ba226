package canaltest

import (
	"encoding/binary"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Table returns a table whose primary key is its first column.
func Table(schemaName, name string, columns ...abi.Column) *change.Table {
	table := &change.Table{Table: abi.Table{Schema: schemaName, Name: name, Columns: columns, Key: []int{0}},
		Origin: &schema.Table{Name: schema.Name{Schema: schemaName, Table: name}, Key: []int{0}, PrimaryKey: true}}
	for i, column := range columns {
		table.From = append(table.From, i)
		table.Origin.Columns = append(table.Origin.Columns, schema.Column{Name: column.Name, Type: column.Type})
	}
	return table
}

// Rows returns a batch of images, two to an update. A value is a string, an int, nil or abi.Absent.
func Rows(table *change.Table, op abi.Op, images ...[]any) *change.Routed {
	batch := &change.Routed{Batch: change.Batch{Table: table, Op: op}}
	for n, image := range images {
		var start int
		batch.Data, start = codec.StartRow(batch.Data, len(image))
		for i, value := range image {
			state := abi.Present
			switch v := value.(type) {
			case string:
				batch.Data = append(batch.Data, v...)
			case int:
				batch.Data = binary.LittleEndian.AppendUint64(batch.Data, uint64(v))
			case abi.State:
				state = v
			default:
				state = abi.Null
			}
			codec.EndValue(batch.Data, start, i, state)
		}
		if op != abi.Update || n%2 == 0 {
			batch.Index = append(batch.Index, uint64(len(batch.Index)))
		}
	}
	return batch
}
