package runner

import (
	"testing"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

func TestOnlyAPushedPluginThatFailedOnATableIsRolledBack(t *testing.T) {
	config := &conf.Instance{
		Plugins: []conf.Plugin{{Use: "mask"}, {Use: "./local.wasm"}, {Use: "store:tidy"}},
		Outputs: []conf.Output{{Plugins: []conf.Plugin{{Use: "store:stamp"}}}},
	}
	failed := func(name, table string) error { return &plugin.Error{Plugin: name, Table: table, Reason: "a bad row"} }
	for name, c := range map[string]struct {
		err  error
		want fault.Fix
	}{
		"pushed":             {failed("tidy", "shop.t"), fault.RollBack("tidy")},
		"pushed, of outputs": {failed("stamp", "shop.t"), fault.RollBack("stamp")},
		"stock":              {failed("mask", "shop.t"), fault.Fix{}},
		"from a file":        {failed("local", "shop.t"), fault.Fix{}},
		"while loading":      {failed("tidy", ""), fault.Fix{}},
		"with another fix":   {fault.Resync("shop.t").Errorf("%w", failed("tidy", "shop.t")), fault.Resync("shop.t")},
	} {
		if got := fault.Of(withRollBack(fault.Haltf("%w", c.err), config)); got.Fix != c.want || got.Kind != fault.Halt || got.Reason != c.err.Error() {
			t.Errorf("%s: got %+v", name, *got)
		}
	}
}
