package mirror

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// projection turns rows of one published shape into those of a layout.
type projection struct {
	columns []projected
	// blank has NULL in the columns that the shape lacks, and the others Absent.
	blank sink.Row
	// room is cut into rows, which spares an allocation for each.
	room []sink.Value
}

type projected struct {
	// label is the column's key in a json message, with its colon.
	label string
	kind  abi.Kind
	// to is the column in the layout, or -1.
	to int
}

func (l *layout) project(shape *abi.Table) *projection {
	p := &projection{blank: slices.Repeat(sink.Row{sink.Null}, len(l.Columns))}
	for _, c := range shape.Columns {
		to := indexFold(l.names, c.Name)
		if to >= 0 {
			p.blank[to] = sink.Absent
		}
		p.columns = append(p.columns, projected{string(sink.Value{Text: c.Name}.AppendJSON(nil, abi.Text)) + ":", c.Kind, to})
	}
	return p
}

// reserve makes room for about so many rows. The rows that were handed out before keep theirs.
func (p *projection) reserve(rows int) { p.room = make([]sink.Value, rows*len(p.blank)) }

func (p *projection) newRow() sink.Row {
	if len(p.room) == 0 {
		p.reserve(1)
	}
	row := p.room[:len(p.blank):len(p.blank)]
	p.room = p.room[copy(row, p.blank):]
	return row
}

var errMalformed = errors.New("its rows do not have the columns of their version")

// eachChange reads the items of a json message's rows, which Sluice wrote without spaces and in the order of the columns.
func (p *projection) eachChange(text string, visit func(before, after sink.Row) error) (err error) {
	defer p.reserve(0) // or the room would keep the last rows' message in memory
	p.reserve(strings.Count(text, `":{`))
	for more := true; more && err == nil; text, more = strings.CutPrefix(text, "},") {
		var before, after sink.Row
		text = strings.TrimPrefix(text, "{")
		if rest, found := strings.CutPrefix(text, `"before":`); found {
			before, text, err = p.cutImage(rest)
		}
		if rest, found := strings.CutPrefix(strings.TrimPrefix(text, ","), `"after":`); found && err == nil {
			after, text, err = p.cutImage(rest)
		}
		if err == nil && before == nil && after == nil {
			err = errMalformed
		} else if err == nil {
			err = visit(before, after)
		}
	}
	return err
}

func (p *projection) cutImage(text string) (row sink.Row, rest string, err error) {
	row, text = p.newRow(), strings.TrimPrefix(text, "{")
	for i := range p.columns {
		c := &p.columns[i]
		value, found := strings.CutPrefix(text, c.label)
		if !found {
			continue
		}
		end := valueEnd(value)
		if c.to >= 0 {
			if row[c.to], err = sink.ParseJSON(value[:end], c.kind); err != nil {
				return nil, "", errMalformed
			}
		}
		text = strings.TrimPrefix(value[end:], ",")
	}
	rest, closed := strings.CutPrefix(text, "}")
	if !closed {
		return nil, "", errMalformed
	}
	return row, rest, nil
}

// valueEnd returns the length of the string, vector, number or null that text begins with, or 0 if that has no end.
func valueEnd(text string) int {
	if strings.HasPrefix(text, "[") {
		return strings.IndexByte(text, ']') + 1
	}
	if !strings.HasPrefix(text, `"`) {
		for i := range len(text) {
			if text[i] == ',' || text[i] == '}' {
				return i
			}
		}
		return 0
	}
	for end := 1; ; {
		n := strings.IndexByte(text[end:], '"')
		if n < 0 {
			return 0
		}
		end += n + 1
		backslashes := 0
		for text[end-2-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return end
		}
	}
}

// appendRows appends the rows of a batch that was read from the source, spelled as a json message would spell them.
func (p *projection) appendRows(rows []sink.Row, batch *change.Batch) []sink.Row {
	var texts strings.Builder
	var number []byte
	texts.Grow(len(batch.Data))
	p.reserve(len(batch.Index))
	for data := batch.Data; len(data) > 0; {
		var after codec.Row
		if _, after, data = codec.CutChange(data, batch.Op, len(p.columns)); after == nil {
			continue
		}
		row := p.newRow()
		for i, c := range p.columns {
			if c.to < 0 {
				continue
			}
			value, state := after.Value(i, len(p.columns))
			switch {
			case state != abi.Present:
				row[c.to] = sink.Null // a plugin may leave a column out, and a target has nothing else for that
				continue
			case c.kind == abi.Vector:
				number = format.AppendVector(number[:0], value)
				value = number
			case c.kind <= abi.Double:
				if number = format.AppendText(number[:0], c.kind, value); number[0] == '"' {
					number = number[1 : len(number)-1]
				}
				value = number
			}
			start := texts.Len()
			texts.Write(value)
			row[c.to] = sink.Value{Text: texts.String()[start:]}
		}
		rows = append(rows, row)
	}
	return rows
}

// patch returns a row with the columns that an image has. It changes neither.
func patch(row, image sink.Row) sink.Row {
	if row == nil || image.Whole() {
		return image
	}
	row = slices.Clone(row)
	for i, v := range image {
		if v.State != abi.Absent {
			row[i] = v
		}
	}
	return row
}

// flatten returns a row in the form that the source's readers and dead letters use. From gives each column's place in it, or -1.
func flatten(columns []abi.Column, row sink.Row, from func(i int) int) (flat codec.Row, err error) {
	flat, _ = codec.StartRow(nil, len(columns))
	for i, c := range columns {
		v := sink.Absent
		if at := from(i); at >= 0 {
			v = row[at]
		}
		if v.State == abi.Present {
			if flat, err = format.AppendFlat(flat, c.Kind, v.Text); err != nil {
				return nil, err
			}
		}
		codec.EndValue(flat, 0, i, v.State)
	}
	return flat, nil
}

// weigh returns about what count rows of the source take in memory, given what the plugins made of them.
func (l *layout) weigh(data []byte, count int, made []sink.Row) int {
	bytes := len(data)
	if len(made) > count { // a plugin splits them
		count, bytes = len(made), 0
		for _, row := range made {
			for _, v := range row {
				bytes += len(v.Text)
			}
		}
	}
	return max(bytes, len(data)) + count*len(l.Columns)*valueBytes
}
