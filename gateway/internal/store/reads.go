package store

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// readFromLeader turns off direct gets on a replicated bucket's stream: any replica answers those,
// even one that is behind. It reports whether the bucket must be opened again.
func readFromLeader(ctx context.Context, js jetstream.JetStream, stream string) (changed bool, err error) {
	s, err := js.Stream(ctx, stream)
	if err != nil {
		return false, err
	}
	config := s.CachedInfo().Config
	if !config.AllowDirect || config.Replicas <= 1 {
		return false, nil
	}
	config.AllowDirect = false
	_, err = js.UpdateStream(ctx, config)
	return true, err
}

// openBucket opens a bucket of either kind so that it gives no stale reads.
func openBucket[B any](ctx context.Context, js jetstream.JetStream, stream string, open, create func() (B, error)) (B, error) {
	bucket, err := open()
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		bucket, err = create()
	}
	if err != nil {
		return bucket, err
	}
	if changed, err := readFromLeader(ctx, js, stream); err != nil || !changed {
		return bucket, err
	}
	return open()
}
