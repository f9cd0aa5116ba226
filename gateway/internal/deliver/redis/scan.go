package redis

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const scanCount = 1000

func (t *target) Scan(ctx context.Context, table *sink.Table, visit func(id string) error) error {
	return t.walk(ctx, []*sink.Table{table}, func(_ int, ids []string) error {
		for _, id := range ids {
			if err := visit(id); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t *target) Occupied(ctx context.Context, tables []*sink.Table) ([]bool, error) {
	occupied, enough := make([]bool, len(tables)), errors.New("all tables are occupied")
	err := t.walk(ctx, tables, func(table int, _ []string) error {
		if occupied[table] = true; !slices.Contains(occupied, false) {
			return enough
		}
		return nil
	})
	if err != nil && !errors.Is(err, enough) {
		return nil, err
	}
	return occupied, nil
}

// walk visits the IDs of all keys that could be rows of the tables, in one pass over each server.
func (t *target) walk(ctx context.Context, tables []*sink.Table, visit func(table int, ids []string) error) error {
	if len(tables) == 0 {
		return nil
	}
	defer t.closeOnCancel(ctx)()
	byPrefix, common := map[string][]int{}, prefix(tables[0])
	for i, table := range tables {
		byPrefix[prefix(table)] = append(byPrefix[prefix(table)], i)
		for !strings.HasPrefix(prefix(table), common) {
			common = common[:len(common)-1]
		}
	}
	return t.scanKeys(ctx, escapeGlob(common)+"*", func(keys []string) error {
		found := map[int][]string{}
		for _, key := range keys {
			for end := range len(key) {
				if key[end] != ':' {
					continue
				}
				for _, i := range byPrefix[key[:end+1]] {
					if id := key[end+1:]; couldIdentify(tables[i], id) {
						found[i] = append(found[i], id)
					}
				}
			}
		}
		for i, ids := range found {
			ids, err := t.withoutForeign(ctx, tables[i], ids)
			if err == nil && len(ids) > 0 {
				err = visit(i, ids)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// withoutForeign leaves out the keys of types that the sink never writes. With take_over too, they are not its rows.
func (t *target) withoutForeign(ctx context.Context, table *sink.Table, ids []string) (own []string, err error) {
	if t.as == asDelete {
		return ids, nil
	}
	types := make([]*redis.StatusCmd, len(ids))
	err = t.pipeline(ctx, func(p redis.Pipeliner) {
		for i, id := range ids {
			types[i] = p.Type(ctx, prefix(table)+id)
		}
	})
	for i, held := range types {
		if held.Val() == "string" || held.Val() == "hash" {
			own = append(own, ids[i])
		}
	}
	return own, err
}

// scanKeys goes twice through a Cluster whose slots moved meanwhile. A key that moves once can escape only one pass.
func (t *target) scanKeys(ctx context.Context, pattern string, visit func(keys []string) error) error {
	nodes, before, err := t.masters(ctx)
	if err == nil {
		err = scanNodes(ctx, nodes, pattern, visit)
	}
	if err != nil {
		return err
	}
	nodes, after, err := t.masters(ctx)
	if err != nil || before == after && !strings.Contains(after, "[") {
		return err
	}
	return scanNodes(ctx, nodes, pattern, visit)
}

func scanNodes(ctx context.Context, nodes []redis.Cmdable, pattern string, visit func(keys []string) error) error {
	for _, node := range nodes {
		for cursor := uint64(0); ; {
			keys, next, err := node.Scan(ctx, cursor, pattern, scanCount).Result()
			if err != nil {
				return explain(ctx, err)
			}
			if err := visit(keys); err != nil {
				return err
			}
			if cursor = next; cursor == 0 {
				break
			}
		}
	}
	return nil
}

// ownSlots finds in CLUSTER NODES the slots of the node that was asked. A slot that is moving is in brackets.
var ownSlots = regexp.MustCompile(`(?s:.*)myself.* connected(.*)(?s:.*)`)

// masters returns the servers that hold keys, and a text that changes when a slot moves.
func (t *target) masters(ctx context.Context) (nodes []redis.Cmdable, layout string, err error) {
	if t.cluster == nil {
		return []redis.Cmdable{t.client}, "", nil
	}
	var lock sync.Mutex
	replies := map[*redis.Client]*redis.StringCmd{}
	err = t.cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error {
		reply := node.ClusterNodes(ctx)
		lock.Lock()
		defer lock.Unlock()
		replies[node] = reply
		return nil
	})
	if err != nil {
		return nil, "", explain(ctx, err)
	}
	owners, err := t.latestFences(ctx)
	var slots []string
	for node, reply := range replies {
		// After a failover, the dead node is still listed as a master, but owns no slot.
		if _, owns := owners[node]; reply.Err() == nil {
			nodes, slots = append(nodes, node), append(slots, ownSlots.ReplaceAllString(reply.Val(), "$1"))
		} else if owns {
			return nil, "", explain(ctx, reply.Err())
		}
	}
	slices.Sort(slots)
	return nodes, strings.Join(slots, ";"), err
}

var escapeGlob = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`).Replace

// couldIdentify reports whether JoinKey could have made an ID, with the table's key or an earlier one.
func couldIdentify(table *sink.Table, id string) bool {
	values := sink.SplitKey(id)
	for i, part := range strings.Split(id, ":") {
		if values == nil || part != string(format.AppendEscaped(nil, values[i].Text)) {
			return false
		}
	}
	fits := func(key []sink.Column) bool { return slices.EqualFunc(key, values, couldHold) }
	return fits(table.KeyColumns()) || slices.ContainsFunc(table.FormerKeys, fits)
}

var (
	floatSyntax = regexp.MustCompile(`^-?\d+(\.\d+)?(e[-+]?\d+)?$`)
	// intSyntax also serves unsigned columns, since a column may have been signed before.
	intSyntax = regexp.MustCompile(`^(0|-?[1-9]\d{0,19})$`)
	syntaxes  = map[abi.Kind]*regexp.Regexp{
		abi.Int: intSyntax, abi.Uint: intSyntax, abi.Float: floatSyntax, abi.Double: floatSyntax,
		abi.Decimal:   regexp.MustCompile(`^-?\d+(\.\d+)?$`),
		abi.Date:      regexp.MustCompile(`^\d{4}-\d\d-\d\d$`),
		abi.Time:      regexp.MustCompile(`^-?\d+:\d\d:\d\d(\.\d+)?$`),
		abi.DateTime:  regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?$`),
		abi.Timestamp: regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z$`),
	}
)

func couldHold(column sink.Column, v sink.Value) bool {
	if syntax := syntaxes[column.Kind]; syntax != nil {
		return syntax.MatchString(v.Text)
	}
	return column.Kind == abi.Bytes || utf8.ValidString(v.Text)
}
