package mask

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/sdk/plugin"
)

// redactDecoded does to a decoded document what the paths $**.a and $[last].* do to its text.
func redactDecoded(document any) {
	last := document
	if cells, ok := document.([]any); ok && len(cells) > 0 {
		last = cells[len(cells)-1]
	}
	var walk func(value any, all bool)
	walk = func(value any, all bool) {
		members, _ := value.(map[string]any)
		for key, member := range members {
			if walk(member, false); member != nil && (all || key == "a") {
				members[key] = stars
			}
		}
		cells, _ := value.([]any)
		for _, cell := range cells {
			walk(cell, false)
		}
	}
	walk(document, false)
	walk(last, true)
}

func FuzzPathsAgreeWithDecoding(f *testing.F) {
	for _, seed := range []string{
		` [ {"a":1,"b":{"\u0061":[2, {"a":null}],"a":true}} , {"c":"\\\"]","d":null,"e":-1.5e3} ] `,
		`{"a":{"a":{}},"":[]}`, `[[],[1]]`, "7\n", `"a"`, `{"a":1`, " ",
		strings.Repeat(`[{"b":`, 4999) + `{"a":1}` + strings.Repeat("}]", 4999),
	} {
		f.Add(seed)
	}
	all, err := parseRules(config{Columns: map[string]string{"s.t.c->$**.a": "redact", "s.t.c->$****.a": "redact", "s.t.c->$[last].*": "redact"}})
	if err != nil {
		f.Fatal(err)
	}
	decode := func(text []byte) (document any) {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		if !json.Valid(text) || decoder.Decode(&document) != nil {
			return stars
		}
		return document
	}
	hide := all.method("c").hide
	f.Fuzz(func(t *testing.T, text string) {
		got, want := hide(plugin.Text(text)).Data, decode([]byte(text))
		if redactDecoded(want); text != "" && (!json.Valid(got) || !reflect.DeepEqual(decode(got), want)) {
			t.Errorf("%s became %s", text, got)
		}
	})
}
