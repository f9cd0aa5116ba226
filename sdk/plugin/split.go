package plugin

import (
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Split publishes, in place of each row, the rows that split yields for it. It is called for each image of a change, after OnChange.
// Of an update, Sluice publishes the difference between the rows of the two images, so those must depend on the image alone.
//
// The table needs a key that no two rows share, also if they come from different rows of the source.
func (t *Table) Split(split func(*Row) error) {
	t.flags |= codec.PlanProcess | codec.PlanSplits
	t.split = split
}

// Field is a column with a value for it.
type Field struct {
	column *Column
	value  Value
}

// Is gives the column a value in one row, for Yield.
func (c *Column) Is(v Value) Field { return Field{c, v} }

// Yield lists one of the rows that this image splits into: the image with all that is set in it, and then these fields.
func (r *Row) Yield(fields ...Field) {
	if !r.exists {
		return
	}
	kept := 0
	for _, f := range fields {
		if f.column.out < 0 {
			continue
		}
		if kept++; f.value.State == abi.Present && !fits(f.value.Kind, f.column.published.Kind) {
			r.setOther(f.column, f.value)
			return
		}
	}
	w := r.change.edit(codec.EditRow)
	w.U8(r.image)
	w.U32(kept)
	for _, f := range fields {
		if f.column.out >= 0 {
			w.U32(f.column.out)
			w.Value(f.value.Data, f.value.State)
		}
	}
}

// splitting returns what handles a change of a table that is split.
func splitting(onChange func(*Change) error, split func(*Row) error) func(*Change) error {
	return func(c *Change) (err error) {
		if onChange != nil {
			err = onChange(c)
		}
		for _, row := range [...]*Row{&c.Before, &c.After} {
			if err == nil && row.exists {
				err = split(row)
			}
		}
		return err
	}
}
