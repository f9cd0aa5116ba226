package sqldb

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const (
	statementBytes = 1 << 20
	// listedKeys keeps an IN small enough for the optimizer to use an index. Each row that is found meets all matchedKeys in turn.
	listedKeys, matchedKeys = 1000, 100
)

func (m *mysqlDB) store(_ *column, text string) string { return text }
func (m *mysqlDB) load(_ *column, text string) string  { return text }
func (m *mysqlDB) literal(text string) string          { return string(appendQuoted(nil, text)) }

func appendQuoted(dst []byte, text string) []byte {
	dst = append(dst, '\'')
	start := 0
	for i := range len(text) {
		if text[i] == '\'' || text[i] == '\\' {
			dst, start = append(append(dst, text[start:i]...), '\\'), i
		}
	}
	return append(append(dst, text[start:]...), '\'')
}

func appendLiteral(dst []byte, c *column, v sink.Value) []byte {
	switch {
	case v.State != abi.Present:
		return append(dst, "NULL"...)
	case c.kind <= abi.Decimal && !strings.ContainsAny(v.Text, "IN"): // the server refuses Inf and NaN as texts
		return append(dst, v.Text...)
	case c.kind == abi.Bytes:
		dst = append(dst, "_binary"...)
	case c.kind == abi.JSON:
		return appendDocument(dst, v.Text)
	}
	return appendQuoted(dst, v.Text)
}

// appendDocument sets the numbers that MySQL's JSON parser would round, such as a DECIMAL, with SQL's own literals.
func appendDocument(dst []byte, document string) []byte {
	var exact []byte
	if mayRound(document) {
		decoder := jsontext.NewDecoder(strings.NewReader(document), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
		for token, err := decoder.ReadToken(); err == nil; token, err = decoder.ReadToken() {
			if token.Kind() == '0' && mayRound(token.String()) {
				exact = append(append(appendQuoted(append(exact, ','), pathOf(decoder)), ','), exactNumber(token.String())...)
			}
		}
	}
	if exact == nil {
		return appendQuoted(dst, document)
	}
	return append(append(appendQuoted(append(dst, "JSON_REPLACE("...), document), exact...), ')')
}

// mayRound reports whether a text has a number with an exponent, with more digits than a double keeps, or that ends as 1.50 does.
func mayRound(text string) bool {
	length, point := 0, false
	for i := 0; i <= len(text); i++ {
		switch {
		case i < len(text) && (text[i] >= '0' && text[i] <= '9' || text[i] == '.' && length > 0):
			length, point = length+1, point || text[i] == '.'
		case length > 15 && point, length > 18, point && text[i-1] == '0' && text[i-2] != '.', length > 0 && i < len(text) && text[i]|0x20 == 'e':
			return true
		default:
			length, point = 0, false
		}
	}
	return false
}

// exactNumber makes a DOUBLE of what one prints as, and leaves other numbers to be a DECIMAL or an integer.
func exactNumber(text string) string {
	if n, _ := strconv.ParseFloat(text, 64); strings.Contains(text, ".") && strconv.FormatFloat(n, 'f', -1, 64) == text {
		return text + "e0"
	}
	return text
}

// pathOf returns the path of the value that was read last.
func pathOf(decoder *jsontext.Decoder) string {
	path, depth := []byte{'$'}, 0
	for step := range decoder.StackPointer().Tokens() {
		depth++
		if kind, _ := decoder.StackIndex(depth); kind == '[' {
			path = append(path, "["+step+"]"...)
		} else {
			path, _ = jsontext.AppendQuote(append(path, '.'), step)
		}
	}
	return string(path)
}

// send joins items into as few statements as the limits allow.
func (m *mysqlDB) send(head, separator, tail string, rows []sink.Row, most int, add func([]byte, sink.Row) []byte, run func(string) error) error {
	room := m.maxPacket - len(tail) - 16
	for len(rows) > 0 {
		text, count := append(m.buffer[:0], head...), 0
		for ; count < min(len(rows), most) && len(text) < statementBytes; count++ {
			before := len(text)
			if count > 0 {
				text = append(text, separator...)
			}
			if text = add(text, rows[count]); len(text) > room {
				text = text[:before]
				break
			}
		}
		if count == 0 {
			return &refusal{error: fmt.Errorf("once escaped, the row is larger than the target's max_allowed_packet of %d bytes: raise that", m.maxPacket)}
		}
		if cap(text) <= 4*statementBytes {
			m.buffer = text
		}
		if err := run(string(append(text, tail...))); err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}

func (m *mysqlDB) execer(ctx context.Context) func(string) error {
	return func(statement string) error {
		_, err := m.exec(ctx, statement)
		return err
	}
}

func (m *mysqlDB) put(ctx context.Context, t *table, rows []sink.Row) error {
	written := slices.DeleteFunc(slices.Clone(t.columns), func(c *column) bool { return c.generated })
	tail := ""
	if t.unique && len(written) > 0 {
		// The clause fires for any unique index. If it has met another row than the one with this very key, the sum overflows.
		same := list(t.key, " AND ", func(c *column) string { return c.exact(c.quoted) + " <=> " + c.exact("VALUES("+c.quoted+")") })
		tail = " ON DUPLICATE KEY UPDATE " + list(written, ", ", func(c *column) string {
			value := "VALUES(" + c.quoted + ")"
			if c == written[0] {
				return fmt.Sprintf("%s = IF(~0 + (NOT (%s)), %s, %[3]s)", c.quoted, same, value)
			}
			return c.quoted + " = " + value
		})
	}
	return m.explain(t, m.send("INSERT INTO "+t.quoted+" ("+names(written)+") VALUES ", ",", tail, rows, len(rows), func(dst []byte, row sink.Row) []byte {
		dst = append(dst, '(')
		start := len(dst)
		for i, c := range t.columns {
			if c.generated {
				continue
			} else if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = appendLiteral(dst, c, row[i])
		}
		return append(dst, ')')
	}, m.execer(ctx)))
}

// exact wraps a value of the column so that it equals only itself.
func (c *column) exact(value string) string {
	switch {
	case c.folding != "":
		return "CAST(CONVERT(" + value + " USING utf8mb4) AS BINARY)"
	case c.kind == abi.JSON:
		return "CAST(CAST(" + value + " AS JSON) AS BINARY)"
	case c.kind == abi.Float || c.kind == abi.Double:
		return "CAST(" + value + " * 1e0 AS BINARY)" // 0 and -0 differ
	case c.kind == abi.Bytes && c.special:
		return "CAST(" + value + " AS BINARY)"
	}
	return value
}

// appendMatch appends a condition that only the rows with this very key meet, and that an index can serve.
func appendMatch(dst []byte, columns []*column, key sink.Row) []byte {
	dst = append(dst, "TRUE"...)
	for i, c := range columns {
		literal := string(appendLiteral(nil, c, key[i]))
		if charset, _, _ := strings.Cut(c.folding, "_"); charset != "" {
			// A plain literal is an error if the column's character set lacks one of its characters.
			dst = fmt.Appendf(dst, " AND %s <=> CONVERT(%s USING %s) COLLATE %s", c.quoted, literal, charset, c.folding)
		} else if c.kind != abi.JSON && (c.kind != abi.Bytes || !c.special) {
			dst = fmt.Appendf(dst, " AND %s <=> %s", c.quoted, literal)
		}
		if exact := c.exact(c.quoted); exact != c.quoted {
			dst = fmt.Appendf(dst, " AND %s <=> %s", exact, c.exact(literal))
		}
	}
	return dst
}

func (m *mysqlDB) where(t *table, head string, keys []sink.Row, run func(string) error) error {
	match := func(dst []byte, key sink.Row) []byte { return appendMatch(dst, t.key, key) }
	switch c := t.key[0]; {
	case len(t.Key) == 0:
		return m.send(head+" WHERE ", "", " LIMIT 1", keys, 1, match, run)
	case len(t.key) > 1 || c.exact(c.quoted) != c.quoted || !c.notNull:
		return m.send(head+" WHERE ", " OR ", "", keys, matchedKeys, match, run)
	default:
		value := func(dst []byte, key sink.Row) []byte { return appendLiteral(dst, c, key[0]) }
		return m.send(head+" WHERE "+c.quoted+" IN (", ",", ")", keys, listedKeys, value, run)
	}
}

func (m *mysqlDB) remove(ctx context.Context, t *table, keys []sink.Row) error {
	return m.explain(t, m.where(t, "DELETE FROM "+t.quoted, keys, m.execer(ctx)))
}

func (m *mysqlDB) read(ctx context.Context, t *table, columns []*column, keys []sink.Row, visit func(sink.Row) error) error {
	statement := "SELECT " + list(columns, ", ", func(c *column) string {
		switch c.kind {
		case abi.Uint:
			return "CAST(" + c.quoted + " AS UNSIGNED)" // BIT as a number
		case abi.Decimal:
			return c.quoted + " + 0" // without ZEROFILL
		case abi.Float, abi.Double:
			return c.quoted + " * 1e0" // a FLOAT prints only six digits
		default:
			return c.quoted
		}
	}) + " FROM " + t.quoted
	run := func(statement string) error { return m.query(ctx, statement, visit) }
	if keys == nil {
		return m.explain(t, run(statement))
	}
	return m.explain(t, m.where(t, statement, keys, run))
}
