package charset

import (
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"
)

func TestAnyBytesGiveValidUTF8(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		src := rapid.SliceOf(rapid.OneOf(rapid.Byte(), rapid.ByteMin(0x80), rapid.SampledFrom([]byte("09\x8f\xd8\xdc\xed")))).Draw(t, "src")
		for name, set := range byName {
			if got := set.AppendUTF8([]byte("é"), src); !utf8.Valid(got) || string(got[:2]) != "é" {
				t.Fatalf("%s gives %+q", name, got)
			}
		}
	})
}

func TestBrokenText(t *testing.T) {
	for _, c := range []struct{ set, src, want string }{
		{"UTF8", "a\xed\xa0\x80b", "a\ufffdb"},
		{"utf8mb4", "a\xe4\xb8", "a??"},
		{"ucs2", "\xd8\x3d\xde\x00", "\ufffd\ufffd"},
		{"utf16", "\xd8\x3d\x00a\x00", "\ufffda?"},
		{"gbk", "\xd6\xd0\xd6'", "中?'"},
		{"latin1", "sixteen plain bytes and \x81\xe9", "sixteen plain bytes and \u0081é"},
	} {
		set, _ := Lookup(c.set)
		if got := string(set.AppendUTF8(nil, []byte(c.src))); got != c.want {
			t.Errorf("%s %q gives %+q, want %+q", c.set, c.src, got, c.want)
		}
	}
}
