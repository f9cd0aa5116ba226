package sqldb

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// refusal is an error that a row's values cause.
type refusal struct {
	column string
	error
}

func (r *refusal) Unwrap() error { return r.error }

var (
	errNoFit   = errors.New("the value does not fit")
	uuidSyntax = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

// encode fills in a row as the dialect takes it. It refuses what a server would change without an error.
func (s *target) encode(dst sink.Row, columns []*column, row sink.Row) error {
	for i, c := range columns {
		v, fits := row[i], !c.notNull
		if v.State == abi.Present {
			if v.Text, fits = c.convert(v.Text); fits {
				v.Text = s.db.store(c, v.Text)
				fits = c.hasRoom(v.Text)
			}
		}
		switch dst[i] = v; {
		case fits:
		case v.State != abi.Present:
			return &refusal{c.name, errors.New("the value is NULL, and the column is NOT NULL")}
		default:
			return &refusal{c.name, fmt.Errorf("%w the type %.100s", errNoFit, c.sqlType)}
		}
	}
	return nil
}

// convert spells a value as SQL does. A number that passes has only the characters of a number.
func (c *column) convert(text string) (string, bool) {
	var err error
	switch c.kind {
	case abi.Int:
		_, err = strconv.ParseInt(text, 10, c.size)
	case abi.Uint:
		_, err = strconv.ParseUint(text, 10, c.size)
	case abi.Decimal:
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
		return text, whole != "" && isDigits(whole) && isDigits(fraction) &&
			len(strings.TrimLeft(whole, "0")) <= c.size && len(strings.TrimRight(fraction, "0")) <= c.scale
	case abi.Float, abi.Double:
		number, err := strconv.ParseFloat(text, bitsOf(c.source.Kind))
		return strconv.FormatFloat(number, 'e', -1, 64), err == nil
	case abi.Time, abi.DateTime, abi.Timestamp:
		if c.source.Kind == abi.Timestamp {
			text = strings.Replace(strings.TrimSuffix(text, "Z"), "T", " ", 1)
		}
		_, fraction, _ := strings.Cut(text, ".")
		return text, len(strings.TrimRight(fraction, "0")) <= c.scale
	case abi.Bytes:
		if c.source.Kind == abi.Vector {
			return packVector(text)
		}
	default:
	}
	return text, err == nil
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func bitsOf(kind abi.Kind) int {
	if kind == abi.Float {
		return 32
	}
	return 64
}

func (c *column) hasRoom(text string) bool {
	switch {
	case c.kind == abi.Bytes:
		return len(text) == c.size || len(text) < c.size && !c.padded
	case c.kind != abi.Text:
		return true
	case c.base == "uuid":
		return uuidSyntax.MatchString(text)
	case c.base == "set":
		// The server would put the members in its own order.
		rest := c.labels
		for member := range strings.SplitSeq(text, ",") {
			at := slices.Index(rest, member)
			if at < 0 {
				return text == ""
			}
			rest = rest[at+1:]
		}
		return true
	case c.labels != nil:
		return slices.Contains(c.labels, text)
	case strings.HasSuffix(text, " ") && (c.padded || c.inBytes && len(text) > c.size):
		return false // servers cut spaces without an error
	}
	return len(text) <= c.size || utf8.RuneCountInString(text) <= c.size
}

// restore undoes convert. It returns the text as it is, and false, if convert does not make such a text.
func (c *column) restore(text string) (string, bool) {
	switch c.kind {
	case abi.Float, abi.Double:
		number, err := strconv.ParseFloat(text, bitsOf(c.kind))
		switch {
		case err != nil:
			return text, false
		case c.source.Kind == abi.Double:
			return strings.Trim(string(format.AppendDouble(nil, binary.LittleEndian.AppendUint64(nil, math.Float64bits(number)))), `"`), true
		case float64(float32(number)) != number && !math.IsNaN(number):
			return text, false
		}
		return strings.Trim(string(format.AppendFloat(nil, binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(number))))), `"`), true
	case abi.Decimal, abi.Time, abi.DateTime, abi.Timestamp:
		whole, fraction, _ := strings.Cut(text, ".")
		fraction = strings.TrimRight(fraction, "0")
		missing := c.source.Scale - len(fraction)
		if c.source.Kind == abi.Timestamp && whole == "0000-00-00 00:00:00" {
			return "0000-00-00T00:00:00Z", true
		}
		if text = strings.TrimSuffix(whole+"."+fraction+strings.Repeat("0", max(missing, 0)), "."); c.source.Kind == abi.Timestamp {
			text = strings.Replace(text, " ", "T", 1) + "Z"
		}
		return text, missing >= 0
	case abi.Bytes:
		if c.source.Kind == abi.Vector && len(text)%4 == 0 {
			return unpackVector(text), true
		}
	default:
	}
	return text, true
}

// packVector returns a VECTOR's bytes as MySQL stores them.
func packVector(text string) (string, bool) {
	var data []byte
	for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return strings.ContainsRune(`[,]"`, r) }) {
		number, err := strconv.ParseFloat(item, 32)
		if err != nil {
			return "", false
		}
		data = binary.LittleEndian.AppendUint32(data, math.Float32bits(float32(number)))
	}
	return string(data), true
}

func unpackVector(packed string) string {
	text := []byte{'['}
	for data := []byte(packed); len(data) > 0; data = data[4:] {
		text = append(format.AppendFloat(text, data), ',')
	}
	return strings.TrimSuffix(string(text), ",") + "]"
}
