package deliver

import (
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"regexp"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/reader"
)

const (
	// A batch ends when no more messages wait, or at batchBytes. Each message adds messageOverhead to its size.
	batchBytes, messageOverhead = 4 << 20, 512
	// The pause after a failure doubles from minBackoff to maxBackoff, until a whole batch is written.
	minBackoff, maxBackoff = 100 * time.Millisecond, 5 * time.Second
)

// Run delivers an instance's outputs until ctx ends. Each target outlasts every failure, and delays no other.
// Positions stay when it ends, so a changed configuration only needs a new Run.
func Run(ctx context.Context, js jetstream.JetStream, instance *conf.Instance, log *slog.Logger) {
	var running sync.WaitGroup
	defer running.Wait()
	for _, output := range instance.Outputs {
		for name, newTarget := range kinds {
			log := log.With("instance", instance.Name, "output", output.Prefix, "relay", name)
			if t, wanted := newTarget(instance.Name, output, log); wanted {
				r := runner{source: reader.Output(js, instance.Name, output.Prefix), name: bookmarkName(name, output.Prefix), target: t, log: log}
				running.Go(func() { r.run(ctx) })
			}
		}
	}
}

var notInNames = regexp.MustCompile(`[^\w-]`)

// bookmarkName is stored, and is also the documented name of the durable consumer.
func bookmarkName(kind, prefix string) string {
	return fmt.Sprintf("%s_%s_%08x", kind, notInNames.ReplaceAllString(prefix, "_"), crc32.ChecksumIEEE([]byte(prefix)))
}

// runner delivers one source to one target. Its position never passes a message that is not written.
type runner struct {
	source reader.Source
	name   string // of its bookmark
	target target
	log    *slog.Logger

	connected bool
	backoff   time.Duration
}

func (r *runner) run(ctx context.Context) {
	defer r.disconnect()
	for ctx.Err() == nil {
		r.backOff(ctx, "the relay starts over from its stored position", r.resume(ctx))
	}
}

// resume delivers from the stored position until something other than a write fails.
func (r *runner) resume(ctx context.Context) error {
	bookmark, err := r.source.OpenBookmark(ctx, r.name)
	if err == nil {
		err = bookmark.Hold(ctx, "")
	}
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	// The last save comes after the last write, so that a clean stop repeats nothing that was confirmed.
	saving, stopSaving := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { return bookmark.AutoSave(saving) })
	group.Go(func() error { defer stopSaving(); return r.deliver(ctx, bookmark) })
	return group.Wait()
}

func (r *runner) deliver(ctx context.Context, bookmark *reader.Bookmark) error {
	position, _, _ := bookmark.State()
	feed, err := r.source.Read(ctx, position)
	if err != nil {
		return err
	}
	defer feed.Stop()
	for {
		b := batch{after: position}
		readErr := r.fill(ctx, &b, feed) // what was read before a failure is still written
		if err := r.write(ctx, b.messages); err != nil {
			return err
		}
		position, b.messages = b.after, nil
		bookmark.Move(position)
		if b.size >= change.LargeRow {
			runtime.GC() // a client's pool of buffers outlasts one collection
			debug.FreeOSMemory()
		}
		if readErr != nil {
			return readErr
		}
	}
}

type batch struct {
	messages []reader.Message
	size     int
	after    reader.Position
}

// fill waits for one message, and adds those that are ready after it.
func (r *runner) fill(ctx context.Context, b *batch, feed *reader.Feed) error {
	for {
		m, err := feed.Next()
		if err != nil {
			return err
		}
		if m.Header.Get(format.RepeatHeader) == "" {
			if err := r.target.Accept(&m); err != nil {
				return err
			}
			if err := r.source.Fetch(ctx, &m); err != nil {
				return err
			}
			b.messages, b.size = append(b.messages, m), b.size+m.Size+messageOverhead
		}
		if b.after = m.After(); b.size >= batchBytes || len(feed.Messages) == 0 {
			return nil
		}
	}
}

// write returns once the target has every message. It fails only when ctx ends.
func (r *runner) write(ctx context.Context, messages []reader.Message) error {
	for len(messages) > 0 {
		err := ctx.Err()
		if err != nil {
			return err
		}
		if !r.connected {
			err = r.target.Connect(ctx)
		}
		if r.connected = err == nil; r.connected {
			messages, err = r.target.Write(ctx, messages)
		}
		if err != nil {
			r.disconnect()
			r.backOff(ctx, "the relay cannot write; it holds its position and will try again", err)
		} else if len(messages) == 0 {
			r.backoff = 0
		}
	}
	return nil
}

func (r *runner) disconnect() {
	if r.connected {
		r.target.Close()
		r.connected = false
	}
}

// backOff logs a failure and waits, unless ctx has ended.
func (r *runner) backOff(ctx context.Context, text string, reason error) {
	if ctx.Err() != nil {
		return
	}
	r.log.Warn(text, "reason", reason)
	r.backoff = min(max(2*r.backoff, minBackoff), maxBackoff)
	wait.For(ctx, r.backoff)
}
