package sqldb

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// InnoDB's limits, less some room for its own fields.
const (
	mysqlRowBytes  = 64000
	mysqlPageBytes = 7500
	mysqlKeyBytes  = 3072
	mysqlKeyParts  = 16
)

var (
	integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}
	blobBytes   = map[string]int{"tiny": 1<<8 - 1, "": 1<<16 - 1, "medium": 1<<24 - 1, "long": unlimited}
	spatial     = strings.Fields("geometry point linestring polygon multipoint multilinestring multipolygon geometrycollection geomcollection")
	// largerText has room for a text that takes more bytes in UTF-8 than in its own character set.
	largerText = map[string]string{"tinytext": "text", "text": "mediumtext"}

	// plainLabels matches the labels that every server stores and lists unchanged.
	plainLabels = regexp.MustCompile(`^(enum|set)\((,?'((?:[^'\\?\x00-\x1f\x{10000}-\x{10ffff}]|'')*(?:[^'\\? \x00-\x1f\x{10000}-\x{10ffff}]|''))')+\)$`)
	label       = regexp.MustCompile(`'((?:[^']|'')*)'`)
	unescape    = strings.NewReplacer("''", "'", `\\`, `\`, `\0`, "\x00", `\n`, "\n", `\r`, "\r")
)

func (m *mysqlDB) describe(sqlType string) storage {
	c := sink.NewColumn(abi.Column{Type: sqlType})
	s := storage{base: strings.Replace(c.Base, "geomc", "geometryc", 1)}
	switch size, isText := strings.CutSuffix(c.Base, "text"); {
	case integerBits[c.Base] > 0:
		if s.kind, s.size = abi.Int, integerBits[c.Base]; strings.Contains(sqlType, "unsigned") {
			s.kind = abi.Uint
		}
	case isText:
		s.kind, s.size, s.inBytes = abi.Text, blobBytes[size], true
	case strings.HasSuffix(c.Base, "blob"):
		s.kind, s.size = abi.Bytes, blobBytes[strings.TrimSuffix(c.Base, "blob")]
	case slices.Contains(spatial, c.Base):
		s.kind, s.size, s.special = abi.Bytes, unlimited, true
	}
	switch c.Base {
	case "bit":
		s.kind, s.size = abi.Uint, c.Length
	case "year":
		s.kind, s.size, s.special = abi.Uint, 16, true
	case "decimal":
		s.kind, s.size, s.scale = abi.Decimal, c.Length-c.Scale, c.Scale
	case "float":
		s.kind, s.scale, s.special = abi.Float, c.Scale, c.Length > 0
	case "double":
		s.kind, s.scale, s.special = abi.Double, c.Scale, c.Length > 0
	case "char", "varchar":
		s.kind, s.size, s.padded = abi.Text, c.Length, c.Base == "char"
	case "binary", "varbinary":
		s.kind, s.size, s.padded = abi.Bytes, c.Length, c.Base == "binary"
	case "vector":
		s.kind, s.size, s.special = abi.Bytes, 4*c.Length, true
	case "uuid", "inet4", "inet6":
		s.kind, s.size, s.special = abi.Text, 45, true
	case "enum", "set":
		s.kind = abi.Text
		for _, match := range label.FindAllStringSubmatch(sqlType, -1) {
			s.labels, s.size = append(s.labels, unescape.Replace(match[1])), s.size+len(match[1])+1
		}
	case "json":
		s.kind = abi.JSON
	case "date":
		s.kind = abi.Date
	case "time":
		s.kind, s.scale = abi.Time, c.Length
	case "datetime":
		s.kind, s.scale = abi.DateTime, c.Length
	case "timestamp":
		s.kind, s.scale = abi.Timestamp, c.Length
	}
	return s
}

// typeOf builds a type from its parts, since a plugin may declare any text as one.
func (m *mysqlDB) typeOf(c sink.Column, inKey bool) string {
	sized := func(base string, size int) string {
		return strings.TrimSuffix(fmt.Sprintf("%s(%d)", base, size), "(0)")
	}
	switch c.Kind {
	case abi.Int, abi.Uint:
		base := "bigint"
		switch {
		case c.Base == "bit":
			return sized("bit", cmp.Or(c.Length, 64))
		case c.Base == "year" && c.Length != 2:
			return "year"
		case c.Base == "tinyint" && c.Length == 1 && c.Kind == abi.Int:
			return "tinyint(1)" // programs take this for a boolean
		case integerBits[c.Base] > 0:
			base = c.Base
		}
		if c.Kind == abi.Uint {
			base += " unsigned"
		}
		return base
	case abi.Float:
		return "float"
	case abi.Double:
		return "double"
	case abi.Decimal:
		if c.Length == 0 || c.Scale > 30 && !m.mariaDB {
			return "varchar(70)"
		}
		return fmt.Sprintf("decimal(%d,%d)", c.Length, c.Scale)
	case abi.Date:
		return "date"
	case abi.Time:
		return sized("time", c.Scale)
	case abi.DateTime:
		return sized("datetime", c.Scale)
	case abi.Timestamp:
		return sized("timestamp", c.Scale)
	case abi.JSON:
		if m.mariaDB || inKey {
			return "longtext"
		}
		return "json"
	case abi.Vector:
		if !m.mariaDB && m.version >= 90000 && c.Length > 0 && !inKey {
			return sized("vector", c.Length)
		}
		return "blob"
	case abi.Bytes:
		switch s := m.describe(c.Base); {
		case strings.HasSuffix(c.Base, "binary") && c.Length > 0:
			return sized(s.base, c.Length)
		case s.kind == abi.Bytes && s.size > 0 && (!s.special || !inKey):
			return s.base
		}
		return "longblob"
	default:
		return m.textType(c, inKey)
	}
}

func (m *mysqlDB) textType(c sink.Column, inKey bool) string {
	switch {
	case plainLabels.MatchString(c.Type) && len(c.Type) < 4000:
		// A lenient source stores the empty text for a wrong label, which a strict target must know as a label.
		return strings.Replace(c.Type, "enum(", "enum('',", 1)
	case c.Base == "enum":
		c.Length = 255
	case c.Base == "uuid" || c.Base == "inet4" || c.Base == "inet6":
		if m.mariaDB && m.version >= 101000 {
			return c.Base
		}
		c.Length = 45
	case c.Base == "char" && c.Length > 0 && c.Length <= 255:
		return fmt.Sprintf("char(%d)", c.Length)
	case c.Base != "varchar" || c.Length == 0:
		return cmp.Or(largerText[c.Base], "longtext")
	}
	if inKey && m.collation() == "utf8mb4_bin" {
		return fmt.Sprintf("varbinary(%d)", 4*c.Length)
	}
	return fmt.Sprintf("varchar(%d)", c.Length)
}

// collation tells all texts apart. Only utf8mb4_bin, which is the best that an old MySQL has, ignores spaces at the end.
func (m *mysqlDB) collation() string {
	switch {
	case m.mariaDB:
		return "utf8mb4_nopad_bin"
	case m.version >= 80017:
		return "utf8mb4_0900_bin"
	}
	return "utf8mb4_bin"
}

// width returns the most bytes that a value takes in a row, and whether its type could be a TEXT or BLOB instead.
func (s storage) width() (bytes int, movable bool) {
	switch s.base {
	case "char", "varchar":
		return 4 * s.size, true
	case "binary", "varbinary":
		return s.size, true
	case "decimal":
		return (s.size+s.scale)/2 + 2, false
	}
	if s.isLong() {
		return 40, false
	}
	return 8, false
}

// isLong reports whether MySQL indexes only the start of such values.
func (s storage) isLong() bool {
	return s.inBytes || s.kind == abi.JSON || s.kind == abi.Bytes && !strings.HasSuffix(s.base, "binary")
}

func (m *mysqlDB) types(t *sink.Table) (types []string, primary bool) {
	primary = len(t.Key) > 0 && len(t.Key) <= mysqlKeyParts
	var keyBytes, rowBytes, pageBytes int
	var movable []int
	widths := make([]int, len(t.Columns))
	inPage := func(width int) int {
		if width > 255 {
			return 40 // InnoDB may keep such a value elsewhere
		}
		return width
	}
	for i, c := range t.Columns {
		inKey := slices.Contains(t.Key, i)
		types = append(types, m.typeOf(c, inKey))
		s := m.describe(types[i])
		width, canMove := s.width()
		widths[i], rowBytes, pageBytes = width, rowBytes+width+2, pageBytes+inPage(width)+1
		if inKey {
			keyBytes, primary = keyBytes+width, primary && !s.isLong()
		}
		if canMove {
			movable = append(movable, i)
		}
	}
	primary = primary && keyBytes <= mysqlKeyBytes
	// A row may be wider in utf8mb4 than in the source. Its widest columns then leave it.
	slices.SortStableFunc(movable, func(a, b int) int { return widths[b] - widths[a] })
	for _, i := range movable {
		helps := rowBytes > mysqlRowBytes || pageBytes > mysqlPageBytes && inPage(widths[i]) > 40
		if !helps || primary && slices.Contains(t.Key, i) {
			continue
		}
		rowBytes, pageBytes = rowBytes-widths[i]+12, pageBytes-inPage(widths[i])+40
		if strings.Contains(types[i], "binary") {
			types[i] = "mediumblob"
		} else {
			types[i] = "mediumtext"
		}
	}
	return types, primary
}
