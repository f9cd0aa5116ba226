package sqltext

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
)

// Every character up to U+00FF, at every place in the words that are checked together, against encoding/json.
func TestAppend(t *testing.T) {
	for r := range rune(256) {
		for before := range 27 {
			for _, after := range []string{"", "!#]", "😀 [\\", strings.Repeat("é", 9)} {
				text := strings.Repeat("a", before) + string(r) + after
				var want bytes.Buffer
				plain := json.NewEncoder(&want)
				plain.SetEscapeHTML(false)
				if err := plain.Encode(text); err != nil {
					t.Fatal(err)
				}
				if got := string(AppendJSON(nil, []byte(text))); got+"\n" != want.String() {
					t.Fatalf("got %s, want %s", got, &want)
				}
				if got := string(QuoteJSON([]byte("\n"+text), 1)); got+"\n" != "\n"+want.String() {
					t.Fatalf("in place: got %s, want %s", got, &want)
				}
			}
		}
	}
}
