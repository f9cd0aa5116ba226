package deadletter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

const (
	maxShelved     = 10_000
	maxShelvedSize = 256 << 20
)

// ErrShelfFull reports that some waiting letters will go with the stream.
var ErrShelfFull = fmt.Errorf("more than %d dead letters, or %d MiB of them, are older than the stream", maxShelved, maxShelvedSize>>20)

// shelf holds the waiting letters that trimming has reached, each as an object named by its ID.
// A busy stream is trimmed within minutes, long before an operator comes for them.
type shelf struct {
	objects jetstream.ObjectStore // nil if no letter was ever shelved
	ids     []uint64              // in order
	size    uint64
}

func shelfBucket(instance string) string { return stream.Name(instance) + "_dead" }

func objectName(id uint64) string { return strconv.FormatUint(id, 10) }

func (b *Box) openShelf(ctx context.Context) (err error) {
	var infos []*jetstream.ObjectInfo
	if b.shelf.objects, err = b.js.ObjectStore(ctx, shelfBucket(b.instance)); err == nil {
		infos, err = b.shelf.objects.List(ctx)
	}
	if err != nil && !errors.Is(err, jetstream.ErrBucketNotFound) && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return fmt.Errorf("list %s: %w", shelfBucket(b.instance), err)
	}
	for _, info := range infos {
		// The IDs of an earlier stream mean nothing in this one.
		if id, err := strconv.ParseUint(info.Name, 10, 64); err == nil && info.ModTime.After(b.stream.CachedInfo().Created) {
			b.shelf.ids, b.shelf.size = append(b.shelf.ids, id), b.shelf.size+info.Size
		}
	}
	slices.Sort(b.shelf.ids)
	return nil
}

// read returns the first letter whose ID is at least from, and that ID, which is 0 if there is none.
func (s *shelf) read(ctx context.Context, from uint64) (uint64, []byte, error) {
	at, _ := slices.BinarySearch(s.ids, from)
	for _, id := range s.ids[at:] {
		data, err := s.objects.GetBytes(ctx, objectName(id))
		if err == nil {
			return id, data, nil
		} else if !errors.Is(err, jetstream.ErrObjectNotFound) {
			return 0, nil, fmt.Errorf("fetch dead letter %d: %w", id, err)
		}
	}
	return 0, nil, nil
}

// Shelve readies an instance's letters for the trimming of all before a sequence. Those that wait are
// kept for maxAge more, or for ever if that is 0. Those whose receipts may go are removed first.
func Shelve(ctx context.Context, js jetstream.JetStream, instance string, before uint64, maxAge time.Duration) error {
	b, err := newBox(ctx, js, instance)
	if err != nil {
		return err
	}
	if concerned, err := b.hasRecordBefore(ctx, before); err != nil || !concerned {
		return err
	}
	if err := b.load(ctx, 0); err != nil {
		return err
	}
	b.shelf.objects, err = js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{
		Bucket: shelfBucket(instance), TTL: maxAge, Replicas: b.stream.CachedInfo().Config.Replicas,
	})
	if err != nil {
		return fmt.Errorf("open object store %s: %w", shelfBucket(instance), err)
	}
	from, count := uint64(0), len(b.shelf.ids)
	for _, id := range b.shelf.ids {
		if from = id + 1; b.replayed[id] {
			if err := b.shelf.objects.Delete(ctx, objectName(id)); err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
				return err
			}
			count--
		}
	}
	return b.shelve(ctx, from, before, maxShelved-count)
}

func (b *Box) hasRecordBefore(ctx context.Context, before uint64) (bool, error) {
	for _, subject := range []string{Subject(b.instance), receiptSubject(b.instance)} {
		if sequence, _, err := b.read(ctx, subject, 0); err != nil || sequence != 0 && sequence < before {
			return true, err
		}
	}
	return false, nil
}

func (b *Box) shelve(ctx context.Context, from, before uint64, room int) error {
	for {
		id, data, err := b.read(ctx, Subject(b.instance), from)
		if err != nil || id == 0 || id >= before {
			return err
		}
		if from = id + 1; b.replayed[id] {
			continue
		}
		if room--; room < 0 || b.shelf.size >= maxShelvedSize {
			return ErrShelfFull
		}
		if _, err := b.shelf.objects.PutBytes(ctx, objectName(id), data); err != nil {
			return fmt.Errorf("keep dead letter %d: %w", id, err)
		}
		b.shelf.size += uint64(len(data))
	}
}
