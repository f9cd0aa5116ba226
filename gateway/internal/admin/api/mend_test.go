package api

import "testing"

func TestMend(t *testing.T) {
	for reason, want := range map[string]string{
		"run `sluice verify` on its tables and move on with `sluice cursor set`": "sluice cursor set POSITION --instance shop --member west",
		"take it afresh with `sluice cursor set binlog.000002:4`":                "sluice cursor set binlog.000002:4 --instance shop --member west",
		"run `sluice schema resync 店.书`, or exclude it":                          "sluice schema resync 店.书 --instance shop --member west",
		"run `sluice schema resync d.it's $(x)`":                                 `sluice schema resync 'd.it'\''s $(x)' --instance shop --member west`,
		"see `sluice plugin list` and `sluice plugin push`":                      "sluice plugin push FILE.wasm",
		"plugin tidy on shop.t: a bad row":                                       "sluice plugin rollback tidy",
		"plugin mask on shop.t: try `sluice instance delete shop`":               "",
		"plugin mask on shop.t: try `sluice cursor set --yes`":                   "",
	} {
		i := &Instance{
			Name: "shop", Reason: reason, Sources: []Source{{Name: "east"}, {Name: "west", Reason: reason}},
			Plugins: []PluginStep{{Name: "mask", Kind: "stock"}, {Name: "tidy", Kind: "store"}},
		}
		if got := mend(i); got != want {
			t.Errorf("%s\n got %s\nwant %s", reason, got, want)
		}
	}
}
