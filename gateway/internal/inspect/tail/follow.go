// Package tail follows instances' streams and prints their changes for people or programs.
package tail

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

const (
	discoveryInterval = 500 * time.Millisecond
	prefetchMessages  = 64
)

// Follower reads the streams with ordered consumers, which are not durable and so hold nothing back.
type Follower struct {
	JetStream jetstream.JetStream
	// Instance, if set, is the only instance to follow.
	Instance string
	// FromStart begins at the oldest change kept.
	FromStart bool
	// Since is where a stream begins that was not there at the first look, and every stream if Late is set.
	Since time.Time
	// Late means that the gateway was waited for, so its streams may already hold changes made since.
	Late bool
	// Notify is told what is followed or waited for, and of changes that cannot be fetched.
	Notify func(text string)
	// OnFollow, if set, is told in place of Notify that no later change of an instance will be missed.
	OnFollow func(instance string)
}

// Follow calls handle with each payload, one at a time, until it fails or the context ends.
func (f *Follower) Follow(ctx context.Context, handle func(instance, subject string, payload []byte) error) error {
	type delivery struct {
		instance string
		message  jetstream.Msg
	}
	deliveries := make(chan delivery)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return f.discover(ctx, func(instance string, messages jetstream.MessagesContext) {
			group.Go(func() error {
				defer messages.Stop()
				for {
					message, err := messages.Next(jetstream.NextContext(ctx))
					if err != nil {
						return fmt.Errorf("read the stream of %s: %w", instance, err)
					}
					select {
					case deliveries <- delivery{instance, message}:
					case <-ctx.Done():
						return ctx.Err()
					}
				}
			})
		})
	})
	group.Go(func() error {
		for {
			select {
			case d := <-deliveries:
				if payload, err := f.payload(ctx, d.instance, d.message); err != nil {
					f.Notify(fmt.Sprintf("cannot fetch an oversized change on %q: %v", d.message.Subject(), err))
				} else if err := handle(d.instance, d.message.Subject(), payload); err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	})
	return group.Wait()
}

// discover calls start once for each stream, including those that appear later.
func (f *Follower) discover(ctx context.Context, start func(instance string, messages jetstream.MessagesContext)) error {
	followed := map[string]bool{}
	for first := true; ; first = false {
		// A listing fails while the gateway restarts, and the next one makes up for it.
		names := f.JetStream.StreamNames(ctx)
		for name := range names.Name() {
			instance, ours := stream.Instance(name)
			if !ours || followed[name] || f.Instance != "" && f.Instance != instance {
				continue
			}
			messages, err := f.open(ctx, name, first && !f.Late)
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
			start(instance, messages)
		}
		if first && len(followed) == 0 {
			f.Notify(strings.TrimSpace("waiting for an instance " + f.Instance))
		}
		select {
		case <-time.After(discoveryInterval):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

var errNoOutputs = errors.New("the stream holds only the gateway's own records")

func (f *Follower) open(ctx context.Context, name string, atEnd bool) (jetstream.MessagesContext, error) {
	s, err := f.JetStream.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	if outputs := slices.DeleteFunc(slices.Clone(s.CachedInfo().Config.Subjects), isInternal); len(outputs) == 0 {
		return nil, errNoOutputs
	}
	// No filter is set, so that the administrator sees an output added later too.
	var config jetstream.OrderedConsumerConfig
	switch {
	case f.FromStart:
	case atEnd:
		config.DeliverPolicy, config.OptStartSeq = jetstream.DeliverByStartSequencePolicy, s.CachedInfo().State.LastSeq+1
	default:
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &f.Since
	}
	consumer, err := s.OrderedConsumer(ctx, config)
	if err != nil {
		return nil, err
	}
	return consumer.Messages(jetstream.PullMaxMessages(prefetchMessages))
}

func isInternal(subject string) bool { return strings.HasPrefix(subject, "_sluice.") }

// payload is empty for the gateway's own records.
func (f *Follower) payload(ctx context.Context, instance string, message jetstream.Msg) ([]byte, error) {
	if isInternal(message.Subject()) {
		return nil, nil
	}
	object := message.Headers().Get(stream.ObjectHeader)
	if object == "" {
		return message.Data(), nil
	}
	return stream.Payload(ctx, f.JetStream, instance, object)
}
