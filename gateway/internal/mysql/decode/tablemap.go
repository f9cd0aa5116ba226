package decode

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/schema"
)

// maxColumns is above what any server allows: 4096, and MariaDB's hidden ones.
const maxColumns = 8192

var errTableMap = errors.New("a table map event is malformed")

// TableMap is a table map event: how the rows events that follow it lay out one table's columns.
type TableMap struct {
	ID   uint64
	Name schema.Name

	types, metadata, nullable, optional []byte
}

// ParseTableMap reads a table map event and keeps nothing of body.
// A type that Sluice does not know is no error here, since the table may not be wanted.
func ParseTableMap(body []byte) (*TableMap, error) {
	r := binlog.Fields{Rest: bytes.Clone(body)}
	name := func() string {
		text := r.Bytes(int(r.Uint(1)))
		r.Bytes(1)
		return string(text)
	}
	m := &TableMap{ID: r.Uint(6)}
	r.Bytes(2) // flags
	m.Name.Schema = name()
	m.Name.Table = name()
	m.types = r.Sized()
	m.metadata = r.Sized()
	m.nullable = r.Bytes(bitmapSize(len(m.types)))
	m.optional = r.Rest
	if r.Short || len(m.types) == 0 || len(m.types) > maxColumns {
		return nil, errTableMap
	}
	return m, nil
}

const tableIDSize = 6

// CutTableID splits the body of a table map or a rows event. The id changes whenever the server reopens the table.
func CutTableID(body []byte) (id uint64, rest []byte) {
	size := min(len(body), tableIDSize)
	return littleEndian(body[:size]), body[size:]
}

// logged is what a table map says of one column.
type logged struct {
	code byte // old and compressed types are given as the plain ones, with a flag
	// length is the bytes in a CHAR, VARCHAR, ENUM or SET, the bytes in the
	// length of a BLOB, the bits in a BIT, or the digits in a DECIMAL.
	length, scale             int
	nullable, old, compressed bool

	// The rest comes from optional metadata, and is zero where there is none.
	name              string
	signed, unsigned  bool
	collation         uint16
	labels            [][]byte
	shape, dimensions int
}

// columns reads the types and their metadata.
func (m *TableMap) columns() ([]logged, error) {
	r := binlog.Fields{Rest: m.metadata}
	columns := make([]logged, len(m.types))
	for i, code := range m.types {
		c := &columns[i]
		c.code, c.nullable = code, bit(m.nullable, i)
		c.readMetadata(&r)
		if typeNames[c.code] == "" {
			return nil, fmt.Errorf("column %d has binlog type %d, which is not supported: rebuild the table with ALTER TABLE ... FORCE, or exclude it", i+1, c.code)
		}
	}
	if r.Short || r.More() {
		return nil, errTableMap
	}
	return columns, nil
}

func (c *logged) readMetadata(r *binlog.Fields) {
	next := func() int { return int(r.Uint(1)) }
	switch c.code {
	case typeFloat, typeDouble, typeBlob, typeJSON, typeGeometry, typeVector:
		c.length = next()
	case typeTime, typeDateTime, typeTimestamp:
		c.scale = next()
	case typeOldTime:
		c.code, c.old = typeTime, true
	case typeOldDateTime:
		c.code, c.old = typeDateTime, true
	case typeOldTimestamp:
		c.code, c.old = typeTimestamp, true
	case typeDecimal:
		c.length = next()
		c.scale = next()
	case typeBit:
		c.length = next()
		c.length += 8 * next()
	case typeVarchar:
		c.length = int(r.Uint(2))
	case typeCompressedVarchar: // its length counts a header byte
		c.code, c.compressed, c.length = typeVarchar, true, int(r.Uint(2))-1
	case typeCompressedBlob:
		c.code, c.compressed, c.length = typeBlob, true, next()
	case typeChar: // also ENUM and SET; two bits of the real type hold the top of the length, inverted
		real := next()
		c.code, c.length = byte(real|0x30), (^real&0x30)<<4|next()
	}
}
