package plan

import (
	"slices"
	"strings"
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
		if _, _, err := live.Amend(t.Context(), host, Place{Replace: test.replace}, test.candidate, []byte("module")); (err == nil) != test.allowed {
			t.Errorf("%+v: %v", test, err)
		}
	}
	for _, at := range []Place{{Before: "sign"}, {After: "sign"}, {First: true}} {
		amended, _, err := live.Amend(t.Context(), host, at, conf.Plugin{Use: "sign.wasm"}, []byte("module"))
		if err != nil {
			t.Fatal(err)
		}
		if i := slices.IndexFunc(amended.Plugins, func(p conf.Plugin) bool { return p.SHA256 == store.Digest([]byte("module")) }); amended.Plugins[i].With != nil {
			t.Errorf("at %+v it has the settings of its neighbour", at)
		}
	}
}

func TestWhereACandidateStands(t *testing.T) {
	live := &Definition{
		Plugins: []conf.Plugin{{Use: "filter"}, {Use: "mask"}},
		Outputs: []conf.Output{{Prefix: "cdc"}, {Prefix: "search", Plugins: []conf.Plugin{{Use: "mask"}, {Use: "route"}}}},
	}
	const masks = "mask:1 (in the instance's chain), mask:2 (in the chain of output search)"
	merge, mask := conf.Plugin{Use: "merge"}, conf.Plugin{Use: "mask", With: map[string]any{}}
	for _, test := range []struct {
		at          Place
		candidate   conf.Plugin
		chains, say string
	}{
		{Place{}, merge, "filter mask merge mask route", "last in the instance's chain: filter → mask → [merge]"},
		{Place{First: true}, merge, "merge filter mask mask route", "first in the instance's chain: [merge] → filter → mask"},
		{Place{Last: true}, mask, "filter mask mask mask route", "last in the instance's chain: filter → mask → [mask]"},
		{Place{After: "filter"}, merge, "filter merge mask mask route", "after filter in the instance's chain: filter → [merge] → mask"},
		{Place{Before: "route"}, merge, "filter mask mask merge route", "before route in the chain of output search: mask → [merge] → route"},
		{Place{Before: "mask:2"}, merge, "filter mask merge mask route", "before mask:2 in the chain of output search: [merge] → mask → route"},
		{Place{After: "mask", Output: "search"}, merge, "filter mask mask merge route", "after mask in the chain of output search: mask → [merge] → route"},
		{Place{Output: "cdc"}, mask, "filter mask mask mask route", "last in the chain of output cdc: [mask]"},
		{Place{Output: "search"}, mask, "filter mask mask route", "in place of mask in the chain of output search: [mask] → route"},
		{Place{Replace: "mask:1"}, merge, "filter merge mask route", "in place of mask:1 in the instance's chain: filter → [merge]"},
		{Place{Replace: "mask"}, merge, "filter merge merge route", "[merge]; and in place of mask:2 in the chain of output search: [merge] → route"},
		{Place{}, mask, "", "several plugins are named mask"},
		{Place{Before: "mask"}, merge, "", "choose one of " + masks},
		{Place{After: "mask:3"}, merge, "", "choose one of filter (in the instance's chain), " + masks + ", route"},
		{Place{After: "filter", Output: "search"}, merge, "", "choose one of mask (in the chain of output search), route"},
		{Place{After: "mask", Output: "cdc"}, merge, "", "the chain of output cdc is empty"},
		{Place{Output: "other"}, merge, "", "choose one of cdc, search"},
	} {
		var chains string
		amended, said, err := live.Amend(t.Context(), nil, test.at, test.candidate, nil)
		if err != nil {
			said = err.Error()
		} else {
			chains = uses(amended)
		}
		if chains != test.chains || !strings.Contains(said, test.say) {
			t.Errorf("%+v gives %q and says %q", test.at, chains, said)
		}
	}
	if got := uses(live); got != "filter mask mask route" {
		t.Errorf("the live chains became %s", got)
	}
}

func uses(d *Definition) string {
	return strings.Join(convert(d.AllPlugins(), func(p conf.Plugin) string { return p.Use }), " ")
}
