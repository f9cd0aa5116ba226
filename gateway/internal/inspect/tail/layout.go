package tail

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/mattn/go-runewidth"

	"github.com/sluice-cdc/sluice/gateway/internal/inspect/jsonrow"
)

const (
	maxValueWidth = 48
	maxTextWidth  = 400 // of a statement, or of a plugin's message
	maxHexBytes   = 32
	leadIn        = 12 // characters kept before the point where two long values part
	maxWidthsKept = 10_000
	gap           = "  "
)

// SGR parameters.
const (
	plain  = ""
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	blue   = "34"
	purple = "35"
	cyan   = "36"
)

var opColours = map[string]string{"insert": green, "update": yellow, "delete": red, "ddl": purple, "snapshot": cyan, "emit": blue}

// field is text with its width on a terminal, which its colour codes do not add to.
type field struct {
	slot  string // fields in the same slot line up
	text  string
	width int
}

// layout aligns lines as they come: each slot is as wide as the widest field it has held.
type layout struct {
	colour        bool
	zone          *time.Location
	widths        map[string]int
	firstInstance string
	manyInstances bool
}

func (l *layout) add(f field, style, text string) field {
	f.width += runewidth.StringWidth(text)
	if l.colour && style != plain {
		text = "\x1b[" + style + "m" + text + "\x1b[0m"
	}
	f.text += text
	return f
}

func (l *layout) lines(m *Message, d *document) []string {
	head := l.head(d.TS, d.Op, l.add(field{slot: "table"}, bold, l.name(m.Instance, strings.TrimSuffix(d.Schema+"."+d.Table, "."))))
	if m.isRouted(d) {
		head = append(head, l.add(field{slot: "subject"}, blue, "→ "+printable(m.Subject)))
	}
	var rows [][]field
	switch {
	case d.SQL != "":
		sql := runewidth.Truncate(printable(strings.Join(strings.Fields(d.SQL), " ")), maxTextWidth, "…")
		rows = append(rows, append(head, l.add(field{}, purple, sql)))
	case len(d.Rows) == 0:
		rows = append(rows, append(head, l.add(field{}, dim, printable(cmp.Or(d.Phase, d.Txn.ID)))))
	}
	for _, row := range d.Rows {
		if row.Before != nil && row.After != nil {
			rows = append(rows, slices.Concat(head, l.update(d, row.Before, row.After)))
		} else {
			rows = append(rows, slices.Concat(head, l.cells(d, slices.Concat(row.Before, row.After))))
		}
	}
	for i := 0; d.Cause != "" && i < len(rows); i++ {
		rows[i] = append(slices.Clip(rows[i]), l.add(field{}, dim, "("+printable(d.Cause)+")"))
	}
	return l.align(l.markRepeats(m, rows))
}

func (l *layout) markRepeats(m *Message, rows [][]field) [][]field {
	for i := 0; m.Replay != "" && i < len(rows); i++ {
		rows[i] = append(slices.Clip(rows[i]), l.add(field{}, yellow, "(repeat: "+printable(m.Replay)+")"))
	}
	return rows
}

// emitted keeps the subject out of the tables' slot, which it would widen for good.
func (l *layout) emitted(m *Message) []string {
	head := l.head(m.Stored, "emit", l.add(field{slot: "emit"}, bold, l.name(m.Instance, m.Subject)))
	text, note := excerpt(m.Payload)
	if text != "" {
		head = append(head, l.add(field{}, plain, text))
	}
	if note != "" {
		head = append(head, l.add(field{}, dim, note))
	}
	return l.align(l.markRepeats(m, [][]field{head}))
}

// excerpt gives a payload as one line of bounded length, and a note unless that is all of it as text.
func excerpt(payload []byte) (text, note string) {
	if !utf8.Valid(payload) {
		if text = hex.EncodeToString(payload[:min(len(payload), maxHexBytes)]); len(payload) > maxHexBytes {
			text += "…"
		}
		return "0x" + text, fmt.Sprintf("(binary, %s)", humanize.IBytes(uint64(len(payload))))
	}
	var compact bytes.Buffer
	start, escape := payload, quoted
	if json.Compact(&compact, payload) == nil {
		start, escape = compact.Bytes(), printable
	}
	// Characters without width would pass a limit on the width alone.
	whole := escape(strings.ToValidUTF8(string(start[:min(len(start), maxTextWidth*utf8.UTFMax)]), ""))
	if text = runewidth.Truncate(whole, maxTextWidth, "…"); text != whole || len(start) > maxTextWidth*utf8.UTFMax {
		note = fmt.Sprintf("(%s)", humanize.IBytes(uint64(len(payload))))
	}
	return text, note
}

func (l *layout) name(instance, name string) string {
	l.firstInstance = cmp.Or(l.firstInstance, instance)
	if l.manyInstances = l.manyInstances || instance != l.firstInstance; l.manyInstances {
		name = instance + "/" + name
	}
	return printable(name)
}

func (l *layout) head(at time.Time, op string, name field) []field {
	return []field{
		l.add(field{}, dim, at.In(l.zone).Format("15:04:05.000")),
		l.add(field{slot: "op"}, opColours[op], runewidth.FillRight(printable(op), len("insert"))),
		name,
	}
}

func (l *layout) label(d *document, column string) field {
	return l.add(field{slot: d.Schema + "\x00" + d.Table + "\x00" + column}, dim, printable(column)+"=")
}

func (l *layout) cells(d *document, row jsonrow.Row) []field {
	fields := make([]field, len(row))
	for i, c := range row {
		fields[i] = l.add(l.label(d, c.Name), plain, shorten(show(c.Value)))
	}
	return fields
}

// update shows the key, then each column that changed. Without a key, all the columns identify the row.
func (l *layout) update(d *document, before, after jsonrow.Row) []field {
	var identity jsonrow.Row
	for _, c := range before {
		now := after.Get(c.Name)
		if (len(d.Key) == 0 || slices.Contains(d.Key, c.Name)) && (now == nil || bytes.Equal(now, c.Value)) {
			identity = append(identity, c)
		}
	}
	fields := l.cells(d, identity)
	for _, c := range after {
		if was := before.Get(c.Name); was == nil { // as in a view's row, or under MINIMAL
			fields = append(fields, l.add(l.add(field{}, dim, printable(c.Name)+"="), green, shorten(show(c.Value))))
		} else if !bytes.Equal(was, c.Value) {
			from, to := fromDifference(show(was), show(c.Value))
			change := l.add(field{}, dim, printable(c.Name)+"=")
			fields = append(fields, l.add(l.add(l.add(change, red, shorten(from)), dim, " → "), green, shorten(to)))
		}
	}
	if len(fields) == len(identity) {
		fields = append(fields, l.add(field{}, dim, "(no visible change)"))
	}
	return fields
}

func (l *layout) align(rows [][]field) []string {
	if l.widths == nil || len(l.widths) > maxWidthsKept {
		l.widths = map[string]int{}
	}
	for _, f := range slices.Concat(rows...) {
		if f.slot != "" {
			l.widths[f.slot] = max(l.widths[f.slot], f.width)
		}
	}
	lines := make([]string, len(rows))
	for i, row := range rows {
		var line strings.Builder
		for _, f := range row {
			line.WriteString(f.text + strings.Repeat(" ", max(0, l.widths[f.slot]-f.width)) + gap)
		}
		lines[i] = strings.TrimRight(line.String(), " ")
	}
	return lines
}

func show(value json.RawMessage) string {
	var text string
	switch {
	case string(value) == "null":
		return "NULL"
	case json.Unmarshal(value, &text) != nil:
		return printable(string(value))
	}
	return quoted(text)
}

// quoted quotes text only where it could be misread without.
func quoted(text string) string {
	if slices.Contains([]string{"", "NULL"}, text) || text != printable(text) || text != strings.TrimSpace(text) ||
		strings.Contains(text, gap) || strings.Contains(text, "→") || strings.HasPrefix(text, `"`) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

// printable escapes control and formatting characters, so that data cannot drive the terminal.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

func shorten(text string) string { return runewidth.Truncate(text, maxValueWidth, "…") }

// fromDifference drops the start that two long values share, so that shortening does not hide the change.
func fromDifference(a, b string) (string, string) {
	if shorten(a) == a && shorten(b) == b {
		return a, b
	}
	x, y := []rune(a), []rune(b)
	shared := 0
	for shared < min(len(x), len(y)) && x[shared] == y[shared] {
		shared++
	}
	if shared <= leadIn {
		return a, b
	}
	return "…" + string(x[shared-leadIn:]), "…" + string(y[shared-leadIn:])
}
