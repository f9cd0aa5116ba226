package follow

import (
	"context"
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
)

// Message is a message of an output, with its whole payload.
type Message struct {
	Sequence uint64
	Subject  string
	Header   nats.Header
	Data     []byte
	// pending counts the messages that the stream held after this one.
	pending uint64
}

// reader reads an output in order.
type reader struct {
	js       jetstream.JetStream
	output   Output
	consumer jetstream.Consumer
}

// newReader returns a reader that begins at the first message at or after sequence.
func newReader(ctx context.Context, js jetstream.JetStream, output Output, sequence uint64) (*reader, error) {
	consumer, err := js.OrderedConsumer(ctx, output.stream(), jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{output.subjects()}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
		OptStartSeq: sequence, InactiveThreshold: readerLifetime, MaxResetAttempts: 3,
	})
	if err != nil {
		return nil, fmt.Errorf("read stream %s: %w", output.stream(), err)
	}
	return &reader{js: js, output: output, consumer: consumer}, nil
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
		next, err := messages.Next()
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			return fmt.Errorf("read stream %s: %w", r.output.stream(), err)
		}
		message, err := r.resolve(ctx, next)
		if err != nil {
			return err
		}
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
		Data: stored.Data(), pending: metadata.NumPending}
	if name := message.Header.Get(stream.ObjectHeader); name != "" {
		if message.Data, err = stream.Payload(ctx, r.js, r.output.Instance, name); err != nil {
			return Message{}, fmt.Errorf("fetch the payload of message %d: %w", message.Sequence, err)
		}
	}
	return message, nil
}
