package store

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// OpenExisting opens the buckets for a reader that must create nothing. It returns ErrNotFound if no gateway has.
func OpenExisting(ctx context.Context, js jetstream.JetStream) (s *Store, err error) {
	s = new(Store)
	if s.KV, err = js.KeyValue(ctx, stateBucket); err == nil {
		s.objects, err = js.ObjectStore(ctx, objectBucket)
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		err = ErrNotFound
	}
	return s, err
}
