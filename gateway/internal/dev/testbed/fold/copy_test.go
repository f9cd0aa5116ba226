package fold

import (
	"maps"
	"testing"

	"github.com/sluice-cdc/sluice/sdk/abi"
)

func TestACopyMayDifferOnlyInSpelling(t *testing.T) {
	columns := []abi.Column{{Name: "f", Kind: abi.Double}, {Name: "d", Kind: abi.Decimal}, {Name: "b", Kind: abi.Bytes}, {Name: "j", Kind: abi.JSON}, {Name: "n", Kind: abi.JSON}}
	selected := []Row{{"f": "1000000000000000000000", "d": Text("1.50"), "b": Text("AP8="), "j": Text(`{"b": 1.0, "a": 9007199254740993}`), "n": Null}}
	same := map[string]*string{"f": new("1e+21"), "d": new("1.50"), "b": new("\x00\xff"), "j": new(`{"a":9007199254740993,"b":1}`), "n": nil}
	if err := CompareCopy(columns, []map[string]*string{same}, selected); err != nil {
		t.Error(err)
	}
	if CompareCopy(columns, []map[string]*string{same, same}, selected) == nil {
		t.Error("a repeated row went unnoticed")
	}
	for column, text := range map[string]string{"f": "1e+22", "d": "1.5", "b": "\x00", "j": `{"a":9007199254740992,"b":1}`, "n": "null"} {
		wrong := maps.Clone(same)
		if wrong[column] = &text; CompareCopy(columns, []map[string]*string{wrong}, selected) == nil {
			t.Errorf("%q in %s went unnoticed", text, column)
		}
	}
}
