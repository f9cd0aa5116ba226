package elastic

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

func TestSourceMode(t *testing.T) {
	table := &sink.Table{Columns: make([]sink.Column, 1)}
	for mode, halts := range map[string]bool{"SYNTHETIC": true, "disabled": true, "stored": false} {
		if err := (&index{Settings: object{"index.mapping.source.mode": mode}}).check(table); fault.IsHalt(err) != halts {
			t.Errorf("%s gives %v", mode, err)
		}
	}
}

func TestLongReasonsAreCut(t *testing.T) {
	long := strings.Repeat("x", 5000)
	if text := (&failure{Reason: long, Cause: &failure{Reason: long}}).Error(); len(text) > 900 {
		t.Errorf("the reason has %d bytes", len(text))
	}
}

func owners(r *rig) {
	t := r.Provide(r.Table("owners", "id:int"))
	theirs, other := *t, *r
	theirs.Own, other.Options.Owner = false, "other"
	_, err := other.Again().Target.Inspect(r.Context(), &theirs)
	r.Halts(err, "the sink "+r.Options.Owner)
	other.Options.TakeOver = true
	other.Again().Prepare(&theirs)
	_, err = r.Target.Inspect(r.Context(), t)
	r.Halts(err, "the sink other")

	// During a rebuild, the user puts an index with a copy of the mapping in place of the sink's.
	t = r.Provide(r.Table("replaced", "id:int"))
	shadow := *t
	shadow.Shadow = true
	r.Prepare(&shadow)
	var copied map[string]json.RawMessage
	r.Read("/shop_replaced/_mapping", &copied)
	r.Call("PUT", "/mine", string(copied["shop_replaced"]))
	r.Call("POST", "/_aliases", `{"actions":[{"remove_index":{"index":"shop_replaced"}},{"add":{"index":"mine","alias":"shop_replaced"}}]}`)
	if layout := r.Inspect(t); layout != (sink.Layout{Exists: true, Foreign: true}) {
		r.Errorf("the layout is %+v", layout)
	}
	if r.Target.Prepare(r.Context(), t) == nil || r.Target.(sink.Rebuilder).Swap(r.Context(), &shadow) == nil {
		r.Error("the user's index is changed or replaced as if it were the sink's")
	}
	r.Check(r.Target.Drop(r.Context(), t))
	r.Call("GET", "/mine", "")
}

func partialAliases(r *rig) {
	r.Call("PUT", "/tenants", `{"aliases":{"shop_filtered":{"filter":{"term":{"tenant":1}}},"shop_routed":{"routing":"1"}}}`)
	for _, name := range []string{"filtered", "routed"} {
		t := r.Table(name, "id:int")
		t.Own = false
		_, err := r.Target.Inspect(r.Context(), t)
		r.Halts(err, "a filter or a routing")
	}
}

func pipeline(r *rig) {
	t := r.Provide(r.Table("pipeline", "id:int", "v:text"))
	r.Call("PUT", "/shop_pipeline/_settings", `{"index.default_pipeline":"numbers"}`)
	if refusals, err := r.Try(r.Put(t, "1", "1")); err == nil {
		r.Errorf("a missing pipeline gives the refusals %v", refusals)
	}
	r.Call("PUT", "/_ingest/pipeline/numbers", `{"processors":[{"convert":{"field":"v","target_field":"n","type":"integer"}}]}`)
	if refusals, err := r.Try(r.Put(t, "1", "1"), r.Put(t, "2", "word")); err != nil || len(refusals) != 1 || refusals[0].Index != 1 {
		r.Errorf("a row that the pipeline rejects gives %v, %v", refusals, err)
	}
	r.Holds(t, r.Put(t, "1", "1"))
	r.Call("POST", "/_aliases", `{"actions":[{"add":{"index":"shop_pipeline","alias":"shop_pipeline.sluice","is_write_index":false}}]}`)
	if refusals, err := r.Try(r.Put(t, "1", "1")); err == nil {
		r.Errorf("an alias that takes no writes gives the refusals %v", refusals)
	}
}
