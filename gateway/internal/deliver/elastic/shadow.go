package elastic

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// keptSettings pass to a rebuilt index. Many of the others are the server's own, and cannot be set.
var keptSettings = regexp.MustCompile(`^index\.(number_of_(shards|replicas)$|auto_expand_replicas|refresh_interval|gc_deletes|codec|knn|max_|(default|final)_pipeline|(analysis|similarity|mapping|query)\.)`)

// createShadow makes an index with the settings and fields that the user gave to the one that it will replace.
func (e *target) createShadow(ctx context.Context, t *sink.Table) error {
	actions, err := e.freeAlias(ctx, writeAlias(t))
	if err == nil {
		err = e.changeAliases(ctx, actions)
	}
	if err != nil {
		return err
	}
	live, err := e.lookUp(ctx, t.Target.Table)
	if err != nil {
		return err
	}
	// An alias has only one index for writes, so two gateways cannot both make a shadow.
	definition := object{"aliases": object{writeAlias(t): object{"is_write_index": true}}}
	var kept mapping
	if live != nil {
		live.Mappings.forget(t)
		maps.DeleteFunc(live.Settings, func(name string, _ any) bool { return !keptSettings.MatchString(name) })
		kept, definition["settings"] = live.Mappings, live.Settings
	}
	name := t.Target.Table + ".sluice-" + strconv.FormatInt(time.Now().UnixMilli(), 10)
	definition["mappings"] = e.marked(kept, name)
	return e.create(ctx, name, definition)
}

// Swap deletes the old index and gives its name and aliases to the shadow, all in one step.
func (e *target) Swap(ctx context.Context, t *sink.Table) error {
	shadow, err := e.find(ctx, t)
	if err != nil {
		return err
	}
	if shadow == nil {
		return fmt.Errorf("the index that was to replace %s is gone", t.Target.Table)
	}
	// Without a refresh, readers would miss the last rows for a moment.
	if _, err := e.search(ctx, pathOf(shadow.name)+"/_refresh", nil); err != nil {
		return err
	}
	live, err := e.lookUp(ctx, t.Target.Table)
	if err != nil {
		return err
	}
	actions := []object{removeAlias(shadow.name, writeAlias(t))}
	aliases := map[string]object{t.Target.Table: nil}
	if live != nil {
		if err := e.own(ctx, t, live); err != nil {
			return err
		}
		actions = append(actions, removeIndex(live.name))
		maps.Copy(aliases, live.Aliases)
	}
	for alias, definition := range aliases {
		actions = append(actions, addAlias(shadow.name, alias, definition))
	}
	e.unprepare(t)
	return e.changeAliases(ctx, actions)
}

// setAliases gives an index its write alias. It keeps a shadow out of the aliases that a template gave it, which have readers.
func (e *target) setAliases(ctx context.Context, t *sink.Table, of *index) (err error) {
	var actions []object
	if of.Aliases[writeAlias(t)] == nil {
		if actions, err = e.freeAlias(ctx, writeAlias(t)); err != nil {
			return err
		}
		actions = append(actions, addAlias(of.name, writeAlias(t), nil))
	}
	for alias := range of.Aliases {
		if t.Shadow && alias != writeAlias(t) {
			actions = append(actions, removeAlias(of.name, alias))
		}
	}
	return e.changeAliases(ctx, actions)
}

// freeAlias returns the actions that make the name of a write alias free. An index may have that name:
// a delete cannot insist on an alias, so one that comes after the alias is gone creates an empty index.
func (e *target) freeAlias(ctx context.Context, alias string) ([]object, error) {
	holder, err := e.lookUp(ctx, alias)
	if holder == nil {
		return nil, err
	}
	if holder.name != alias {
		return []object{removeAlias(holder.name, alias)}, nil
	}
	occupied, err := e.occupied(ctx, alias)
	if occupied {
		return nil, fault.Haltf("the sink needs the name %s for an alias, but an index with documents has it; delete that index, or choose another target", alias)
	}
	return []object{removeIndex(alias)}, err
}

func (e *target) changeAliases(ctx context.Context, actions []object) error {
	if len(actions) == 0 {
		return nil
	}
	return e.client.JSON(ctx, http.MethodPost, "/_aliases", object{"actions": actions}, nil)
}

func addAlias(index, alias string, definition object) object {
	action := object{"index": index, "alias": alias}
	maps.Copy(action, definition)
	return object{"add": action}
}

func removeAlias(index, alias string) object {
	return object{"remove": object{"index": index, "alias": alias}}
}

func removeIndex(index string) object { return object{"remove_index": object{"index": index}} }
