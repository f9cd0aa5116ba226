package canalformat

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// The constants of java.sql.Types that Canal uses.
const (
	sqlBit       = -7
	sqlTinyInt   = -6
	sqlBigInt    = -5
	sqlChar      = 1
	sqlDecimal   = 3
	sqlInteger   = 4
	sqlSmallInt  = 5
	sqlReal      = 7
	sqlDouble    = 8
	sqlVarChar   = 12
	sqlDate      = 91
	sqlTime      = 92
	sqlTimestamp = 93
	sqlOther     = 1111
	sqlBlob      = 2004
	sqlClob      = 2005
)

// integerTypes gives each integer type's code, its top bit, and the code of an unsigned value that sets that bit.
var integerTypes = map[string]struct {
	code, wide int
	topBit     uint64
}{
	"tinyint":   {sqlTinyInt, sqlSmallInt, 1 << 7},
	"smallint":  {sqlSmallInt, sqlInteger, 1 << 15},
	"mediumint": {sqlInteger, sqlInteger, 1 << 23},
	"int":       {sqlInteger, sqlBigInt, 1 << 31},
	"bigint":    {sqlBigInt, sqlDecimal, 1 << 63},
}

var codeOfBase = map[string]int{
	"bit": sqlBit, "set": sqlBit, "enum": sqlInteger, "year": sqlVarChar, "char": sqlChar,
	"tinytext": sqlClob, "text": sqlClob, "mediumtext": sqlClob, "longtext": sqlClob,
}

var codeOfKind = map[abi.Kind]int{
	abi.Int: sqlBigInt, abi.Uint: sqlBigInt, abi.Float: sqlReal, abi.Double: sqlDouble, abi.Decimal: sqlDecimal,
	abi.Text: sqlVarChar, abi.Bytes: sqlBlob, abi.Date: sqlDate, abi.Time: sqlTime, abi.DateTime: sqlTimestamp,
	abi.Timestamp: sqlTimestamp, abi.JSON: sqlVarChar, abi.Vector: sqlBlob,
}

// column is a column as Canal describes and prints it.
type column struct {
	abi.Column
	index    int // in the source table
	key      bool
	style    valueStyle
	ordinals map[string]int // of an ENUM's or SET's labels, from 0
	zone     *time.Location
	zero     string // the zero TIMESTAMP, with the declared fraction

	code, nullCode, wideCode int
	topBit                   uint64 // 0 unless it is an unsigned integer
}

func columnsOf(table *change.Table, zone *time.Location) []column {
	columns := make([]column, len(table.Columns))
	origin, added := table.Origin, 0
	// Canal knows only primary keys, not a unique index standing in for one.
	keyed := origin.PrimaryKey || len(origin.Key) == 0
	for i, shape := range table.Columns {
		c := &columns[i]
		*c = column{Column: shape, index: table.From[i], key: keyed && slices.Contains(table.Key, i), zone: zone}
		var labels []string
		if c.index >= 0 {
			labels = origin.Columns[c.index].Labels
		} else if c.index = slices.IndexFunc(origin.Columns, func(o schema.Column) bool { return o.Name == shape.Name }); c.index < 0 {
			c.index = len(origin.Columns) + added
			added++
		}
		c.describe(labels)
	}
	return columns
}

func (c *column) describe(labels []string) {
	base := strings.ToLower(c.Type)
	if end := strings.IndexAny(base, "( "); end >= 0 {
		base = base[:end]
	}
	c.code, c.style = codeOfKind[c.Kind], styleOf(c.Kind, base)
	if code, ok := codeOfBase[base]; ok {
		c.code = code
	}
	if integer, ok := integerTypes[base]; ok {
		c.code, c.wideCode = integer.code, integer.wide
		if c.Kind == abi.Uint {
			c.topBit = integer.topBit
		}
	}
	c.nullCode, c.zero = c.code, "0000-00-00 00:00:00"
	if scale, err := strconv.ParseUint(strings.Trim(strings.TrimPrefix(c.Type, "timestamp"), "()"), 10, 3); err == nil && scale > 0 {
		c.zero += "." + strings.Repeat("0", int(scale))
	}
	if c.Kind == abi.JSON {
		c.nullCode = sqlOther
	} else if base == "set" {
		c.nullCode = sqlBlob
	}
	c.ordinals = make(map[string]int, len(labels))
	for ordinal, label := range slices.Backward(labels) {
		c.ordinals[label] = ordinal
	}
}

// wide reports whether value needs wideCode, since Java has no unsigned types.
func (c *column) wide(value []byte) bool {
	return c.topBit != 0 && binary.LittleEndian.Uint64(value) >= c.topBit
}
