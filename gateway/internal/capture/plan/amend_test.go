package plan

import (
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/wasm"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

func TestACandidateIsNotGivenAnotherPluginsSecret(t *testing.T) {
	host, err := plugin.NewHost("")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = host.Close() })
	live := &Definition{modules: map[string][]byte{}}
	add := func(use, key string, module wasm.Module) {
		digest := store.Digest(module.Bytes())
		live.modules[digest] = module.Bytes()
		live.Plugins = append(live.Plugins, conf.Plugin{Use: use, SHA256: digest, With: map[string]any{key: "hunter2"}})
	}
	declaring := wasm.Module{Settings: wasm.Declare("column", "key")}
	add("sign.wasm", "key", declaring)
	add("store:seal", "key", declaring)
	add("tidy.wasm", "Column", declaring)
	add("silent.wasm", "column", wasm.Module{})
	live.Plugins = append(live.Plugins, conf.Plugin{Use: "mask", With: map[string]any{"key": "hunter2"}})
	for _, test := range []struct {
		replace   string
		candidate conf.Plugin
		allowed   bool
	}{
		{"sign", conf.Plugin{Use: "sign.wasm"}, false},
		{"sign", conf.Plugin{Use: "store:echo"}, false},
		{"silent", conf.Plugin{Use: "silent.wasm"}, false},
		{"mask", conf.Plugin{Use: "mask"}, true},
		{"mask", conf.Plugin{Use: "echo.wasm", With: map[string]any{}}, true},
		{"seal", conf.Plugin{Use: "seal.wasm"}, true},
		{"tidy", conf.Plugin{Use: "tidy.wasm"}, true},
	} {
		_, replaced, err := live.Amend(t.Context(), host, test.replace, test.candidate, []byte("module"))
		if replaced != test.allowed || (err == nil) != test.allowed {
			t.Errorf("%+v: replaced is %t, with %v", test, replaced, err)
		}
	}
}
