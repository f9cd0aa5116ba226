package canalformat

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
)

// shownOp gives the json format's name for an event, which is a statement unless it has rows.
func shownOp(eventType string, rows int) string {
	if rows == 0 {
		return "ddl"
	}
	return strings.ToLower(eventType)
}

// Read implements format.Reader.
func (flatFormat) Read(data []byte, _ string) ([]format.Shown, bool) {
	var m struct {
		Database, Table, Type, SQL string
		ES                         *int64
		PKNames                    []string
		Data                       []json.RawMessage
		Old                        []map[string]json.RawMessage
	}
	if json.Unmarshal(data, &m) != nil || m.ES == nil || m.Type == "" {
		return nil, false
	}
	if m.Database == "" && len(m.Data) == 0 { // it only quotes the statement behind the next rows
		return nil, true
	}
	shown := format.Shown{Op: shownOp(m.Type, len(m.Data)), Schema: m.Database, Table: m.Table, Key: m.PKNames, TS: time.UnixMilli(*m.ES).UTC(), SQL: m.SQL}
	for i, image := range m.Data {
		row := format.ShownRow{After: image}
		if m.Type == wire.Delete.String() {
			row = format.ShownRow{Before: image}
		} else if i < len(m.Old) {
			row.Before = withValues(image, m.Old[i])
		}
		shown.Rows = append(shown.Rows, row)
	}
	return []format.Shown{shown}, true
}

// withValues returns an image with some of its values replaced.
func withValues(image json.RawMessage, values map[string]json.RawMessage) json.RawMessage {
	buf := []byte{'{'}
	format.Members(image, func(name string, value json.RawMessage) {
		if other, found := values[name]; found {
			value = other
		}
		buf = append(append(append(appendString(buf, name), ':'), value...), ',')
	})
	return endList(buf, '}')
}

// Read implements format.Reader.
func (protoFormat) Read(data []byte, _ string) (all []format.Shown, ok bool) {
	ok = true
	err := wire.EachEntry(data, func(entry wire.Entry) {
		if entry.Type != wire.RowData || len(entry.Schema) == 0 {
			return
		}
		change, err := entry.RowChange()
		if err != nil || entry.Event > wire.DropIndex {
			ok = false
			return
		}
		shown := format.Shown{
			Op: shownOp(entry.Event.String(), len(change.Rows)), Schema: string(entry.Schema), Table: string(entry.Table),
			TS: time.UnixMilli(entry.ExecuteTime).UTC(), SQL: change.SQL,
		}
		for _, row := range change.Rows {
			shown.Rows = append(shown.Rows, format.ShownRow{Before: imageOf(row.Before), After: imageOf(row.After)})
		}
		if len(change.Rows) > 0 {
			shown.Key = keyOf(change.Rows[0])
		}
		all = append(all, shown)
	})
	return all, ok && err == nil
}

func keyOf(row wire.Row) (key []string) {
	image := row.Before
	if image == nil {
		image = row.After
	}
	for _, c := range image {
		if c.Key {
			key = append(key, c.Name)
		}
	}
	return key
}

func imageOf(columns []wire.Column) json.RawMessage {
	if columns == nil {
		return nil
	}
	buf := []byte{'{'}
	for _, c := range columns {
		if buf = append(appendString(buf, validText(c.Name)), ':'); c.Null {
			buf = append(buf, "null,"...)
		} else {
			buf = append(appendString(buf, validText(c.Value)), ',')
		}
	}
	return endList(buf, '}')
}
