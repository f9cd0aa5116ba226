// Package redis keeps a key for each row in Redis: on one server, behind Sentinel or in a Cluster.
package redis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/schema"
)

// ownPrefix begins the sink's keys that are not rows.
const ownPrefix = "_sluice:"

// What a row can become. The write script knows them by these names.
const (
	asJSON   = "json"
	asHash   = "hash"
	asDelete = "delete"
)

type target struct {
	sink.Options
	as       string
	database int

	client redis.UniversalClient
	// cluster is the client again, or nil outside a Cluster.
	cluster *redis.ClusterClient
	fences
}

// New is a sink.Kind.
func New(o sink.Options) (sink.Target, error) {
	database, err := strconv.ParseUint(cmp.Or(o.Endpoint.Path, "0"), 10, 31)
	switch r := o.Redis; {
	case err != nil:
		return nil, errors.New("url: the path must be the number of a database, as in redis://127.0.0.1:6379/2")
	case len(o.Endpoint.Query) > 0:
		return nil, errors.New("url: a redis URL takes no options after a ?; use the redis and tls blocks")
	case r.Expire != 0 && r.As == asDelete:
		return nil, errors.New("redis.expire: with as: delete, no key is written that could expire; remove one of the two")
	case r.Expire != 0 && r.Expire < time.Millisecond:
		return nil, errors.New("redis.expire: it must be at least 1ms")
	case r.Master == "" && (r.SentinelUser != "" || r.SentinelPassword != ""):
		return nil, errors.New("redis.master: a login for Sentinel needs the name that Sentinel knows the server by")
	}
	return &target{Options: o, as: cmp.Or(o.Redis.As, asJSON), database: int(database)}, nil
}

// Name returns as a schema what stands before the colon and the row's ID.
func (t *target) Name(table schema.Name, template string) (schema.Name, error) {
	name, err := sink.Expand(cmp.Or(template, "{schema}:{table}"), table, func(text string) string {
		return string(format.AppendEscaped(nil, text))
	})
	if err == nil && strings.HasPrefix(name+":", ownPrefix) {
		err = fmt.Errorf("target: keys that begin with %s are kept for markers; choose another target for %s", ownPrefix, table)
	}
	return schema.Name{Schema: name}, err
}

func prefix(table *sink.Table) string { return table.Target.Schema + ":" }

func (t *target) ID(table *sink.Table, row sink.Row) string { return sink.JoinKey(table, row) }

func (t *target) Inspect(context.Context, *sink.Table) (sink.Layout, error) {
	return sink.Layout{Exists: true}, nil
}

func (t *target) Prepare(context.Context, *sink.Table) error { return nil }

// Drop deletes the rows, since Redis has no tables.
func (t *target) Drop(ctx context.Context, table *sink.Table) error {
	return t.walk(ctx, []*sink.Table{table}, func(_ int, ids []string) error {
		changes := make([]sink.Change, len(ids))
		for i, id := range ids {
			changes[i] = sink.Change{Table: table, ID: id}
		}
		_, err := t.Write(ctx, 0, changes)
		return err
	})
}
