package decode

import (
	"bytes"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

// The fields of a table map's optional metadata.
const (
	fieldSignedness = iota + 1
	fieldDefaultCharset
	fieldColumnCharsets
	fieldNames
	fieldSetLabels
	fieldEnumLabels
	fieldGeometryTypes
	fieldKey
	fieldKeyWithPrefixes
	fieldDefaultLabelCharset
	fieldLabelCharsets
	fieldVisibility
	fieldDimensions
	fieldCount
)

// optionalFields holds each field's content, or nil.
type optionalFields [fieldCount][]byte

func (m *TableMap) optionalFields() (*optionalFields, error) {
	var fields optionalFields
	r := binlog.Fields{Rest: m.optional}
	for r.More() {
		id := r.Uint(1)
		if content := r.Sized(); id < fieldCount {
			fields[id] = content
		}
	}
	if r.Short {
		return nil, errTableMap
	}
	return &fields, nil
}

// describe returns the columns with all that the optional metadata adds to them.
func (m *TableMap) describe(mariaDB bool) ([]logged, error) {
	columns, err := m.columns()
	if err != nil {
		return nil, err
	}
	fields, err := m.optionalFields()
	if err != nil {
		return nil, err
	}
	of := func(codes ...byte) (chosen []*logged) {
		for i := range columns {
			if codes == nil || bytes.IndexByte(codes, columns[i].code) >= 0 {
				chosen = append(chosen, &columns[i])
			}
		}
		return chosen
	}
	texts := of(typeChar, typeVarchar, typeBlob, typeVector)
	if mariaDB {
		texts = of(typeChar, typeVarchar, typeBlob, typeGeometry)
	}
	readSignedness(fields[fieldSignedness], of(typeTiny, typeShort, typeInt24, typeLong, typeLongLong, typeFloat, typeDouble, typeDecimal, typeYear))
	readCollations(fields[fieldDefaultCharset], fields[fieldColumnCharsets], texts)
	readCollations(fields[fieldDefaultLabelCharset], fields[fieldLabelCharsets], of(typeEnum, typeSet))
	readEach(fields[fieldNames], of(), func(c *logged, r *binlog.Fields) { c.name = string(r.Sized()) })
	readEach(fields[fieldEnumLabels], of(typeEnum), readLabels)
	readEach(fields[fieldSetLabels], of(typeSet), readLabels)
	readEach(fields[fieldGeometryTypes], of(typeGeometry), func(c *logged, r *binlog.Fields) { c.shape = int(r.Uint(1)) })
	readEach(fields[fieldDimensions], of(typeVector), func(c *logged, r *binlog.Fields) { c.dimensions = int(uint16(r.Packed())) })
	return columns, nil
}

// readEach reads a field that has an entry for each of the columns.
// If it has more or fewer, the server counts other columns than these, and the field is not used.
func readEach(field []byte, columns []*logged, read func(*logged, *binlog.Fields)) {
	trial := binlog.Fields{Rest: field}
	for range columns {
		read(&logged{}, &trial)
	}
	if trial.Short || trial.More() {
		return
	}
	r := binlog.Fields{Rest: field}
	for _, c := range columns {
		read(c, &r)
	}
}

func readLabels(c *logged, r *binlog.Fields) {
	for count := r.Packed(); count > 0 && !r.Short; count-- {
		c.labels = append(c.labels, r.Sized())
	}
}

func readSignedness(field []byte, numbers []*logged) {
	if len(field) != bitmapSize(len(numbers)) {
		return
	}
	for i, c := range numbers {
		unsigned := bit(field, i^7) // this bitmap alone starts at the top bit
		if c.code == typeYear && !unsigned {
			return // a server that gives YEAR no bit
		}
		c.signed, c.unsigned = !unsigned, unsigned
	}
}

// readCollations reads either form: a default followed by exceptions, or a plain list.
func readCollations(withDefault, list []byte, columns []*logged) {
	readEach(list, columns, func(c *logged, r *binlog.Fields) { c.collation = uint16(r.Packed()) })
	if withDefault == nil {
		return
	}
	r := binlog.Fields{Rest: withDefault}
	usual := uint16(r.Packed())
	for _, c := range columns {
		c.collation = usual
	}
	for r.More() {
		if i, collation := r.Packed(), r.Packed(); i < uint64(len(columns)) {
			columns[i].collation = uint16(collation)
		}
	}
}
