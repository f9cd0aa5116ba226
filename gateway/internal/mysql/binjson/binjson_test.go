package binjson

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"unicode/utf8"
)

// The decode package holds this one against real servers. Here is what no server writes.

// sample is {"a": [1, "xy"], "b": 1.5}.
const sample = "\x00\x02\x00\x29\x00\x12\x00\x01\x00\x13\x00\x01\x00\x02\x14\x00\x0b\x21\x00ab" +
	"\x02\x00\x0d\x00\x05\x01\x00\x0c\x0a\x00\x02xy" + "\x00\x00\x00\x00\x00\x00\xf8\x3f"

func diff(op byte, path string) string {
	text := string([]byte{op, byte(len(path))}) + path
	if op != remove {
		text += "\x03\x05\x07\x00" // 7
	}
	return text
}

// nested returns arrays within arrays, each with width entries that all point at the next.
func nested(depth, width int) []byte {
	inner := []byte{0, 0, 4, 0}
	for range depth - 1 {
		start := uint16(4 + 3*width)
		outer := binary.LittleEndian.AppendUint16([]byte{byte(width), 0}, start+uint16(len(inner)))
		for range width {
			outer = binary.LittleEndian.AppendUint16(append(outer, smallArray), start)
		}
		inner = append(outer, inner...)
	}
	return append([]byte{smallArray}, inner...)
}

func TestLimits(t *testing.T) {
	if text, err := MySQL.Append(nil, nested(maxDepth, 1)); err != nil || len(text) != 2*maxDepth {
		t.Errorf("the deepest document gives %s (%v)", text, err)
	}
	if _, err := MySQL.Append(nil, nested(maxDepth+1, 1)); !errors.Is(err, errTooDeep) {
		t.Errorf("a deeper one gives %v", err)
	}
	if text, err := MySQL.Append(nil, nested(60, 2)); !errors.Is(err, errMalformed) || len(text) > 1<<14 {
		t.Errorf("one that doubles at each level gives %d bytes (%v)", len(text), err)
	}
	if _, err := Patch(nested(9, 200), []byte(diff(remove, "$[0]"))); !errors.Is(err, errMalformed) {
		t.Errorf("patching entries that share their bytes gives %v", err)
	}
	for size := 1; size < len(sample); size++ {
		if text, err := MySQL.Append(nil, []byte(sample[:size])); err == nil {
			t.Errorf("the first %d bytes give %s", size, text)
		}
	}
}

func TestPatch(t *testing.T) {
	for diffs, want := range map[string]string{
		diff(insert, "$.aa") + diff(insert, `$.""`):         `{"": 7, "a": [1, "xy"], "b": 1.5, "aa": 7}`,
		diff(insert, "$.a[9]") + diff(remove, "$.a[0]"):     `{"a": ["xy", 7], "b": 1.5}`,
		diff(replace, "$.a[last]") + diff(remove, "$[0].b"): `{"a": [1, 7]}`,
		diff(replace, "$.c"):                                errMisfit.Error(),
		diff(remove, "$.b.c"):                               errMisfit.Error(),
		diff(remove, "$.a[*]"):                              errMalformedDiff.Error(),
		diff(replace, "$.b")[:6]:                            errMalformedDiff.Error(),
	} {
		got, err := Patch([]byte(sample), []byte(diffs))
		if err == nil {
			got, err = MySQL.Append(nil, got)
		}
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != want {
			t.Errorf("%q gives %s, want %s", diffs, got, want)
		}
	}
}

func TestAStyleSpellsScalarsItsOwnWay(t *testing.T) {
	style := MySQL
	style.Double = func(dst []byte, _ float64) []byte { return append(dst, "double"...) }
	style.String = func(dst, text []byte) []byte { return append(dst, strings.ToUpper(string(text))...) }
	if text, err := style.Append(nil, []byte(sample)); string(text) != "{A: [1, XY], B: double}" {
		t.Errorf("got %s (%v)", text, err)
	}
}

func FuzzDocument(f *testing.F) {
	f.Add([]byte(sample), []byte(nil))
	f.Add([]byte(sample), []byte(diff(insert, `$."k\n"`)+diff(replace, "$.a[last-1]")+diff(remove, "$.b")))
	f.Add(nested(4, 2), []byte(diff(insert, "$[1][0]")))
	f.Add([]byte("\x0f\xf6\x05\x05\x02\x80\x13\x5a"), []byte(nil))
	f.Add([]byte("\x0f\x0c\x08\x04\x00\x00\x83\x10\xba\xb2\x19"), []byte(nil))
	f.Fuzz(func(t *testing.T, document, diffs []byte) {
		patched, err := Patch(document, diffs)
		if err != nil {
			return
		}
		text, err := MySQL.Append(nil, patched)
		if len(text) > 400*(len(document)+len(diffs))+2048 {
			t.Fatalf("the text has %d bytes", len(text))
		}
		if err == nil && (!json.Valid(text) || !utf8.Valid(text)) {
			t.Fatalf("%q is not JSON", text)
		}
	})
}
