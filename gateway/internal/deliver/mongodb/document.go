package mongodb

import (
	"encoding/hex"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/x/bsonx/bsoncore"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// foreignID begins the ID of a document whose _id no row of the table can have. Its BSON type and bytes follow in hexadecimal.
// JoinKey never makes such a text.
const foreignID = "%_"

// shape says how a table's rows become documents.
type shape struct {
	*sink.Table
	// fields has the name of each column. It is _id only for a column that is stored nowhere else.
	fields []string
	// key has the key's columns as _id holds them.
	key []sink.Column
}

func newShape(table *sink.Table) *shape {
	s := &shape{Table: table, fields: make([]string, len(table.Columns)), key: table.KeyColumns()}
	for n, c := range s.key {
		// An _id cannot be an array, and documents that differ as text could be equal in it.
		if c.Kind == abi.JSON || c.Kind == abi.Vector {
			s.key[n].Kind = abi.Text
		}
	}
	for i, c := range table.Columns {
		if s.fields[i] = fieldName(c.Name); c.Name == "_id" && !slices.Equal(table.Key, []int{i}) {
			s.fields[i] = "%5Fid"
		}
	}
	return s
}

// ID gives 0 and -0 one text, since they are one key in both MySQL and MongoDB.
func (t *target) ID(table *sink.Table, row sink.Row) string { return rowID(table, row) }

func rowID(table *sink.Table, row sink.Row) string {
	for _, i := range table.Key {
		if row[i].Text == "-0" && table.Columns[i].Kind <= abi.Double {
			row = slices.Clone(row)
			row[i].Text = "0"
		}
	}
	return sink.JoinKey(table, row)
}

// appendFilter appends the document {_id: ...} of a row.
func (s *shape) appendFilter(dst []byte, row sink.Row) []byte {
	start, dst := bsoncore.AppendDocumentStart(dst)
	if len(s.Key) == 1 {
		return end(appendValue(dst, "_id", &s.key[0], row[s.Key[0]]), start)
	}
	inner, dst := bsoncore.AppendDocumentElementStart(dst, "_id")
	for n, i := range s.Key {
		dst = appendValue(dst, s.fields[i], &s.key[n], row[i])
	}
	return end(end(dst, inner), start)
}

// appendDocuments appends a row's filter, of which it returns the size, and then its document.
func (s *shape) appendDocuments(dst []byte, row sink.Row) (both []byte, size int) {
	first := len(dst)
	dst = s.appendFilter(dst, row)
	size = len(dst) - first
	// The document begins as the filter does. With an _id of its own, it also replaces an equal one of another type.
	start, dst := bsoncore.AppendDocumentStart(dst)
	dst = append(dst, dst[first+4:first+size-1]...)
	for i, field := range s.fields {
		if field != "_id" {
			dst = appendValue(dst, field, &s.Columns[i], row[i])
		}
	}
	return end(dst, start), size
}

// end closes the document or array that began at start.
func end(dst []byte, start int32) []byte {
	return bsoncore.UpdateLength(append(dst, 0), start, int32(len(dst))+1-start)
}

// filter returns the document {_id: ...} of an ID, or nil if no document can have it.
func (s *shape) filter(id string) bson.Raw {
	if digits, found := strings.CutPrefix(id, foreignID); found {
		data, err := hex.DecodeString(digits)
		if err != nil || len(data) == 0 {
			return nil
		}
		return bsoncore.BuildDocument(nil, bsoncore.AppendHeader(nil, bsoncore.Type(data[0]), "_id"), data[1:])
	}
	values, row := sink.SplitKey(id), make(sink.Row, len(s.Columns))
	if len(values) != len(s.Key) {
		return nil
	}
	for n, i := range s.Key {
		row[i] = values[n]
	}
	return s.appendFilter(nil, row)
}

// id returns the ID of a stored _id. If MongoDB holds that equal to a row's _id, it is the row's ID:
// with any other, deleting the document of a former key could delete the row.
func (s *shape) id(stored bson.RawValue) string {
	parts, row := s.keyParts(stored), make(sink.Row, len(s.Columns))
	for n, part := range parts {
		row[s.Key[n]] = readKey(&s.key[n], part)
	}
	if parts == nil || !row.Whole() {
		return foreignID + hex.EncodeToString(append([]byte{byte(stored.Type)}, stored.Value...))
	}
	return rowID(s.Table, row)
}

// keyParts returns what an _id has for each of the key's columns, or nil if it has other fields.
func (s *shape) keyParts(stored bson.RawValue) (parts []bson.RawValue) {
	if len(s.Key) == 1 {
		return []bson.RawValue{stored}
	}
	document, _ := stored.DocumentOK()
	elements, _ := document.Elements()
	if !slices.EqualFunc(elements, s.Key, func(e bson.RawElement, i int) bool { return e.Key() == s.fields[i] }) {
		return nil
	}
	for _, e := range elements {
		parts = append(parts, e.Value())
	}
	return parts
}

func (s *shape) row(document bson.Raw) sink.Row {
	elements, _ := document.Elements()
	stored := make(map[string]bson.RawValue, len(elements))
	for _, e := range elements {
		stored[e.Key()] = e.Value()
	}
	row := make(sink.Row, len(s.Columns))
	for i, field := range s.fields {
		column := &s.Columns[i]
		if field == "_id" {
			column = &s.key[0]
		}
		row[i] = readValue(column, stored[field])
	}
	return row
}
