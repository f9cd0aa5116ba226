package store

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// readFromLeader turns off direct gets on a replicated bucket's stream: any replica answers those,
// even one that is behind.
func readFromLeader(ctx context.Context, js jetstream.JetStream, stream string) error {
	s, err := js.Stream(ctx, stream)
	if err != nil {
		return err
	}
	config := s.CachedInfo().Config
	if !config.AllowDirect || config.Replicas <= 1 {
		return nil
	}
	config.AllowDirect = false
	_, err = js.UpdateStream(ctx, config)
	return err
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
	if err := readFromLeader(ctx, js, stream); err != nil {
		return bucket, err
	}
	// The first handle may ask for direct gets, which this gateway or another has turned off since.
	return open()
}
