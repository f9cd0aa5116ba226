package plan

import (
	"testing"

	"github.com/sluice-cdc/sluice/conf"
)

func TestACandidateIsNotGivenAnotherPluginsSecret(t *testing.T) {
	secret := map[string]any{"key": "hunter2"}
	live := &Definition{modules: map[string][]byte{}, Plugins: []conf.Plugin{
		{Use: "mask", With: secret}, {Use: "sign.wasm", With: secret}, {Use: "store:seal", With: secret}, {Use: "tidy.wasm", With: map[string]any{"column": "email"}},
	}}
	for _, test := range []struct {
		replace   string
		candidate conf.Plugin
		allowed   bool
	}{
		{"mask", conf.Plugin{Use: "mask.wasm"}, false},
		{"mask", conf.Plugin{Use: "store:echo"}, false},
		{"sign", conf.Plugin{Use: "sign.wasm"}, false},
		{"mask", conf.Plugin{Use: "mask"}, true},
		{"mask", conf.Plugin{Use: "echo.wasm", With: map[string]any{}}, true},
		{"seal", conf.Plugin{Use: "seal.wasm"}, true},
		{"tidy", conf.Plugin{Use: "tidy.wasm"}, true},
	} {
		if _, replaced, err := live.Amend(test.replace, test.candidate, []byte("module")); replaced != test.allowed || (err == nil) != test.allowed {
			t.Errorf("%+v: replaced is %t, with %v", test, replaced, err)
		}
	}
}
