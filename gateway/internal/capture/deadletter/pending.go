package deadletter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// receipt names letters that were replayed or discarded. It follows them in the stream, so it is trimmed after them.
type receipt struct {
	Format  int      `json:"format"`
	Letters []uint64 `json:"letters"`
}

func receiptSubject(instance string) string { return stream.LogSubject(instance, "replayed") }

// Receipt returns the record which, once stored, keeps letters from being offered again.
func Receipt(instance string, ids []uint64) (*stream.Message, error) {
	data, err := json.Marshal(receipt{Format, ids})
	return &stream.Message{Subject: receiptSubject(instance), Data: data, Urgent: true}, err
}

// Box reads the letters of one instance that were waiting when it was opened.
// A letter's ID is its sequence in the stream.
type Box struct {
	js       jetstream.JetStream
	stream   jetstream.Stream
	instance string
	settled  map[uint64]bool
	archive  archive
}

// Open opens a box for the letters whose IDs are at least from.
func Open(ctx context.Context, js jetstream.JetStream, instance string, from uint64) (*Box, error) {
	b, err := newBox(ctx, js, instance)
	if err != nil {
		return nil, err
	}
	return b, b.load(ctx, from)
}

func newBox(ctx context.Context, js jetstream.JetStream, instance string) (*Box, error) {
	s, err := js.Stream(ctx, stream.Name(instance))
	if err != nil {
		return nil, fmt.Errorf("instance %s: %w", instance, err)
	}
	return &Box{js: js, stream: s, instance: instance, settled: map[uint64]bool{}}, nil
}

// load reads the receipts before the archive, since a settled letter leaves the archive before its receipt is trimmed.
func (b *Box) load(ctx context.Context, from uint64) error {
	if err := b.loadReceipts(ctx, from); err != nil {
		return err
	}
	return b.openArchive(ctx)
}

func (b *Box) loadReceipts(ctx context.Context, from uint64) error {
	for {
		sequence, data, err := b.read(ctx, receiptSubject(b.instance), from)
		if err != nil || sequence == 0 {
			return err
		}
		var r receipt
		if err := store.Decode("a record of replayed letters", data, Format, &r); err != nil {
			return err
		}
		for _, id := range r.Letters {
			b.settled[id] = true
		}
		from = sequence + 1
	}
}

// Next returns the first waiting letter whose ID is at least from, or nil.
func (b *Box) Next(ctx context.Context, from uint64) (*Letter, error) {
	for {
		id, err := b.NextID(ctx, from)
		if id == 0 {
			return nil, err
		}
		letter, err := b.First(ctx, id)
		if err != nil || letter == nil || !b.settled[letter.ID] {
			return letter, err
		}
		from = letter.ID + 1
	}
}

// NextID is Next for a caller that needs no more than the ID, which is 0 if no letter waits.
func (b *Box) NextID(ctx context.Context, from uint64) (uint64, error) {
	for {
		for b.settled[from] {
			from++
		}
		at, _ := slices.BinarySearch(b.archive.ids, from)
		if at < len(b.archive.ids) {
			from = b.archive.ids[at]
		} else if msg, err := b.find(ctx, Subject(b.instance), from); msg == nil {
			return 0, err
		} else {
			from = msg.Sequence
		}
		if !b.settled[from] {
			return from, nil
		}
	}
}

// Get returns a waiting letter.
func (b *Box) Get(ctx context.Context, id uint64) (*Letter, error) {
	if err := b.Check(ctx, id); err != nil {
		return nil, err
	}
	letter, err := b.First(ctx, id)
	if err == nil && (letter == nil || letter.ID != id) {
		err = fmt.Errorf("dead letter %d has just been removed", id)
	}
	return letter, err
}

// Check fails unless a letter waits.
func (b *Box) Check(ctx context.Context, id uint64) error {
	if b.settled[id] {
		return fmt.Errorf("dead letter %d has been replayed or discarded", id)
	}
	next, err := b.NextID(ctx, id)
	if err == nil && (next != id || id == 0) {
		err = fmt.Errorf("%s has no dead letter %d: see `sluice dead-letters list`", b.instance, id)
	}
	return err
}

// First returns the first stored letter whose ID is at least from, waiting or not, or nil.
func (b *Box) First(ctx context.Context, from uint64) (*Letter, error) {
	id, data, err := b.archive.read(ctx, from)
	if err == nil && id == 0 {
		id, data, err = b.read(ctx, Subject(b.instance), from)
	}
	if err != nil || id == 0 {
		return nil, err
	}
	letter := &Letter{ID: id}
	return letter, store.Decode(fmt.Sprint("dead letter ", id), data, Format, letter)
}

// find returns the next message on a subject, or nil.
func (b *Box) find(ctx context.Context, subject string, from uint64) (*jetstream.RawStreamMsg, error) {
	msg, err := b.stream.GetMsg(ctx, max(from, 1), jetstream.WithGetMsgSubject(subject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	return msg, err
}

// read returns the next record on a subject and its sequence, which is 0 if there is none.
func (b *Box) read(ctx context.Context, subject string, from uint64) (uint64, []byte, error) {
	msg, err := b.find(ctx, subject, from)
	if msg == nil {
		return 0, nil, err
	}
	if object := msg.Header.Get(stream.ObjectHeader); object != "" {
		if msg.Data, err = stream.Payload(ctx, b.js, b.instance, object); err != nil {
			return 0, nil, fmt.Errorf("fetch message %d: %w", msg.Sequence, err)
		}
	}
	return msg.Sequence, msg.Data, nil
}
