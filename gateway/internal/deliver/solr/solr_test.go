package solr

import (
	"context"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/searchtest"
	"github.com/sluice-cdc/sluice/gateway/internal/dev/testbed/targets"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/schema"
)

type rig = searchtest.Rig

const null = searchtest.Null

func TestNames(t *testing.T) {
	for template, want := range map[string]string{"": "my-db_A_x2Eb_x5Fx2E", "v2.{schema}": "v2.my-db", "..": "", "a/b": "", "{db}": ""} {
		name, err := new(target).Name(schema.Name{Schema: "my-db", Table: "A.b_x2E"}, template)
		if (err != nil) != (want == "") || err == nil && name.Table != want {
			t.Errorf("%q gives %q, %v", template, name.Table, err)
		}
	}
	for _, endpoint := range []conf.Endpoint{{Path: "solr/books"}, {Query: url.Values{"commit": nil}}} {
		if _, err := New(sink.Options{Sink: conf.Sink{Endpoint: endpoint}}); err == nil {
			t.Errorf("%+v is accepted", endpoint)
		}
	}
}

func TestStandalone(t *testing.T) {
	var home string
	server := searchtest.Start(t, func(dir string) (targets.Server, error) {
		home = dir
		return targets.Solr.Start(dir)
	})
	tests := map[string]func(*rig){
		"default configset": defaultConfigset, "retyped": retyped, "created again": createdAgain, "kill": searchtest.Kill,
		"broken chain": brokenChain, "check": check,
		"classic schema": func(r *rig) { classicSchema(r, home) },
	}
	maps.Copy(tests, searchtest.Common)
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(searchtest.Connect(t, server, New)) })
	}
}

// cloud makes collections of two shards, which share one schema.
type cloud struct {
	targets.Server
	r *rig
}

func TestCloud(t *testing.T) {
	server := searchtest.Start(t, targets.SolrCloud)
	r := searchtest.Connect(t, server, New)
	r.Server = cloud{server, r}
	searchtest.Values(r)
	searchtest.Keys(r)
	searchtest.LateWrite(r)
	_, err := r.Target.Inspect(t.Context(), r.Table("missing", "id:int"))
	r.Halts(err, "bin/solr create -c shop_missing")
}

func (c cloud) Provide(_ context.Context, table schema.Name) error {
	c.r.Call("GET", "/solr/admin/collections?action=CREATE&numShards=2&collection.configName=_default&name=shop_"+table.Table, "")
	return nil
}

// awaitFound sends no commit of its own.
func awaitFound(r *rig, core, query string) {
	r.Helper()
	var reply struct{ Response struct{ NumFound int } }
	for deadline := time.Now().Add(time.Minute); reply.Response.NumFound != 1; time.Sleep(50 * time.Millisecond) {
		if r.Read("/solr/"+core+"/select?q="+url.QueryEscape(query), &reply); time.Now().After(deadline) {
			r.Fatalf("%s finds %d rows", query, reply.Response.NumFound)
		}
	}
}

func defaultConfigset(r *rig) {
	t := r.Table("book", "id:int", "title:text", "price:decimal(10,2)", "sold:datetime(6)", "stock_i:text", "cost_f:double", "new_b:int", "at_dt:date",
		"place_p:text", "words_txt:text", "ignored_note:text", "unstored:text", "filled:int", "needed:text")
	_, err := r.Target.Inspect(r.Context(), t)
	r.Halts(err, "bin/solr create -c shop_book")
	r.Call("GET", "/solr/admin/cores?action=CREATE&name=shop_book&configSet=_default", "")
	r.Call("POST", "/solr/shop_book/schema", `{"add-field":[{"name":"unstored","type":"text_en","stored":false},
		{"name":"filled","type":"pint","default":"7"},{"name":"needed","type":"string","required":true},{"name":"data","type":"binary"}]}`)
	if layout := r.Inspect(t); layout.Plan != "add the fields title, price, sold, ignored_note, sluice_exact to shop_book" {
		r.Errorf("the layout is %+v", layout)
	}
	r.Prepare(t)
	row := func(id, stock, place, needed string) sink.Change {
		return r.Put(t, id, "Other", "20.00", null, stock, "0.1", "0", "0000-00-00", place, null, null, null, "1", needed)
	}
	puts := []sink.Change{
		r.Put(t, "1", "Silas Marner", "9.50", "2026-12-25 10:00:00.123456", "007", "0.123456789", "1", "2026-12-25", "1.50,2", "Some words", "kept", "Running", null, "x"),
		row("2", "1.5", null, "x"), row("3", "1", "nowhere", "x"), row("4", "1", null, "x"), row("5", "3000000000", null, "x"), row("6", "1", null, null), row("7", "1", null, "x"),
	}
	r.Refuses(map[int]string{1: "stock_i", 2: "place_p", 4: "stock_i", 5: "needed"}, puts...)
	for _, query := range []string{"title:silas", "price:[* TO 10]", "sold:[2026-01-01T00:00:00Z TO *]", "stock_i:7", "new_b:true", "unstored:run"} {
		awaitFound(r, "shop_book", query)
	}
	r.Holds(t, puts[0], puts[3], puts[6])
	_, err = r.Target.Inspect(r.Context(), r.Table("book", "id:int", "data:text"))
	r.Halts(err, "the column data")
}

func retyped(r *rig) {
	t := r.Provide(r.Table("retyped", "id:int", "a:int", "b:blob", "c:date", "d:enum('a')", "e:text", "f:double"))
	r.Write(r.Put(t, "1", "1", "x", "2026-12-25", "a", "x", "1"))
	t = r.Prepare(r.Table("retyped", "id:int", "a:text", "b:text", "c:text", "d:text", "e:blob", "f:text"))
	puts := []sink.Change{r.Put(t, "1", "word", "x", "soon", strings.Repeat("x", 40000), "\xff", "0x10p0"), r.Put(t, "2", "12", "", "2026-12-25T10:00:00Z", "a", "", "1.50")}
	r.Write(puts...)
	r.Shows(t, puts...)
}

func createdAgain(r *rig) {
	t := r.Provide(r.Table("again", "id:int", "v:text"))
	r.Call("GET", "/solr/admin/cores?action=UNLOAD&core=shop_again&deleteInstanceDir=true", "")
	r.Check(r.Server.Provide(r.Context(), t.Name))
	_, writeErr := r.Try(r.Put(t, "1", "12"))
	if _, err := r.Target.Inspect(r.Context(), t); err == nil || writeErr == nil || fault.IsHalt(writeErr) {
		r.Errorf("a new core gives %v, and %v for a write", err, writeErr)
	}
	r = r.Again()
	r.Write(r.Put(r.Prepare(t), "1", "12"), r.Put(t, "2", "word"))
	r.Shows(t, r.Put(t, "1", "12"), r.Put(t, "2", "word"))
}

func classicSchema(r *rig, home string) {
	dir := filepath.Join(home, "shop_classic", "conf")
	r.Check(os.MkdirAll(dir, 0o700))
	r.Check(os.WriteFile(filepath.Join(dir, "solrconfig.xml"), []byte(`<config><luceneMatchVersion>9.12</luceneMatchVersion>
		<schemaFactory class="ClassicIndexSchemaFactory"/><updateHandler class="solr.DirectUpdateHandler2"><updateLog/></updateHandler>
		<requestHandler name="/select" class="solr.SearchHandler"/></config>`), 0o600))
	r.Check(os.WriteFile(filepath.Join(dir, "schema.xml"), []byte(`<schema name="classic" version="1.7"><uniqueKey>id</uniqueKey>
		<fieldType name="s" class="solr.StrField"/><fieldType name="l" class="solr.LongPointField"/>
		<field name="id" type="s"/><field name="_version_" type="l"/><field name="v" type="s"/><field name="sluice_exact" type="s"/></schema>`), 0o600))
	r.Call("GET", "/solr/admin/cores?action=CREATE&name=shop_classic", "")
	t := r.Prepare(r.Table("classic", "id:int", "v:text"))
	r.Write(r.Put(t, "1", ""))
	awaitFound(r, "shop_classic", "id:1")
	r.Shows(t, r.Put(t, "1", ""))
	r.Write(searchtest.Delete(r.Put(t, "1")), r.Put(t, "2", "b"))
	awaitFound(r, "shop_classic", "id:2")

	wider := r.Table("classic", "id:int", "v:text", "added:int")
	_, err := r.Target.Inspect(r.Context(), wider)
	r.Halts(err, "add the stored fields added")
	r.Halts(r.Target.Prepare(r.Context(), wider), "add the stored fields added")
}

func TestOnlySolrRefusesRows(t *testing.T) {
	for body, want := range map[string]bool{"<h1>Bad Request</h1>": false, `{"message":"no"}`: false, `{"error":{"msg":"no","code":400}}`: true} {
		if _, refused := reasonOf(&httpapi.Error{Status: 400, Body: []byte(body)}); refused != want {
			t.Errorf("%s gives %v", body, refused)
		}
	}
}

func brokenChain(r *rig) {
	t := r.Provide(r.Table("chain", "id:int"))
	r.Call("POST", "/solr/shop_chain/config", `{"add-requesthandler":{"name":"/update","class":"solr.UpdateRequestHandler","invariants":{"update.chain":"gone"}}}`)
	if refusals, err := r.Try(r.Put(t, "1"), r.Put(t, "2")); httpapi.Status(err) != 400 {
		r.Errorf("a broken update chain gives %v, %v", refusals, err)
	}
}

func check(r *rig) {
	tables := []*sink.Table{r.Table("check", "id:int"), r.Table("nowhere", "id:int")}
	r.Check(r.Server.Provide(r.Context(), tables[0].Name))
	r.Call("POST", "/solr/shop_check/config", `{"set-property":{"updateHandler.autoSoftCommit.maxTime":-1}}`)
	r.Call("POST", "/solr/shop_check/update", `[{"id":"draft"}]`)
	checker, err := New(r.Options)
	r.Check(err)
	_, err = checker.Connect(r.Context())
	r.Check(err)
	defer checker.Close()
	r.Check(checker.Permitted(r.Context(), tables))
	if occupied, err := checker.Occupied(r.Context(), tables); err != nil || occupied[0] || occupied[1] {
		r.Errorf("a check has committed the user's document: %v, %v", occupied, err)
	}
	if occupied, err := r.Target.Occupied(r.Context(), tables); err != nil || !occupied[0] || occupied[1] {
		r.Errorf("a running sink does not see the user's document: %v, %v", occupied, err)
	}
}
