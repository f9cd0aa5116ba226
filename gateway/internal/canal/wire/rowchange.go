package wire

import "cmp"

// RowChange is what an entry of the type RowData says.
type RowChange struct {
	SQL  string
	Rows []Row
}

// Row is one change. An image that it lacks is nil.
type Row struct{ Before, After []Column }

// Column is one value of an image.
type Column struct {
	Name, Value string
	Key, Null   bool
}

// RowChange reads the entry's store value.
func (e Entry) RowChange() (change RowChange, err error) {
	// each keeps the first error at any depth.
	each := func(message []byte, visit func(value)) {
		failed := fields(message, visit)
		err = cmp.Or(err, failed)
	}
	var stored []byte
	each(e.Framed, func(entry value) {
		each(entry.bytes, func(v value) {
			if v.field == EntryStoreValue {
				stored = v.bytes
			}
		})
	})
	each(stored, func(v value) {
		switch v.field {
		case ChangeSQL:
			change.SQL = string(v.bytes)
		case ChangeRow:
			var row Row
			each(v.bytes, func(v value) {
				var c Column
				switch each(v.bytes, c.set); v.field {
				case RowBefore:
					row.Before = append(row.Before, c)
				case RowAfter:
					row.After = append(row.After, c)
				}
			})
			change.Rows = append(change.Rows, row)
		}
	})
	return change, err
}

func (c *Column) set(v value) {
	switch v.field {
	case ColumnName:
		c.Name = string(v.bytes)
	case ColumnValue:
		c.Value = string(v.bytes)
	case ColumnIsKey:
		c.Key = v.number != 0
	case ColumnIsNull:
		c.Null = v.number != 0
	}
}
