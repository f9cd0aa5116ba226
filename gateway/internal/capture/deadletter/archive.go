package deadletter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

const (
	maxArchived     = 10_000
	maxArchivedSize = 256 << 20
)

// errArchiveFull reports that the stream must keep the letters that do not fit.
var errArchiveFull = fmt.Errorf("more than %d dead letters, or %d MiB of them, are waiting:"+
	" fix the plugin and run `sluice dead-letters replay --all`, or run `sluice dead-letters discard --all`", maxArchived, maxArchivedSize>>20)

// archive holds the waiting letters that trimming has reached, each as an object named by its ID.
// Without it, one letter would keep the stream from being trimmed.
type archive struct {
	objects jetstream.ObjectStore // nil until it is needed
	ids     []uint64              // in order
	sizes   map[uint64]uint64
	// stale names the letters of an earlier stream, whose IDs mean nothing in this one.
	stale []string
}

// ArchiveBucket names the object store that holds the waiting letters which trimming has reached.
func ArchiveBucket(instance string) string { return stream.Name(instance) + "_dead" }

func objectName(id uint64) string { return strconv.FormatUint(id, 10) }

// streamID is the description of this stream's letters in the archive.
func (b *Box) streamID() string { return b.stream.CachedInfo().Created.UTC().Format(time.RFC3339Nano) }

func (b *Box) openArchive(ctx context.Context) error {
	infos, err := store.ListObjects(ctx, b.js, ArchiveBucket(b.instance))
	if err == nil && len(infos) > 0 {
		b.archive.objects, err = b.js.ObjectStore(ctx, ArchiveBucket(b.instance))
	}
	if err != nil {
		return fmt.Errorf("list %s: %w", ArchiveBucket(b.instance), err)
	}
	b.archive.sizes = map[uint64]uint64{}
	for _, info := range infos {
		// The first release left no description.
		own := info.Description == b.streamID() || info.Description == "" && info.ModTime.After(b.stream.CachedInfo().Created)
		if id, err := strconv.ParseUint(info.Name, 10, 64); err == nil && own {
			b.archive.ids, b.archive.sizes[id] = append(b.archive.ids, id), info.Size
		} else if err == nil {
			b.archive.stale = append(b.archive.stale, info.Name)
		}
	}
	slices.Sort(b.archive.ids)
	return nil
}

// read returns the first letter whose ID is at least from, and that ID, which is 0 if there is none.
func (s *archive) read(ctx context.Context, from uint64) (uint64, []byte, error) {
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

// Erase removes those of some letters that are in the archive.
func (b *Box) Erase(ctx context.Context, ids []uint64) error {
	names := b.archive.stale
	for _, id := range ids {
		if _, archived := b.archive.sizes[id]; archived {
			names = append(names, objectName(id))
			delete(b.archive.sizes, id)
		}
	}
	b.archive.stale = nil
	b.archive.ids = slices.DeleteFunc(b.archive.ids, func(id uint64) bool { _, kept := b.archive.sizes[id]; return !kept })
	return store.EraseObjects(ctx, b.js, ArchiveBucket(b.instance), names)
}

// StopExpiry lifts the age limit that the first release put on the archive.
func StopExpiry(ctx context.Context, js jetstream.JetStream, instance string) error {
	s, err := js.Stream(ctx, "OBJ_"+ArchiveBucket(instance))
	if errors.Is(err, jetstream.ErrStreamNotFound) || err == nil && s.CachedInfo().Config.MaxAge == 0 {
		return nil
	}
	if err == nil {
		config := s.CachedInfo().Config
		config.MaxAge = 0
		_, err = js.UpdateStream(ctx, config)
	}
	if err != nil {
		return fmt.Errorf("keep the letters in %s from expiring: %w", ArchiveBucket(instance), err)
	}
	return nil
}

// Archive readies an instance's letters for the trimming of all before a sequence. Those whose receipts may go are
// removed first. With an error, allowed is the sequence before which trimming loses no letter.
func Archive(ctx context.Context, js jetstream.JetStream, instance string, before uint64) (allowed uint64, err error) {
	b, err := newBox(ctx, js, instance)
	if err != nil {
		return 0, err
	}
	if concerned, err := b.hasRecordBefore(ctx, before); err != nil || !concerned {
		return 0, err
	}
	if err := b.load(ctx, 0); err != nil {
		return 0, err
	}
	if err := b.Erase(ctx, slices.DeleteFunc(slices.Clone(b.archive.ids), func(id uint64) bool { return !b.settled[id] })); err != nil {
		return 0, err
	}
	if b.archive.objects, err = store.OpenObjects(ctx, js, ArchiveBucket(instance), b.stream.CachedInfo().Config.Replicas); err != nil {
		return 0, err
	}
	return b.archiveBefore(ctx, before, maxArchived)
}

func (b *Box) hasRecordBefore(ctx context.Context, before uint64) (bool, error) {
	for _, subject := range []string{Subject(b.instance), receiptSubject(b.instance)} {
		if sequence, _, err := b.read(ctx, subject, 0); err != nil || sequence != 0 && sequence < before {
			return true, err
		}
	}
	return false, nil
}

func (b *Box) archiveBefore(ctx context.Context, before uint64, most int) (allowed uint64, err error) {
	var from, size uint64
	count := len(b.archive.ids)
	for _, id := range b.archive.ids {
		from, size = id+1, size+b.archive.sizes[id]
	}
	for {
		for b.settled[from] {
			from++
		}
		id, data, err := b.read(ctx, Subject(b.instance), from)
		if err != nil || id == 0 || id >= before {
			return min(from, before), err
		}
		if from = id + 1; b.settled[id] {
			continue
		}
		if count >= most || size >= maxArchivedSize {
			return id, errArchiveFull
		}
		if _, err := b.archive.objects.Put(ctx, jetstream.ObjectMeta{Name: objectName(id), Description: b.streamID()}, bytes.NewReader(data)); err != nil {
			return id, fmt.Errorf("keep dead letter %d: %w", id, err)
		}
		count, size = count+1, size+uint64(len(data))
	}
}
