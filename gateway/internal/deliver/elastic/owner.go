package elastic

import (
	"context"
	"fmt"
	"maps"
	"net/http"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// The mark is in the mapping's _meta. It names the index too, since users copy a mapping to an index of their own.
const ownerKey, indexKey = "sluice_owner", "sluice_index"

// owner is empty if no sink has marked the index.
func (i *index) owner() string {
	meta := i.Mappings.child("_meta")
	if owner, ok := meta[ownerKey].(string); ok && meta[indexKey] == i.name {
		return owner
	}
	return ""
}

// marked returns a copy of a mapping with the sink's mark.
func (e *target) marked(m mapping, index string) mapping {
	copied, meta := mapping{}, object{}
	maps.Copy(copied, m)
	maps.Copy(meta, m.child("_meta"))
	meta[ownerKey], meta[indexKey], copied["_meta"] = e.Owner, index, meta
	return copied
}

// foreign reports whether the index of an Own table is not the sink's. It halts at another sink's, unless this one takes over.
func (e *target) foreign(t *sink.Table, found *index) (bool, error) {
	owner := found.owner()
	if owner != "" && owner != e.Owner && !e.TakeOver {
		return false, fault.Haltf("the index %s belongs to the sink %s; choose another name with target, or stop that sink and set take_over: true", t.Target.Table, owner)
	}
	return t.Own && owner != e.Owner, nil
}

// own comes before an index is changed. It replaces the mark of a sink that this one takes over from, so that the other one halts.
func (e *target) own(ctx context.Context, t *sink.Table, found *index) error {
	switch foreign, err := e.foreign(t, found); {
	case err != nil:
		return err
	case foreign:
		return fmt.Errorf("the index %s was replaced", t.Target.Table)
	case found.owner() == "" || found.owner() == e.Owner:
		return nil
	}
	return e.client.JSON(ctx, http.MethodPut, pathOf(found.name)+"/_mapping", object{"_meta": e.marked(found.Mappings, found.name)["_meta"]}, nil)
}
