package docid

import (
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

func TestKeysNeverShareAnID(t *testing.T) {
	columns := []sink.Column{{Column: abi.Column{Kind: abi.Text}}, {Column: abi.Column{Kind: abi.Bytes}}}
	id := func(text string, key ...int) string {
		return Of(&sink.Table{Columns: columns, Key: key}, sink.Row{{Text: text}, {Text: text}})
	}
	if got := []string{id("a b:é", 0), id("a\xff", 1), id("a:", 0, 1)}; strings.Join(got, " | ") != "a b:é | a%FF | a%3A:a%3A" {
		t.Errorf("the IDs are %q", got)
	}
	long := strings.Repeat("x", maxBytes+1)
	for _, key := range [][]int{{0}, {1}, {0, 1}} {
		seen := map[string]string{}
		for _, text := range []string{"", " ", "%", "a", "A", "a ", "a%20", "\xff", "\xfe", "sha256", long, long[1:], long + "y", id("", 0), id(long, 0)} {
			got := id(text, key...)
			if other, taken := seen[got]; taken || got == "" || len(got) > maxBytes {
				t.Errorf("key %v: %q has the ID %q, and %q had it: %v", key, text, got, other, taken)
			}
			seen[got] = text
		}
	}
}
