package sqldb

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// The limits of a B-tree's entry, less some room for its own fields.
const (
	postgresKeyBytes = 2500
	postgresKeyParts = 32
)

// postgresTypes is keyed by a type's name as format_type gives it, without its sizes.
var postgresTypes = map[string]storage{
	"boolean":           {kind: abi.Uint, size: 1},
	"smallint":          {kind: abi.Int, size: 16},
	"integer":           {kind: abi.Int, size: 32},
	"bigint":            {kind: abi.Int, size: 64},
	"numeric":           {kind: abi.Decimal, size: unlimited, scale: unlimited},
	"real":              {kind: abi.Float},
	"double precision":  {kind: abi.Double},
	"text":              {kind: abi.Text, size: unlimited},
	"character varying": {kind: abi.Text, size: unlimited},
	"character":         {kind: abi.Text, padded: true},
	"uuid":              {kind: abi.Text, size: 36, special: true},
	"json":              {kind: abi.Text, size: unlimited}, // it keeps the text as it is
	"jsonb":             {kind: abi.JSON},
	"bytea":             {kind: abi.Bytes, size: unlimited},
	"real[]":            {kind: abi.Vector, size: unlimited},
	"date":              {kind: abi.Date},
	"interval":          {kind: abi.Time, scale: 6},

	"time without time zone":      {kind: abi.Time, scale: 6},
	"timestamp without time zone": {kind: abi.DateTime, scale: 6},
	"timestamp with time zone":    {kind: abi.Timestamp, scale: 6},
}

var postgresSizes = regexp.MustCompile(`\((\d+)(?:,(\d+))?\)`)

func (p *postgresDB) describe(sqlType string) storage {
	base := postgresSizes.ReplaceAllString(sqlType, "")
	s := postgresTypes[base]
	s.base = base
	if sizes := postgresSizes.FindStringSubmatch(sqlType); sizes != nil {
		first, _ := strconv.Atoi(sizes[1])
		second, _ := strconv.Atoi(sizes[2])
		if s.kind >= abi.Time {
			s.scale = first
		} else {
			s.size, s.scale = first-second, second
		}
	}
	return s
}

func postgresType(c sink.Column, identifies bool) string {
	switch c.Kind {
	case abi.Int, abi.Uint:
		bits := map[string]int{"bit": c.Length, "year": 12}[c.Base] + integerBits[c.Base]
		if bits == 0 {
			bits = 64
		}
		if c.Kind == abi.Uint {
			bits++
		}
		return []string{"smallint", "integer", "bigint", "bigint", "numeric(20,0)"}[min(bits-1, 64)/16]
	case abi.Decimal:
		if c.Length == 0 {
			return "text"
		}
		return fmt.Sprintf("numeric(%d,%d)", c.Length, c.Scale)
	case abi.JSON:
		if identifies {
			return "text" // jsonb would spell the row's ID in another way
		}
	case abi.Text:
		if c.Base == "uuid" {
			return "uuid"
		}
		return "text"
	default:
	}
	return map[abi.Kind]string{
		abi.Float: "real", abi.Double: "double precision", abi.Bytes: "bytea", abi.JSON: "jsonb", abi.Vector: "real[]", abi.Date: "date",
		abi.Time: "interval", abi.DateTime: "timestamp without time zone", abi.Timestamp: "timestamp with time zone",
	}[c.Kind]
}

func (p *postgresDB) types(t *sink.Table) (types []string, primary bool) {
	keyBytes := 0
	for i, c := range t.Columns {
		inKey := slices.Contains(t.Key, i)
		types = append(types, postgresType(c, inKey || len(t.Key) == 0))
		switch {
		case !inKey:
		case c.Kind != abi.Text && c.Kind != abi.Bytes && c.Kind < abi.JSON, c.Base == "uuid", strings.HasPrefix(c.Base, "inet"):
			keyBytes += 48
		case c.Base == "enum":
			keyBytes += min(len(c.Type), 1024)
		case c.Length == 0:
			keyBytes += postgresKeyBytes + 1
		case c.Kind == abi.Bytes:
			keyBytes += c.Length + 8
		default:
			keyBytes += 4*c.Length + 8
		}
	}
	return types, len(t.Key) > 0 && len(t.Key) <= postgresKeyParts && keyBytes <= postgresKeyBytes
}

// PostgreSQL's text has no NUL. It becomes the noncharacter U+FDD0 and a 0, and U+FDD0 itself is doubled.
const escape = "\uFDD0"

var (
	escapeText   = strings.NewReplacer("\x00", escape+"0", escape, escape+escape)
	unescapeText = strings.NewReplacer(escape+"0", "\x00", escape+escape, escape)
	escapeJSON   = strings.NewReplacer(`\\`, `\\`, `\u0000`, escape+"0", escape, escape+escape, `\ufdd0`, escape+escape, `\uFDD0`, escape+escape)
	unescapeJSON = strings.NewReplacer(escape+"0", `\u0000`, escape+escape, escape)
	toArray      = strings.NewReplacer("[", "{", "]", "}")
)

func (p *postgresDB) store(c *column, text string) string {
	switch c.kind {
	case abi.Text:
		if strings.Contains(text, "\x00") || strings.Contains(text, escape) {
			return escapeText.Replace(text)
		}
	case abi.JSON:
		if strings.Contains(text, `\u`) || strings.Contains(text, escape) {
			return escapeJSON.Replace(text)
		}
	case abi.Vector:
		return toArray.Replace(text)
	case abi.Date, abi.DateTime, abi.Timestamp:
		return storeDate(text)
	default:
	}
	return text
}

func (p *postgresDB) load(c *column, text string) string {
	switch c.kind {
	case abi.Text:
		return unescapeText.Replace(text)
	case abi.JSON:
		return unescapeJSON.Replace(text)
	case abi.Bytes:
		data, _ := hex.DecodeString(strings.TrimPrefix(text, `\x`))
		return string(data)
	case abi.Vector:
		if packed, ok := packVector(strings.Trim(text, "{}")); ok {
			return unpackVector(packed)
		}
	case abi.Date:
		return loadDate(text, "0000-00-00")
	case abi.DateTime, abi.Timestamp:
		return loadDate(strings.TrimSuffix(text, "+00"), "0000-00-00 00:00:00")
	default:
	}
	return text
}

// oddDates is where the dates begin that no calendar has. 2021-02-31 is 20210231 days after it.
var oddDates = time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC)

func storeDate(text string) string {
	if len(text) < len(time.DateOnly) {
		return text
	}
	date, clock := text[:len(time.DateOnly)], text[len(time.DateOnly):]
	if day, err := time.Parse(time.DateOnly, date); err == nil && day.Year() > 0 {
		return text
	} else if strings.Trim(text, "0-: .") == "" {
		return "-infinity"
	}
	days, err := strconv.Atoi(strings.ReplaceAll(date, "-", ""))
	if err != nil {
		return text
	}
	return oddDates.AddDate(0, 0, days).Format(time.DateOnly) + clock
}

func loadDate(text, zero string) string {
	if text == "-infinity" {
		return zero
	} else if strings.Index(text, "-") <= len("9999") {
		return text
	}
	var year, month, day int
	date, _, _ := strings.Cut(text, " ")
	_, _ = fmt.Sscanf(date, "%d-%d-%d", &year, &month, &day)
	days := (time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC).Unix() - oddDates.Unix()) / (24 * 60 * 60)
	return fmt.Sprintf("%04d-%02d-%02d", days/10000, days/100%100, days%100) + text[len(date):]
}
