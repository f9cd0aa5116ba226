package stream

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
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
	p.Object.Name = w.objectName(m.Data)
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

// objectName names an object of the next message. The checksum keeps a fenced writer from replacing the object of the message that took its place.
func (w *Writer) objectName(data []byte) string {
	return fmt.Sprintf("%d-%08x", w.batch.last+1, crc32.ChecksumIEEE(data))
}

func (o *oversized) put(ctx context.Context, name string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, objectTimeout)
	defer cancel()
	objects, err := store.OpenObjects(ctx, o.js, o.bucket, o.replicas)
	if err == nil {
		_, err = objects.Put(ctx, jetstream.ObjectMeta{Name: name}, &collecting{Reader: bytes.NewReader(data)})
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
	return readObject(transfer, objects, info)
}

// trim deletes the objects that are not needed, and returns the size of the others.
func (o *oversized) trim(ctx context.Context, needed func(name string, sequence uint64) (bool, error)) (size int64, err error) {
	infos, err := store.ListObjects(ctx, o.js, o.bucket)
	if err != nil {
		return 0, err
	}
	var stale []string
	for _, info := range infos {
		var sequence uint64
		keep := true
		if _, unnumbered := fmt.Sscanf(info.Name, "%d-", &sequence); unnumbered == nil {
			if keep, err = needed(info.Name, sequence); err != nil {
				return 0, err
			}
		}
		if keep {
			size += int64(info.Size)
		} else {
			stale = append(stale, info.Name)
		}
	}
	if err := store.EraseObjects(ctx, o.js, o.bucket, stale); err != nil {
		return 0, err
	}
	return size, nil
}
