package clickhouse

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
)

// ClickHouse's error codes.
const (
	unsupportedMethod  = 1
	notImplemented     = 48
	unknownTable       = 60
	unknownDatabase    = 81
	readOnly           = 164
	violatedConstraint = 469
	noDefinition       = 390
	accessDenied       = 497
	loginFailed        = 516
)

var (
	errBadReply = errors.New("the server's reply is not in the format that was asked for")
	errorCode   = regexp.MustCompile(`^Code: (\d+)`)
)

func code(err error) (number int) {
	if reply, ok := errors.AsType[*httpapi.Error](err); ok {
		if match := errorCode.FindSubmatch(reply.Body); match != nil {
			number, _ = strconv.Atoi(string(match[1]))
		}
	}
	return number
}

// open sends a statement of one line, and the rows that follow it if it is an INSERT.
func (c *target) open(ctx context.Context, body []byte) (io.ReadCloser, error) {
	statement, _, _ := bytes.Cut(body, []byte("\n"))
	// Without wait_end_of_query, an error can follow the status 200 and look like rows.
	// Inserts need no setting against deduplication, as their versions make them all differ.
	path := "/?wait_end_of_query=1&select_sequential_consistency=1&max_query_size=" + strconv.Itoa(max(2*len(statement), 1<<18))
	if c.modern() {
		path += "&async_insert=0&max_partitions_per_insert_block=0"
	}
	reply, err := c.client.Open(ctx, http.MethodPost, path, "application/octet-stream", body)
	if number := code(err); !fault.IsHalt(err) && (number == readOnly || number == accessDenied || number == loginFailed) {
		return nil, fault.Haltf("%w; check the sink's user and password, and what that user may do", err)
	}
	return reply, err
}

func (c *target) post(ctx context.Context, body []byte) ([]byte, error) {
	reply, err := c.open(ctx, body)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	return io.ReadAll(reply)
}

func (c *target) exec(ctx context.Context, format string, args ...any) error {
	_, err := c.post(ctx, fmt.Appendf(nil, format, args...))
	return err
}

// query calls row for each row of a SELECT. It must read all of the row's values.
func (c *target) query(ctx context.Context, sql string, row func(*reader) error) error {
	reply, err := c.open(ctx, []byte(sql+" FORMAT RowBinary"))
	if err != nil {
		return err
	}
	defer reply.Close()
	r := &reader{input: bufio.NewReader(reply)}
	for r.err == nil {
		if _, err := r.input.Peek(1); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := row(r); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %w", errBadReply, r.err)
}

// texts selects expressions as text. The rest of the query begins with FROM.
func (c *target) texts(ctx context.Context, rest string, expressions ...string) (rows [][]string, err error) {
	err = c.query(ctx, "SELECT toString("+strings.Join(expressions, "), toString(")+") "+rest, func(r *reader) error {
		row := make([]string, len(expressions))
		for i := range row {
			row[i] = r.text()
		}
		rows = append(rows, row)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// reader reads RowBinary. After an error it gives zeros.
type reader struct {
	input *bufio.Reader
	err   error
}

func (r *reader) bytes(n int) []byte {
	data := make([]byte, n)
	if r.err == nil {
		_, r.err = io.ReadFull(r.input, data)
	}
	return data
}

func (r *reader) length() int {
	const longest = 1 << 30
	var n uint64
	if r.err == nil {
		if n, r.err = binary.ReadUvarint(r.input); n > longest {
			n, r.err = 0, errors.New("a value is too long")
		}
	}
	return int(n)
}

func (r *reader) text() string { return string(r.bytes(r.length())) }

func quoteName(name string) string { return quote(name, '`') }

func quoteText(text string) string { return quote(text, '\'') }

func quoteTable(name schema.Name) string { return quoteName(name.Schema) + "." + quoteName(name.Table) }

// quote gives plain ASCII on one line, whatever the bytes are.
func quote(text string, mark byte) string {
	quoted := append(make([]byte, 0, len(text)+2), mark)
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == mark || b == '\\' {
			quoted = fmt.Appendf(quoted, `\x%02X`, b)
		} else {
			quoted = append(quoted, b)
		}
	}
	return string(append(quoted, mark))
}

var escapes = strings.NewReplacer(`\\`, `\`, `\'`, "'", "\\`", "`", `\t`, "\t", `\n`, "\n", `\r`, "\r", `\0`, "\x00", `\b`, "\b", `\f`, "\f")

// unquote reads a name or a string as the server prints it.
func unquote(text string) string {
	if len(text) < 2 || text[0] != '`' && text[0] != '\'' {
		return text
	}
	return escapes.Replace(text[1 : len(text)-1])
}
