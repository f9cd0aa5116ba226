package plan

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/canal"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/format/formats"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// A cascade may delete a row of shop.item, and may change its shelf.
const createItem = `CREATE DATABASE shop; CREATE TABLE shop.item (id BIGINT PRIMARY KEY, owner BIGINT, shelf BIGINT, region BIGINT, phone BIGINT, note BIGINT,
	FOREIGN KEY (owner) REFERENCES owner (id) ON DELETE CASCADE, FOREIGN KEY (shelf) REFERENCES shelf (id) ON UPDATE CASCADE)`

const (
	everything = "id owner shelf region phone note"
	maskPhone  = "{use: mask, with: {key: k, columns: {shop.item.phone: hash, shop.item.shelf: hash}}}"
	rename     = "{use: columns, with: {drop: [note], rename: {region: area}, add: {n: 1}}}"
	byRegion   = "{use: enrich, with: {lookup: double, params: [region]}}"
	byShelf    = "{use: enrich, with: {lookup: double, params: [shelf]}}"
)

func TestReadsAreEnoughForACascade(t *testing.T) {
	host := must(plugin.NewHost(""))
	t.Cleanup(func() { _ = host.Close() })
	builder := Builder{Host: host, NewFormat: slices.Concat(formats.Own, canal.Formats).New, MaxPayload: 1 << 20,
		Env: func(*Definition) plugin.Env { return plugin.Env{Lookup: double} }}
	table := must(schema.NewCatalog(schema.Server{Version: 80402}).ApplyScript(createItem)).Table(schema.Name{Schema: "shop", Table: "item"})
	keep := t.Cleanup // a plan that stays open keeps the stock module compiled
	for _, test := range []struct{ plugins, outputs, want string }{
		{"", "{}", "id"},
		{maskPhone + "," + rename, "{partition: {count: 64}}", "id"},
		{"{use: filter, with: {ops: [delete], ignore: [note]}}", "{}", "id"},
		{"{use: filter, with: {where: row.region > 20, ignore: [note]}}", "{}", "id region"},
		{rename, "{plugins: [{use: route, with: {subject: 'in.{row.area}', copy: ['of.{row.owner}']}}]}", "id owner region"},
		{"", "{prefix: a, plugins: [" + maskPhone + "], partition: {count: 64, by: columns, columns: [phone]}}, {prefix: b, plugins: [" + byRegion + "]}", "id region phone"},
		{"", "{prefix: a}, {prefix: b, tables: {include: [other.t]}, plugins: [" + byRegion + "]}", "id"},
		{byShelf, "{}", "id shelf"},
		{byRegion, "{partition: {count: 64, by: columns, columns: [twice]}}", "id region"},
		{"{use: merge, with: {tables: shop.item, into: all.items}}", "{partition: {count: 64}}", "id"},
		{"{use: outbox, with: {tables: shop.item, subject: 'e.{row.region}', payload: note}}", "{}", "id region note"},
		{rename, `{format: canal-json, canal: {partitions: 64, partition_hash: 'shop.item:area^shelf'}}`, "id shelf region"},
		// These make an insert of a row whose shelf changes.
		{"{use: filter, with: {where: row.shelf > 100}}", "{}", everything},
		{"{use: route, with: {subject: 'on.{row.shelf}'}}," + rename, "{}", "id owner shelf region phone"},
		{maskPhone, "{partition: {count: 64, by: columns, columns: [shelf]}}", everything},
		{byShelf + ",{use: filter, with: {where: row.twice > 200}}", "{}", everything},
	} {
		t.Run(test.plugins+test.outputs, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "i.yaml")
			must(0, os.WriteFile(path, fmt.Appendf(nil, "source: {url: 'mysql://u@db'}\nlookups: {double: {sql: 'SELECT 2 * ? twice'}}\nplugins: [%s]\noutputs: [%s]",
				test.plugins, test.outputs), 0o600))
			p := must(builder.BuildInstance(t.Context(), must(must(conf.Load("", nil, "json", "canal-json")).LoadInstance("i", path))))
			keep(p.Release)
			reads := must(p.Bind(t.Context(), table)).Reads()
			var names []string
			for _, i := range reads {
				names = append(names, table.Columns[i].Name)
			}
			if got := strings.Join(names, " "); got != test.want {
				t.Errorf("it reads %q, want %q", got, test.want)
			}
			route := must(p.Open(t.Context(), table, func(context.Context, string, *change.Table) (int, error) { return 1, nil }))
			for _, op := range []abi.Op{abi.Delete, abi.Update} {
				whole, partial := publish(t, route, op, []int{0, 1, 2, 3, 4, 5}), publish(t, route, op, append(reads, 0, 1, 2))
				if diff := cmp.Diff(whole, partial); diff != "" {
					t.Errorf("%s (-whole +partial):\n%s", op, diff)
				}
			}
		})
	}
}

// publish takes rows that have only some columns through a route. An update changes the shelf.
// It returns each message's subject and operation, and all of an insert.
func publish(t *testing.T, route *Route, op abi.Op, present []int) (messages []string) {
	in := change.Routed{Batch: change.Batch{Table: route.Shape, Op: op}}
	image := func(values ...uint64) {
		var start int
		in.Data, start = codec.StartRow(in.Data, len(values))
		for i, value := range values {
			state := abi.Absent
			if slices.Contains(present, i) {
				in.Data, state = binary.LittleEndian.AppendUint64(in.Data, value), abi.Present
			}
			codec.EndValue(in.Data, start, i, state)
		}
	}
	for id := range uint64(8) {
		in.Index = append(in.Index, id)
		if image(id, 2*id, 3*id, 5*id, 7*id, 11*id); op == abi.Update {
			image(id, 2*id, 1000+id, 5*id, 7*id, 11*id)
		}
	}
	txn, shared, out := new(change.Txn), new(plugin.Result), new(format.Buffer)
	must(0, route.Shared.Process(t.Context(), txn, &in, shared))
	for _, leg := range route.Legs {
		own := new(plugin.Result)
		must(0, leg.Binding.ProcessParts(t.Context(), txn, shared.Routed, own))
		for i := range own.Routed {
			must(0, leg.Encoder.Rows(out, txn, &own.Routed[i]))
		}
	}
	for _, m := range out.Messages {
		var head struct{ Op, Type string }
		must(0, json.Unmarshal(m.Data, &head))
		if messages = append(messages, fmt.Sprint(m.Subject, head, m.First, m.Rows)); head.Op == "insert" {
			messages = append(messages, string(m.Data))
		}
	}
	return messages
}

func double(_ context.Context, _ string, keys [][]plugin.Value) (plugin.LookupResult, error) {
	result := plugin.LookupResult{Columns: []abi.Column{{Name: "twice", Type: "bigint", Kind: abi.Int}}}
	for _, key := range keys {
		row, start := codec.StartRow(nil, 1)
		row = binary.LittleEndian.AppendUint64(row, 2*binary.LittleEndian.Uint64(key[0].Data))
		codec.EndValue(row, start, 0, abi.Present)
		result.Rows = append(result.Rows, []codec.Row{row})
	}
	return result, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
