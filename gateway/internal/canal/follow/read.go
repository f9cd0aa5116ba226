package follow

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

const (
	readAhead = 4 << 20
	// readerLifetime is how long NATS keeps the consumer of a reader that died.
	readerLifetime = time.Minute
	// continuityInterval is how soon a reader that waits beyond the end of a shortened stream notices that.
	continuityInterval = 2 * time.Second
)

// Message is a message of an output, with its whole payload.
type Message struct {
	Sequence uint64
	Subject  string
	Header   nats.Header
	Data     []byte
	// pending counts the messages that the stream held after this one.
	pending uint64
	stored  int64
}

// reader reads an output in order.
type reader struct {
	js       jetstream.JetStream
	output   Output
	consumer jetstream.Consumer
	// at follows the last message delivered, and through is the consumer of NATS's that it came through.
	at      Position
	through string
}

// newReader returns a reader that begins at a position's message.
func newReader(ctx context.Context, js jetstream.JetStream, output Output, from Position) (*reader, error) {
	consumer, err := js.OrderedConsumer(ctx, output.stream(), jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{output.subjects()}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
		OptStartSeq: from.Sequence, InactiveThreshold: readerLifetime, MaxResetAttempts: 3,
	})
	if err != nil {
		return nil, fmt.Errorf("read stream %s: %w", output.stream(), err)
	}
	return &reader{js: js, output: output, consumer: consumer, at: from}, nil
}

// checkContinuity looks at the position whenever NATS has had to make another consumer, as it does after a restart.
func (r *reader) checkContinuity(ctx context.Context) error {
	info := r.consumer.CachedInfo()
	if info == nil || info.Name == r.through {
		return nil
	}
	r.through = info.Name
	return r.at.check(ctx, r.js, r.output)
}

// run hands each message to deliver, until that fails or ctx ends.
func (r *reader) run(ctx context.Context, deliver func(Message) error) error {
	messages, err := r.consumer.Messages(jetstream.PullMaxBytes(max(readAhead, 4*r.js.Conn().MaxPayload())))
	if err != nil {
		return fmt.Errorf("read stream %s: %w", r.output.stream(), err)
	}
	defer r.deleteConsumer(context.WithoutCancel(ctx))
	defer messages.Stop()
	defer context.AfterFunc(ctx, messages.Stop)()
	for {
		next, err := messages.Next(jetstream.NextMaxWait(continuityInterval))
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil && !errors.Is(err, nats.ErrTimeout) {
			return fmt.Errorf("read stream %s: %w", r.output.stream(), err)
		}
		if err := r.checkContinuity(ctx); err != nil {
			return err
		}
		if next == nil {
			continue
		}
		message, err := r.resolve(ctx, next)
		if err != nil {
			return err
		}
		r.at = message.After()
		if err := deliver(message); err != nil {
			return err
		}
	}
}

func (r *reader) deleteConsumer(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if info := r.consumer.CachedInfo(); info != nil {
		_ = r.js.DeleteConsumer(ctx, info.Stream, info.Name) // it expires by itself otherwise
	}
}

func (r *reader) resolve(ctx context.Context, stored jetstream.Msg) (Message, error) {
	metadata, err := stored.Metadata()
	if err != nil {
		return Message{}, err
	}
	message := Message{Sequence: metadata.Sequence.Stream, Subject: stored.Subject(), Header: stored.Headers(),
		Data: stored.Data(), pending: metadata.NumPending, stored: metadata.Timestamp.UnixNano()}
	if name := message.Header.Get(stream.ObjectHeader); name != "" {
		if message.Data, err = stream.Payload(ctx, r.js, r.output.Instance, name); err != nil {
			return Message{}, fmt.Errorf("fetch the payload of message %d: %w", message.Sequence, err)
		}
	}
	return message, nil
}
