package elastic

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink/httpapi"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

const (
	// A deleted row's version stops late writes for this long. The server keeps each in memory, by default for a minute.
	tombstoneSetting, tombstoneLife = "index.gc_deletes", "10m"
	limitSetting, defaultFieldLimit = "index.mapping.total_fields.limit", "1000"
)

type index struct {
	name     string
	Aliases  map[string]object
	Mappings mapping
	Settings object
}

// lookUp returns the index behind a name, or nil.
func (e *target) lookUp(ctx context.Context, name string) (*index, error) {
	var indexes map[string]*index
	if err := e.client.JSON(ctx, http.MethodGet, pathOf(name)+"?flat_settings=true", nil, &indexes); err != nil {
		return nil, unlessMissing(err)
	}
	for actual, found := range indexes {
		if len(indexes) > 1 || actual != name && found.Aliases[name] == nil {
			return nil, fault.Haltf("%s is a data stream, or an alias of several indexes; make the sink's target one index or its alias", name)
		}
		if alias := found.Aliases[name]; alias["filter"] != nil || alias["index_routing"] != nil || alias["search_routing"] != nil {
			return nil, fault.Haltf("the alias %s has a filter or a routing, but the sink would change all of the index %s; give the sink an index of its own", name, actual)
		}
		found.name = actual
		return found, nil
	}
	return nil, nil
}

// find returns a table's index, or nil.
func (e *target) find(ctx context.Context, t *sink.Table) (*index, error) {
	found, err := e.lookUp(ctx, readName(t))
	if found != nil && found.name == writeAlias(t) {
		return nil, nil // see freeAlias
	}
	return found, err
}

func (e *target) Inspect(ctx context.Context, t *sink.Table) (sink.Layout, error) {
	found, err := e.find(ctx, t)
	if err != nil {
		return sink.Layout{}, err
	}
	if found == nil {
		return sink.Layout{Plan: "create the index " + t.Target.Table}, nil
	}
	if foreign, err := e.foreign(t, found); foreign || err != nil {
		return sink.Layout{Exists: true, Foreign: foreign}, err
	}
	if err := found.check(t); err != nil {
		return sink.Layout{}, err
	}
	lacking, retyped := found.Mappings.compare(t)
	if len(retyped) > 0 {
		return sink.Layout{Exists: true, Rebuild: true, Plan: "rebuild the index " + t.Target.Table + " for the new type of " + strings.Join(retyped, ", ")}, nil
	}
	var steps []string
	if found.Aliases[writeAlias(t)] == nil {
		if e.prepared[t] != nil {
			return sink.Layout{}, fmt.Errorf("the index %s was replaced, or has lost its alias %s", t.Target.Table, writeAlias(t))
		}
		steps = append(steps, "add the alias "+writeAlias(t))
	}
	if len(lacking) > 0 {
		steps = append(steps, "add the fields "+strings.Join(lacking, ", ")+" to the index "+t.Target.Table)
	}
	return sink.Layout{Exists: true, Plan: strings.Join(steps, ", and ")}, nil
}

// Prepare creates an index without fields and then adds those that it lacks, so that the user's templates come first.
func (e *target) Prepare(ctx context.Context, t *sink.Table) error {
	found, err := e.find(ctx, t)
	if err == nil && found == nil {
		found, err = e.createTable(ctx, t)
	}
	if err != nil {
		return err
	}
	if err := found.check(t); err != nil {
		return err
	}
	if err := e.own(ctx, t, found); err != nil {
		return err
	}
	if t.Own && found.Settings[tombstoneSetting] == nil {
		if err := e.set(ctx, found, tombstoneSetting, tombstoneLife); err != nil {
			return err
		}
	}
	if err := e.addFields(ctx, t, found); err != nil {
		return err
	}
	if err := e.setAliases(ctx, t, found); err != nil {
		return err
	}
	e.prepared[t] = newEncoder(t, found.Mappings)
	return nil
}

func (e *target) createTable(ctx context.Context, t *sink.Table) (found *index, err error) {
	if t.Shadow {
		err = e.createShadow(ctx, t)
	} else {
		err = e.create(ctx, t.Target.Table, object{"mappings": e.marked(nil, t.Target.Table)})
	}
	if err != nil {
		return nil, err
	}
	if found, err = e.find(ctx, t); err == nil && found == nil {
		err = fmt.Errorf("the index %s was deleted just after it was created", readName(t))
	}
	return found, err
}

// create succeeds if the index exists.
func (e *target) create(ctx context.Context, name string, definition object) error {
	err := e.client.JSON(ctx, http.MethodPut, pathOf(name), definition, nil)
	if err == nil || says(err, "resource_already_exists_exception") {
		return nil
	}
	return fmt.Errorf("create the index %s: %w", name, err)
}

func (e *target) addFields(ctx context.Context, t *sink.Table, to *index) error {
	lacking, _ := to.Mappings.compare(t)
	if len(lacking) == 0 {
		return nil
	}
	add := func() error {
		return e.client.JSON(ctx, http.MethodPut, pathOf(to.name)+"/_mapping", to.Mappings.additions(t, lacking), nil)
	}
	err := add()
	if t.Own && says(err, "Limit of total fields") { // the keys of JSON documents may have used it up
		limit, _ := strconv.Atoi(fmt.Sprint(cmp.Or[any](to.Settings[limitSetting], defaultFieldLimit)))
		if err = e.set(ctx, to, limitSetting, limit+2*len(lacking)); err == nil {
			err = add()
		}
	}
	if httpapi.Status(err) == http.StatusBadRequest {
		return fault.Haltf("add the fields %s to the index %s: %w; change the index so that it takes them", strings.Join(lacking, ", "), to.name, err)
	}
	return err
}

func (e *target) set(ctx context.Context, in *index, setting string, value any) error {
	return e.client.JSON(ctx, http.MethodPut, pathOf(in.name)+"/_settings", object{setting: value}, nil)
}

func (e *target) Drop(ctx context.Context, t *sink.Table) error {
	found, err := e.lookUp(ctx, readName(t))
	if found == nil || !t.Shadow && found.owner() != e.Owner {
		return err
	}
	e.unprepare(t)
	return unlessMissing(e.client.JSON(ctx, http.MethodDelete, pathOf(found.name), nil, nil))
}

// unprepare forgets all shapes of an index that is gone.
func (e *target) unprepare(t *sink.Table) {
	for other := range e.prepared {
		if readName(other) == readName(t) {
			delete(e.prepared, other)
		}
	}
}

func says(err error, text string) bool {
	reply, ok := errors.AsType[*httpapi.Error](err)
	return ok && bytes.Contains(reply.Body, []byte(text))
}
