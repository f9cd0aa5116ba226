package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// OpenKV opens a key-value bucket, and creates it if need be.
func OpenKV(ctx context.Context, js jetstream.JetStream, config jetstream.KeyValueConfig) (jetstream.KeyValue, error) {
	kv, err := openBucket(ctx, js, "KV_"+config.Bucket,
		func() (jetstream.KeyValue, error) { return js.KeyValue(ctx, config.Bucket) },
		func() (jetstream.KeyValue, error) { return js.CreateKeyValue(ctx, config) })
	if err != nil {
		return nil, fmt.Errorf("open bucket %s: %w", config.Bucket, ExplainLimit(err))
	}
	return kv, nil
}

// OpenObjects opens an object store, and creates it if need be.
func OpenObjects(ctx context.Context, js jetstream.JetStream, bucket string, replicas int) (jetstream.ObjectStore, error) {
	objects, err := openBucket(ctx, js, "OBJ_"+bucket,
		func() (jetstream.ObjectStore, error) { return js.ObjectStore(ctx, bucket) },
		func() (jetstream.ObjectStore, error) {
			return js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucket, Replicas: replicas})
		})
	if err != nil {
		return nil, fmt.Errorf("open object store %s: %w", bucket, ExplainLimit(err))
	}
	return objects, nil
}

// limitAdvice has the way out of each refusal to create a stream that waiting cannot fix.
var limitAdvice = map[jetstream.ErrorCode]string{
	10027: "raise the NATS account's max_streams",
	10074: "set nats.replicas to 1, or use a NATS cluster",
	10113: "turn off the NATS account's max_bytes_required, since Sluice's buckets have no fixed size",
	10120: "set nats.replicas to a number for which the NATS account has limits",
	10122: "lower stream.max_bytes to 64MiB under the NATS account's disk_max_stream_bytes",
}

// ExplainLimit turns the refusal of a stream by a server's or an account's limit into a halt with advice.
func ExplainLimit(err error) error {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && limitAdvice[refusal.ErrorCode] != "" {
		return fault.Haltf("%s: %s", refusal.Description, limitAdvice[refusal.ErrorCode])
	}
	return err
}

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
	if err != nil && !errors.Is(err, jetstream.ErrBucketExists) { // another may have made it meanwhile
		return bucket, err
	}
	if err := readFromLeader(ctx, js, stream); err != nil {
		return bucket, err
	}
	// The first handle may ask for direct gets, which this gateway or another has turned off since.
	return open()
}
