package store

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// Decode reads a JSON record. It halts, before looking at the rest, if the record's format is newer than known.
func Decode(what string, data []byte, known int, record any) error {
	var head struct {
		Format int `json:"format"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	if head.Format > known {
		return fault.Haltf("%s has format %d, and this version of Sluice reads up to %d: upgrade Sluice", what, head.Format, known)
	}
	return json.Unmarshal(data, record)
}

// ReadRecord decodes what a bucket holds under a key, and returns its revision, which is 0 if there is nothing.
func ReadRecord(ctx context.Context, kv jetstream.KeyValue, key, what string, known int, record any) (revision uint64, err error) {
	entry, err := kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return entry.Revision(), Decode(what, entry.Value(), known, record)
}

// ReplaceRecord stores a record in place of a revision, or with 0 under a key that has none. It returns the new revision.
func ReplaceRecord(ctx context.Context, kv jetstream.KeyValue, key string, record any, revision uint64) (uint64, error) {
	data, err := json.Marshal(record)
	if err != nil {
		return 0, err
	}
	if revision == 0 {
		return kv.Create(ctx, key, data)
	}
	return kv.Update(ctx, key, data, revision)
}

// Raced reports whether a key was not created or updated because someone else wrote it first.
func Raced(err error) bool {
	return errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch)
}
