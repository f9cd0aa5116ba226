package stream

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/store"
)

const (
	objectTimeout = 5 * time.Minute
	// slowestRate is the bytes a second at which a payload still arrives in time.
	slowestRate = 256 << 10
)

// oversized keeps the payloads that are too large for a message. An object's name begins with
// its message's sequence, so that trimming knows when it may go.
type oversized struct {
	js       jetstream.JetStream
	bucket   string
	replicas int
}

// pointer is the payload of a message that stands for an object.
type pointer struct {
	Object struct {
		Bucket string `json:"bucket"`
		Name   string `json:"name"`
		Size   int    `json:"size"`
	} `json:"object"`
}

func (w *Writer) sendOversized(m *Message) error {
	// The server would give up on a batch left open during a long upload.
	if w.batch.count > 0 {
		if err := w.checkpoint(); err != nil {
			return err
		}
	}
	var p pointer
	p.Object.Bucket, p.Object.Size = w.objects.bucket, len(m.Data)
	// The checksum keeps a fenced writer from replacing the object of the message that took its place.
	p.Object.Name = fmt.Sprintf("%d-%08x", w.batch.last+1, crc32.ChecksumIEEE(m.Data))
	if err := w.objects.put(w.failure, p.Object.Name, m.Data); err != nil {
		return fmt.Errorf("store a payload of %d bytes: %w", len(m.Data), err)
	}
	w.count(int64(len(m.Data)))
	small := *m
	small.Header = map[string][]string{ObjectHeader: {p.Object.Name}}
	maps.Copy(small.Header, m.Header)
	var err error
	if small.Data, err = json.Marshal(p); err != nil {
		return err
	}
	return w.send(&small)
}

func (o *oversized) put(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	objects, err := store.OpenObjects(ctx, o.js, o.bucket, o.replicas)
	if err == nil {
		_, err = objects.PutBytes(ctx, name, data)
	}
	return err
}

// Payload fetches the object that a message's ObjectHeader names.
func Payload(ctx context.Context, js jetstream.JetStream, instance, object string) ([]byte, error) {
	lookup, cancel := context.WithTimeout(ctx, ackTimeout)
	defer cancel()
	objects, err := js.ObjectStore(lookup, RowsBucket(instance))
	if err != nil {
		return nil, err
	}
	info, err := objects.GetInfo(lookup, object)
	if err != nil {
		return nil, err
	}
	// The client would give the whole transfer the time of one request. Only a deadline ends its wait, so that is kept close.
	transfer, cancel := context.WithTimeout(ctx, ackTimeout+time.Duration(info.Size/slowestRate)*time.Second)
	defer cancel()
	return objects.GetBytes(transfer, object)
}

// list returns no store and no objects for an instance that never had one.
func (o *oversized) list(ctx context.Context) (jetstream.ObjectStore, []*jetstream.ObjectInfo, error) {
	objects, err := o.js.ObjectStore(ctx, o.bucket)
	var infos []*jetstream.ObjectInfo
	if err == nil {
		infos, err = objects.List(ctx)
	}
	if errors.Is(err, jetstream.ErrBucketNotFound) || errors.Is(err, jetstream.ErrNoObjectsFound) {
		err = nil
	}
	return objects, infos, err
}

// trim deletes the objects of messages before first, and returns the size of the others.
func (o *oversized) trim(ctx context.Context, first uint64) (size int64, err error) {
	objects, infos, err := o.list(ctx)
	if err != nil {
		return 0, err
	}
	var stale []string
	for _, info := range infos {
		var sequence uint64
		if _, unnumbered := fmt.Sscanf(info.Name, "%d-", &sequence); unnumbered != nil || sequence >= first {
			size += int64(info.Size)
		} else {
			stale = append(stale, info.Name)
		}
	}
	if err := o.erase(ctx, objects, stale); err != nil {
		return 0, err
	}
	return size, nil
}

// erase also removes the marker that NATS keeps of a deleted object, and that every later listing would read.
func (o *oversized) erase(ctx context.Context, objects jetstream.ObjectStore, names []string) error {
	if len(names) == 0 {
		return nil
	}
	s, err := o.js.Stream(ctx, "OBJ_"+o.bucket)
	if err != nil {
		return err
	}
	for _, name := range names {
		if err := objects.Delete(ctx, name); err != nil {
			return err
		}
		marker := "$O." + o.bucket + ".M." + base64.URLEncoding.EncodeToString([]byte(name))
		if err := s.Purge(ctx, jetstream.WithPurgeSubject(marker)); err != nil {
			return err
		}
	}
	return nil
}
