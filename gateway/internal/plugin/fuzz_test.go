package plugin

import (
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// FuzzReplies holds that whatever plan and edits are accepted, only valid rows and subjects come out.
func FuzzReplies(f *testing.F) {
	table := parseTable("a.b id int key, name text null, doc json, at timestamp, price decimal")
	row := "1|ann|{}|2026-12-25T10:00:00.5Z|1.50"
	in := batch(table, abi.Update, row+" => "+row, row+" => 2|NULL|_|_|0")
	var shape, edits codec.Writer
	shape.U8(codec.PlanProcess | codec.PlanShape)
	shape.Indexes([]int{1})
	shape.Name("c", "d")
	shape.U32(3)
	for source, column := range table.Columns[:3] {
		shape.Column(column)
		if shape.U8(uint8(source)); source == codec.SourceAdded {
			shape.Value([]byte("[1]"), abi.Present)
		} else {
			shape.U32(source)
		}
	}
	shape.Indexes([]int{0})
	for image := range uint8(2) {
		edits = append(edits, codec.EditSet, 0, 0, 0, 0, image, 1, 0, 0, 0)
		edits.Value([]byte("x"), abi.Present)
	}
	for _, tag := range []uint8{codec.EditRoute, codec.EditCopy, codec.EditEmit} {
		edits = append(edits, tag, 0, 0, 0, 0)
		edits.Str("e.f")
	}
	edits.Str("message")
	f.Add([]byte(shape), []byte(edits))
	f.Add([]byte("\x01"+first), append([]byte(edits), "\x01\x01\x00\x00\x00"...))
	f.Add(append([]byte{shape[0] | codec.PlanSplits}, shape[1:]...), append([]byte(edits), codec.EditRow, 0, 0, 0, 0, abi.After, 0, 0, 0, 0))

	s := &stage{onError: "skip", limits: conf.Limits{Output: 4096}}
	f.Fuzz(func(t *testing.T, planned, edited []byte) {
		_, _, _ = readLookup(edited)
		_, _ = readDDL(&codec.Reader{Rest: edited}, &change.DDL{Name: nameOf(table)})
		p, err := readPlan(&codec.Reader{Rest: planned}, table)
		if err != nil {
			return
		}
		var out Result
		w, st := &out.work, &step{plan: p, stage: s}
		w.begin(txn, in, len(table.Columns))
		w.prepare(st)
		w.writeRequest(st, 1, w.now.items)
		if w.apply(st, w.now.items, &codec.Reader{Rest: edited}) != nil {
			return
		}
		if w.next.size() > w.now.size()+int(s.limits.Output) {
			t.Fatalf("the batch grew to %d", w.next.size())
		}
		w.advance(w.failed)
		out.gather(change.Routed{Batch: change.Batch{Table: p.out, Op: in.Op}})
		for _, part := range out.Routed {
			checkPart(t, part)
		}
	})
}

func checkPart(t *testing.T, part change.Routed) {
	if part.Subject != "" && !change.ValidSubject(part.Subject) {
		t.Fatalf("the subject %q", part.Subject)
	}
	columns, rows := part.Table.Columns, 0
	for rest := part.Data; len(rest) > 0; rows++ {
		var row codec.Row
		row, rest = codec.CutRow(rest, len(columns))
		for i, c := range columns {
			if data, state := row.Value(i, len(columns)); state == abi.Present && !validValue(c.Kind, data) || state == abi.Null && !c.Nullable {
				t.Fatalf("%+v holds %q in state %d", c, data, state)
			}
		}
	}
	images := 1
	if part.Op == abi.Update {
		images = 2
	}
	if part.Raw == nil && rows != images*len(part.Index) {
		t.Fatalf("%d rows for %d changes of the operation %s", rows, len(part.Index), part.Op)
	}
}

// FuzzModule holds that no file brings the host down or keeps it busy.
func FuzzModule(f *testing.F) {
	f.Add(assembly{Edits: "\x00"}.spec("").Wasm)
	f.Add(assembly{Process: forever, Tables: wasm.Section("\x04", "\x70\x00\x01"), Pages: 2}.spec("").Wasm)
	h := must(NewHost(""))
	f.Fuzz(func(t *testing.T, file []byte) {
		spec := Spec{Plugin: conf.Plugin{Use: "fuzzed", Limits: conf.Limits{Time: 20 * time.Millisecond, Memory: 32 << 20}}, Wasm: file}
		chain, err := h.Load(t.Context(), []Spec{spec}, Env{})
		if err == nil {
			defer chain.Close()
			var binding *Binding
			if binding, err = chain.Bind(t.Context(), users); err == nil {
				err = binding.Process(t.Context(), txn, batch(users, abi.Insert, "1|ann|a@b"), new(Result))
			}
		}
		if err != nil {
			wantError(t, err, "plugin fuzzed")
		}
	})
}

func TestValidValue(t *testing.T) {
	for kind, c := range map[string]struct{ good, bad []string }{
		"int":       {[]string{"12345678"}, []string{"", "1234"}},
		"float":     {[]string{"\x00\x00\x80\x3f"}, []string{"\x00\x00\x80\x7f", "12345678"}},
		"double":    {[]string{"12345678"}, []string{"\x00\x00\x00\x00\x00\x00\xf0\xff", "1234"}},
		"vector":    {[]string{"", "12345678"}, []string{"12345", "1234\x00\x00\xc0\x7f"}},
		"decimal":   {[]string{"0", "-12.50"}, []string{"", "-", "1.", ".5", "1e3", `1"`}},
		"date":      {[]string{"0000-00-00"}, []string{"2026-1-1", "2026-12-25 "}},
		"time":      {[]string{"-838:59:59", "00:00:00.000001"}, []string{"1:00:00", "00:00:00.", "00:00:00.1234567"}},
		"datetime":  {[]string{"2026-12-25 10:00:00.5"}, []string{"2026-12-25T10:00:00", "2026-12-25"}},
		"timestamp": {[]string{"2026-12-25T10:00:00Z"}, []string{"2026-12-25T10:00:00", "2026-12-25T10:00:00.xZ"}},
		"json":      {[]string{`{"a": 1}`}, []string{"", "{", "\"\xff\""}},
	} {
		for i, value := range append(c.good, c.bad...) {
			if want := i < len(c.good); validValue(kinds[kind], []byte(value)) != want {
				t.Errorf("%s %q: want valid = %v", kind, value, want)
			}
		}
	}
}
