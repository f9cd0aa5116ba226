// Package registry keeps instance definitions in JetStream, with their revisions, for every gateway to run.
package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

const (
	bucket        = "SLUICE_instances"
	subjectPrefix = "$KV." + bucket + "."
	formatVersion = 1
	keptRevisions = 32
)

// ErrChanged refuses a definition that names a revision which is no longer the newest.
var ErrChanged = fault.Conflict.Errorf("someone else changed the definition meanwhile: look at it, and try again")

// Definition is one revision of an instance.
type Definition struct {
	Format int    `json:"format"`
	Name   string `json:"name"`
	// Text is the content of an instance file. It holds passwords: show it only through conf.Redact.
	Text   []byte `json:"text"`
	Paused bool   `json:"paused,omitempty"`
	// Revision grows with each change to any instance. It is 0 in a definition that is not stored yet.
	Revision uint64 `json:"-"`
}

// Registry is the stored definitions. Their bucket is made for the first of them.
type Registry struct {
	JetStream jetstream.JetStream
	Replicas  int
}

func (r Registry) open(ctx context.Context) (jetstream.KeyValue, error) {
	kv, err := r.JetStream.KeyValue(ctx, bucket)
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		err = store.ErrNotFound
	}
	return kv, err
}

// Entry is an instance's newest definition. Err is set if a later version of Sluice has stored it.
type Entry struct {
	Definition
	Err error
}

// All returns the entry of every instance.
func (r Registry) All(ctx context.Context) ([]Entry, error) {
	names, _, err := r.Names(ctx)
	if err != nil {
		return nil, err
	}
	return r.Read(ctx, names)
}

// Read returns the entries of some names, but for those that have been deleted.
func (r Registry) Read(ctx context.Context, names []string) (entries []Entry, _ error) {
	for _, name := range names {
		switch d, err := r.Get(ctx, name, 0); {
		case err == nil, fault.IsHalt(err):
			d.Name = name
			entries = append(entries, Entry{d, err})
		case !errors.Is(err, store.ErrNotFound):
			return nil, err
		}
	}
	return entries, nil
}

// Get returns a revision of an instance's definition, or with 0 the newest.
func (r Registry) Get(ctx context.Context, name string, revision uint64) (d Definition, _ error) {
	var entry jetstream.KeyValueEntry
	kv, err := r.open(ctx)
	if err == nil {
		entry, err = kv.GetRevision(ctx, name, revision)
	}
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrInvalidKey) {
		err = store.ErrNotFound
	}
	if err == nil {
		d.Revision, err = entry.Revision(), store.Decode("it", entry.Value(), formatVersion, &d)
	}
	if err != nil {
		return d, fmt.Errorf("the definition of %s: %w", name, err)
	}
	return d, nil
}

// Revisions lists the kept revisions of an instance's definition, oldest first.
func (r Registry) Revisions(ctx context.Context, name string) (revisions []uint64, err error) {
	kv, err := r.open(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := kv.History(ctx, name)
	for _, entry := range entries {
		if entry.Operation() == jetstream.KeyValuePut {
			revisions = append(revisions, entry.Revision())
		}
	}
	return revisions, store.ExplainLimit(err)
}

// SetText gives a definition another text, unless someone else has done so meanwhile. A pause or a resume meanwhile stays.
func (r Registry) SetText(ctx context.Context, edited Definition, text []byte) (revision uint64, err error) {
	d, err := r.Get(ctx, edited.Name, 0)
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return 0, err
	case bytes.Equal(d.Text, text):
		return d.Revision, nil
	case !bytes.Equal(d.Text, edited.Text):
		return 0, fmt.Errorf("%s: %w", edited.Name, ErrChanged)
	}
	d.Name, d.Text = edited.Name, text
	return r.put(ctx, d)
}

// put stores a definition in place of the revision that it names, and returns the new one.
func (r Registry) put(ctx context.Context, d Definition) (revision uint64, err error) {
	kv, err := store.OpenKV(ctx, r.JetStream, jetstream.KeyValueConfig{Bucket: bucket, Replicas: r.Replicas, History: keptRevisions})
	if err != nil {
		return 0, err
	}
	d.Format = formatVersion
	revision, err = store.ReplaceRecord(ctx, kv, d.Name, d, d.Revision)
	if store.Raced(err) {
		return 0, fmt.Errorf("%s: %w", d.Name, ErrChanged)
	}
	return revision, err
}

// SetPaused stops or resumes the reading of an instance's sources.
func (r Registry) SetPaused(ctx context.Context, name string, paused bool) (revision uint64, err error) {
	d, err := r.Get(ctx, name, 0)
	if err != nil || d.Paused == paused {
		return d.Revision, err
	}
	d.Paused = paused
	return r.put(ctx, d)
}

// Delete removes a definition with all its revisions, since they hold passwords.
func (r Registry) Delete(ctx context.Context, name string) error {
	if _, err := r.Get(ctx, name, 0); errors.Is(err, store.ErrNotFound) || fault.IsHalt(err) {
		return err
	}
	kv, err := r.open(ctx)
	if err != nil {
		return err
	}
	return kv.Purge(ctx, name)
}

// Names returns the names that may have a definition, and a number that grows with every change.
func (r Registry) Names(ctx context.Context) (names []string, version uint64, err error) {
	// A listing of keys can end early without an error, which would stop the instances left out.
	s, err := r.JetStream.Stream(ctx, "KV_"+bucket)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, 0, nil
	} else if err != nil {
		return nil, 0, err
	}
	info, err := s.Info(ctx, jetstream.WithSubjectFilter(subjectPrefix+">"))
	if err != nil {
		return nil, 0, err
	}
	if info.Cluster != nil && info.Cluster.Leader == "" { // a replica answered, and may be behind
		return nil, 0, errors.New("the bucket has no leader in NATS")
	}
	for subject := range info.State.Subjects {
		names = append(names, strings.TrimPrefix(subject, subjectPrefix))
	}
	slices.Sort(names)
	return names, info.State.LastSeq, nil
}
