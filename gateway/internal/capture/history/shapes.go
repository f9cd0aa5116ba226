package history

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

// Shapes numbers the shapes in which an instance's outputs publish each table. It is safe for concurrent use.
type Shapes struct {
	Store    *store.Store
	Instance string
	mu       sync.Mutex
}

// Shape is one version of a published table.
type Shape struct {
	Version int       `json:"version"`
	Table   abi.Table `json:"table"`
	// Source and Schema say which version of whose history first gave this shape.
	Source string `json:"source"`
	Schema int    `json:"schema"`
}

// key is the key of a version, or with version 0 of the newest.
func (s *Shapes) key(prefix, schema, table string, version int) string {
	return s.Instance + ".shape." + store.Digest([]byte(prefix + "\x00" + schema + "\x00" + table))[:32] + "." + strconv.Itoa(version)
}

// Get returns a version of a published table, or with version 0 the newest.
func (s *Shapes) Get(ctx context.Context, prefix, schema, table string, version int) (shape Shape, err error) {
	err = s.Store.Get(ctx, s.key(prefix, schema, table, version), &shape)
	return shape, err
}

// Version returns the version of a shape that a source gives at a version of its history.
// It is the next one, unless the shape is the one that was current then.
func (s *Shapes) Version(ctx context.Context, prefix string, table *abi.Table, source string, schema int) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	newest, err := s.Get(ctx, prefix, table.Schema, table.Name, 0)
	for shape := newest; err == nil; shape, err = s.Get(ctx, prefix, table.Schema, table.Name, shape.Version-1) {
		if slices.Equal(shape.Table.Columns, table.Columns) && slices.Equal(shape.Table.Key, table.Key) {
			return shape.Version, nil
		}
		// Only a replay, which is behind the newest shape, looks further back.
		if shape.Source != source || shape.Schema <= schema || shape.Version == 1 {
			break
		}
	}
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return 0, err
	}
	next := Shape{Version: newest.Version + 1, Table: *table, Source: source, Schema: schema}
	for _, version := range []int{next.Version, 0} {
		if err := s.Store.Put(ctx, s.key(prefix, table.Schema, table.Name, version), next); err != nil {
			return 0, err
		}
	}
	return next.Version, nil
}
