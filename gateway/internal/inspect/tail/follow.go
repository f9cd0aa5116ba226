// Package tail follows instances' streams and prints their changes, and the messages that plugins emit, for people or programs.
package tail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/reader"
)

// pollInterval is the pause between two searches for new streams, and between two tries at a stream that has failed.
const pollInterval = 500 * time.Millisecond

// Follower reads the streams without storing a position, and so holds nothing back from trimming.
type Follower struct {
	JetStream jetstream.JetStream
	// Instance, if set, is the only instance to follow.
	Instance string
	// FromStart begins at the oldest change kept.
	FromStart bool
	// From, if set, begins at the first change that was stored at or after it.
	From time.Time
	// Since is where a stream begins that was not there at the first look, and every stream if Late is set.
	Since time.Time
	// Late means that the gateway was waited for, so its streams may already hold changes made since.
	Late bool
	// Notify is told what is followed or waited for, and of changes that cannot be fetched.
	Notify func(text string)
	// OnFollow, if set, is told in place of Notify that no later change of an instance will be missed.
	OnFollow func(instance string)
}

// Follow calls handle with each message, one at a time, until it fails or the context ends.
func (f *Follower) Follow(ctx context.Context, handle func(Message) error) error {
	// NATS would begin at the stream's end, and so show changes from before that time. A minute allows for clocks that differ.
	if time.Until(f.From) > time.Minute {
		return fmt.Errorf("%s is yet to come: give a time in the past", f.From.Format(time.RFC3339))
	}
	ctx, fail := context.WithCancelCause(ctx)
	var handling sync.Mutex
	deliver := func(t *tailed, m reader.Message) {
		handling.Lock()
		defer handling.Unlock()
		if ctx.Err() != nil {
			return
		}
		if err := t.source.Fetch(ctx, &m); err != nil {
			f.Notify(fmt.Sprintf("cannot fetch an oversized message on %q: %v", m.Subject, err))
		} else if err := handle(t.message(m)); err != nil {
			fail(err)
		}
	}
	var reading sync.WaitGroup
	fail(f.discover(ctx, func(t *tailed) { reading.Go(func() { fail(t.run(ctx, deliver)) }) }))
	reading.Wait()
	return context.Cause(ctx)
}

// discover calls start once for each stream, including those that appear later.
func (f *Follower) discover(ctx context.Context, start func(*tailed)) error {
	followed := map[string]bool{}
	for first := true; ; first = false {
		// A listing fails while the gateway restarts, and the next one makes up for it.
		names := f.JetStream.StreamNames(ctx)
		for name := range names.Name() {
			instance, ours := stream.Instance(name)
			if !ours || followed[name] || f.Instance != "" && f.Instance != instance {
				continue
			}
			t, err := f.open(ctx, instance, first && !f.Late)
			if errors.Is(err, errNoOutputs) {
				continue
			} else if err != nil {
				return fmt.Errorf("follow %s: %w", instance, err)
			}
			followed[name] = true
			if f.OnFollow != nil {
				f.OnFollow(instance)
			} else {
				f.Notify("following " + instance)
			}
			start(t)
		}
		if first && len(followed) == 0 {
			f.Notify(strings.TrimSpace("waiting for an instance " + f.Instance))
		}
		if !wait.For(ctx, pollInterval) {
			return ctx.Err()
		}
	}
}

var errNoOutputs = errors.New("the stream holds only the gateway's own records")

func (f *Follower) open(ctx context.Context, instance string, atEnd bool) (*tailed, error) {
	s, err := f.JetStream.Stream(ctx, stream.Name(instance))
	if err != nil {
		return nil, err
	}
	subjects := s.CachedInfo().Config.Subjects
	main := slices.Index(subjects, "cdc."+instance+".>")
	if main < 0 {
		main = slices.IndexFunc(subjects, isOutput)
	}
	if main < 0 {
		return nil, errNoOutputs
	}
	// No subjects are named, so that the administrator sees an output added later too.
	t := &tailed{source: reader.Source{JetStream: f.JetStream, Instance: instance, Public: true}, since: reader.Since(f.Since)}
	t.prefix = strings.TrimSuffix(subjects[main], ".>")
	switch {
	case f.FromStart:
		t.next = reader.Oldest()
	case !f.From.IsZero():
		t.since = reader.Since(f.From)
		if first := s.CachedInfo().State.FirstTime; f.From.Before(first) {
			// This also keeps out a time so early that it has no Unix nanoseconds.
			t.since = reader.Since(first)
			f.Notify(fmt.Sprintf("the stream of %s reaches back only to %s, so earlier changes are not shown", instance, first.UTC().Format(time.RFC3339)))
		}
		t.next = t.since
	case atEnd:
		t.next = reader.Position{Sequence: s.CachedInfo().State.LastSeq + 1}
	default:
		t.next = t.since
	}
	t.feed, err = t.source.Read(ctx, t.next)
	return t, err
}

func isOutput(subject string) bool { return !strings.HasPrefix(subject, "_sluice.") }

// tailed is a stream that is being followed.
type tailed struct {
	source reader.Source
	feed   *reader.Feed
	prefix string
	// next follows the last message by its sequence, and since by its time, for when sequences are used again.
	next, since reader.Position
}

func (t *tailed) message(m reader.Message) Message {
	return Message{
		Instance: t.source.Instance, Prefix: t.prefix, Subject: m.Subject, Payload: m.Data,
		Emitted: m.Header.Get(format.RawHeader) != "", Stored: m.Time(),
		Key: m.Header.Get(format.KeyHeader), Replay: m.Header.Get(stream.ReplayHeader),
	}
}

// run passes on the outputs' messages, and waits for NATS whenever that is away.
func (t *tailed) run(ctx context.Context, deliver func(*tailed, reader.Message)) error {
	for {
		for m, err := t.feed.Next(); err == nil && ctx.Err() == nil; m, err = t.feed.Next() {
			if t.next, t.since = m.After(), reader.Since(m.Time().Add(time.Nanosecond)); isOutput(m.Subject) {
				deliver(t, m)
			}
		}
		t.feed.Stop()
		if err := t.reopen(ctx); err != nil {
			return fmt.Errorf("read the stream of %s: %w", t.source.Instance, err)
		}
	}
}

func (t *tailed) reopen(ctx context.Context) (err error) {
	for wait.For(ctx, pollInterval) {
		if t.feed, err = t.source.Read(ctx, t.next); err == nil || t.source.JetStream.Conn().IsClosed() {
			return err
		}
		if errors.Is(err, reader.ErrRolledBack) {
			t.next = t.since
		}
	}
	return ctx.Err()
}
