package plugin

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
	sdk "github.com/sluice-cdc/sluice/sdk/plugin"
)

// host is shared, and keeps its cache on disk, so that each module is compiled once.
var (
	host     *Host
	cacheDir string
	txn      = &change.Txn{Source: "shop", ID: "binlog.000001:4", Time: time.Unix(1_800_000_000, 0)}
	// longLimits keeps a loaded machine from failing a test that is not about time.
	longLimits = conf.Limits{Time: time.Minute}
)

func TestMain(m *testing.M) {
	var err error
	if cacheDir, err = os.MkdirTemp("", "sluice-plugins"); err == nil {
		host, err = NewHost(cacheDir)
	}
	if err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := errors.Join(host.Close(), os.RemoveAll(cacheDir)); err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func fromYAML[T any](text string) (v T) {
	return must(v, yaml.Unmarshal([]byte(text), &v))
}

// stockSpecs reads "mask {...} | route {...}".
func stockSpecs(text string) (specs []Spec) {
	for step := range strings.SplitSeq(text, " | ") {
		use, with, _ := strings.Cut(step, " ")
		use, onError, _ := strings.Cut(use, ":")
		specs = append(specs, Spec{Plugin: conf.Plugin{Use: use, OnError: onError, Limits: longLimits, With: fromYAML[map[string]any](with)}})
	}
	return specs
}

func load(t testing.TB, env Env, specs ...Spec) *Chain {
	t.Helper()
	chain, err := host.Load(t.Context(), specs, env)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(chain.Close)
	return chain
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if _, ok := errors.AsType[*Error](err); !ok {
		t.Fatalf("got %v, want an *Error", err)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q:\n%v", part, err)
		}
	}
}

var kinds = map[string]abi.Kind{
	"int": abi.Int, "bigint": abi.Int, "tinyint": abi.Int, "bit": abi.Uint, "float": abi.Float, "double": abi.Double,
	"decimal": abi.Decimal, "char": abi.Text, "varchar": abi.Text, "text": abi.Text, "enum": abi.Text, "blob": abi.Bytes, "longblob": abi.Bytes,
	"date": abi.Date, "time": abi.Time, "datetime": abi.DateTime, "timestamp": abi.Timestamp, "json": abi.JSON, "vector": abi.Vector,
}

func parseName(text string) (n schema.Name) {
	n.Schema, n.Table, _ = strings.Cut(text, ".")
	return n
}

// parseTable reads "shop.user id int key, email text null".
func parseTable(text string) *change.Table {
	name, columns, _ := strings.Cut(text, " ")
	n := parseName(name)
	table := &change.Table{Table: abi.Table{Schema: n.Schema, Name: n.Table}, Origin: &schema.Table{Name: n}}
	for i, column := range strings.Split(columns, ", ") {
		words := strings.Fields(column)
		base, _, _ := strings.Cut(words[1], "(")
		table.Columns = append(table.Columns, abi.Column{Name: words[0], Type: words[1], Kind: kinds[base], Nullable: strings.HasSuffix(column, " null")})
		table.From = append(table.From, i)
		if strings.HasSuffix(column, " key") {
			table.Key = append(table.Key, i)
		}
	}
	return table
}

func showTable(table *change.Table) string {
	var columns []string
	for _, c := range table.Columns {
		columns = append(columns, c.Name+" "+c.Type+map[bool]string{true: " null"}[c.Nullable])
	}
	for _, i := range table.Key {
		columns[i] += " key"
	}
	return nameOf(table).String() + " " + strings.Join(columns, ", ")
}

// appendRow reads "1|ann|NULL|_", where _ is absent.
func appendRow(buf []byte, columns []abi.Column, text string) []byte {
	buf, start := codec.StartRow(buf, len(columns))
	for i, field := range strings.Split(text, "|") {
		v := sdk.Text(field)
		switch kind := columns[i].Kind; {
		case field == "NULL":
			v = sdk.Null()
		case field == "_":
			v = sdk.Value{State: abi.Absent}
		case kind == abi.Int:
			v = sdk.Int(must(strconv.ParseInt(field, 10, 64)))
		case kind == abi.Uint:
			v = sdk.Uint(must(strconv.ParseUint(field, 10, 64)))
		case kind == abi.Float:
			v = sdk.Float(float32(must(strconv.ParseFloat(field, 32))))
		case kind == abi.Double:
			v = sdk.Double(must(strconv.ParseFloat(field, 64)))
		}
		buf = append(buf, v.Data...)
		codec.EndValue(buf, start, i, v.State)
	}
	return buf
}

func showRow(row codec.Row, columns []abi.Column) string {
	fields := make([]string, len(columns))
	for i, c := range columns {
		data, state := row.Value(i, len(columns))
		fields[i] = [...]string{sdk.Value{Kind: c.Kind, State: state, Data: data}.String(), "NULL", "_"}[state]
	}
	return strings.Join(fields, "|")
}

// batch makes a change of each text. An update is "before => after".
func batch(table *change.Table, op abi.Op, changes ...string) *change.Routed {
	in := &change.Routed{Batch: change.Batch{Table: table, Op: op}}
	for i, text := range changes {
		for image := range strings.SplitSeq(text, " => ") {
			in.Data = appendRow(in.Data, table.Columns, image)
		}
		in.Index = append(in.Index, uint64(i))
	}
	return in
}

// show gives a line for each change, message and failure: its subject, its index and its content.
func show(out *Result) []string { return showAs(0, out) }

// showAs also names each operation other than op, if that is given.
func showAs(op abi.Op, out *Result) (lines []string) {
	for _, part := range out.Routed {
		prefix := strings.TrimPrefix(part.Subject+" #", " ")
		if part.Raw != nil {
			lines = append(lines, fmt.Sprintf("%s%d raw %s", prefix, part.Index[0], part.Raw))
			continue
		}
		if op != 0 && part.Op != op {
			prefix = part.Op.String() + " " + prefix
		}
		columns, rest := part.Table.Columns, part.Data
		for _, index := range part.Index {
			var before, after codec.Row
			var images []string
			before, after, rest = codec.CutChange(rest, part.Op, len(columns))
			for _, row := range []codec.Row{before, after} {
				if row != nil {
					images = append(images, showRow(row, columns))
				}
			}
			lines = append(lines, fmt.Sprintf("%s%d %s", prefix, index, strings.Join(images, " => ")))
		}
		if len(rest) > 0 {
			panic("a part has more data than indexes")
		}
	}
	for _, f := range out.Failed {
		lines = append(lines, fmt.Sprintf("#%d failed in %s: %s", f.Index, f.Plugin, f.Reason))
	}
	return lines
}
