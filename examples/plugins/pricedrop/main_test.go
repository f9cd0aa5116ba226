package main

import (
	"testing"

	"github.com/sluice-cdc/sluice/sdk/abi"
	"github.com/sluice-cdc/sluice/sdk/plugin"
	"github.com/sluice-cdc/sluice/sdk/plugin/plugintest"
)

func TestOnlyALargeDropIsAnnounced(t *testing.T) {
	book := abi.Table{Schema: "shop", Name: "book", Columns: []abi.Column{
		{Name: "id", Type: "int", Kind: abi.Int},
		{Name: "price", Type: "decimal(8,2)", Kind: abi.Decimal},
	}}
	for now, want := range map[string]string{"8.00": `{"was":"10.00","now":"8.00"}`, "8.01": "", "12.00": ""} {
		update := plugintest.Change{Op: plugin.Update, Before: plugintest.Row{"id": 7, "price": "10.00"}, After: plugintest.Row{"id": 7, "price": now}}
		result, err := plugintest.Case{With: `{"percent": 20}`, Table: book, Changes: []plugintest.Change{update}}.Run()
		if err != nil {
			t.Fatal(err)
		}
		if got := result.Changes[len(result.Changes)-1].Message; string(got) != want {
			t.Errorf("at %s the event is %q, want %q", now, got, want)
		}
	}
}
