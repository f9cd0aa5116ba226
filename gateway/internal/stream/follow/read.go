package follow

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

const (
	// A request for a backlog asks for this much.
	backlogBytes, backlogMessages = 2 << 20, 512
	// A request for news asks for this much, and lasts this long.
	newsBytes, newsMessages = 16 << 10, 16
	newsWait                = 4 * time.Second
	// answerTimeout is how late an answer may be before the consumer counts as lost.
	answerTimeout = 3 * time.Second
	// maxReopenings is how often in a row a lost consumer is replaced.
	maxReopenings = 3
	// readerLifetime is how long NATS keeps the consumer of a reader that died or stalled.
	readerLifetime = time.Minute
)

var errLost = errors.New("its consumer is lost")

// reader reads an output in order, through a consumer that it replaces whenever a delivery goes missing.
// NATS's ordered consumer does the same, but keeps megabytes on order for as long as it lives.
type reader struct {
	js     jetstream.JetStream
	output Output
	// at follows the last message delivered, and behind is set while the stream is known to hold more.
	at     Position
	behind bool

	consumer string
	inbox    *nats.Subscription
	// requests numbers the requests, and deliveries the consumer's messages.
	requests, deliveries uint64
	// oversize is set when the next message did not fit a request for a backlog.
	oversize   bool
	reopenings int
}

// request is the JetStream API's request for messages.
type request struct {
	Batch    int           `json:"batch"`
	MaxBytes int           `json:"max_bytes"`
	NoWait   bool          `json:"no_wait,omitempty"`
	Expires  time.Duration `json:"expires,omitempty"`
}

func (r *reader) open(ctx context.Context) error {
	consumer, err := r.js.CreateConsumer(ctx, r.output.stream(), jetstream.ConsumerConfig{
		Name:          "sluice_reader_" + rand.Text(), // the embedded server keeps consumers away from such a name
		FilterSubject: r.output.subjects(), DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.at.Sequence,
		AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: readerLifetime, MemoryStorage: true, Replicas: 1,
	})
	if err == nil {
		r.consumer, r.behind, r.deliveries = consumer.CachedInfo().Name, consumer.CachedInfo().NumPending > 0, 0
		r.inbox, err = r.js.Conn().SubscribeSync(r.js.Conn().NewInbox() + ".*")
	}
	if err == nil { // NATS may have restarted with less than it had
		err = r.at.check(ctx, r.js, r.output)
	}
	if err != nil {
		r.close(ctx)
		return fmt.Errorf("read stream %s: %w", r.output.stream(), err)
	}
	return nil
}

func (r *reader) close(ctx context.Context) {
	if r.inbox == nil {
		return
	}
	_ = r.inbox.Unsubscribe()
	r.inbox = nil
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = r.js.DeleteConsumer(ctx, r.output.stream(), r.consumer) // it expires by itself otherwise
}

func (r *reader) nextRequest() request {
	switch {
	case r.oversize:
		return request{Batch: 1, MaxBytes: int(r.js.Conn().MaxPayload()) + newsBytes, NoWait: true}
	case r.behind:
		return request{Batch: backlogMessages, MaxBytes: backlogBytes, NoWait: true}
	}
	return request{Batch: newsMessages, MaxBytes: newsBytes, Expires: newsWait}
}

// pull delivers the answers to a request, each with the bytes that it took.
func (r *reader) pull(ctx context.Context, asked request, deliver func(Message, int) error) error {
	err := r.receive(ctx, asked, deliver)
	for errors.Is(err, errLost) && ctx.Err() == nil && r.reopenings < maxReopenings {
		r.reopenings++
		r.close(ctx)
		if err = r.open(ctx); err != nil && !errors.Is(err, ErrRolledBack) {
			err = fmt.Errorf("%w: %w", errLost, err)
			pause(ctx, time.Duration(r.reopenings)*time.Second)
		}
	}
	return cmp.Or(ctx.Err(), err)
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	}
}

func (r *reader) receive(ctx context.Context, asked request, deliver func(Message, int) error) error {
	r.requests++
	reply := strings.TrimSuffix(r.inbox.Subject, "*") + strconv.FormatUint(r.requests, 10)
	body, err := json.Marshal(asked)
	if err == nil {
		err = r.js.Conn().PublishRequest("$JS.API.CONSUMER.MSG.NEXT."+r.output.stream()+"."+r.consumer, reply, body)
	}
	if err != nil {
		return err
	}
	for left := asked; left.Batch > 0 && left.MaxBytes > 0; {
		msg, err := r.next(ctx, asked.Expires+answerTimeout)
		switch {
		case err != nil:
			return fmt.Errorf("read stream %s: %w: %w", r.output.stream(), errLost, err)
		case msg.Reply == "" && msg.Subject == reply:
			return r.end(msg.Header, asked.NoWait && left == asked)
		case msg.Reply == "": // the end of an earlier request
			continue
		}
		message, err := r.accept(msg)
		if err == nil {
			err = deliver(message, msg.Size())
		}
		if err != nil {
			return err
		}
		left.Batch, left.MaxBytes = left.Batch-1, left.MaxBytes-msg.Size()
	}
	return nil
}

func (r *reader) next(ctx context.Context, wait time.Duration) (*nats.Msg, error) {
	if waiting, _, _ := r.inbox.Pending(); waiting == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, wait)
		defer cancel()
	}
	return r.inbox.NextMsgWithContext(ctx)
}

// end reads the status with which NATS ends a request. Empty says that a request for a backlog got nothing.
func (r *reader) end(header nats.Header, empty bool) error {
	switch status, description := header.Get("Status"), header.Get("Description"); {
	case status == "404" || status == "408":
		r.behind, r.oversize = false, false
	case !strings.Contains(description, "Exceeds MaxBytes"):
		return fmt.Errorf("read stream %s: %w: %s %s", r.output.stream(), errLost, status, description)
	case empty && r.oversize:
		return fmt.Errorf("read stream %s: the message after %d is larger than NATS's max_payload: raise that again", r.output.stream(), r.at.Sequence-1)
	default:
		r.behind, r.oversize = true, empty
	}
	r.reopenings = 0
	return nil
}

func (r *reader) accept(msg *nats.Msg) (Message, error) {
	metadata, err := msg.Metadata()
	if err != nil {
		return Message{}, err
	}
	if r.deliveries++; metadata.Sequence.Consumer != r.deliveries {
		return Message{}, fmt.Errorf("read stream %s: %w: a delivery is missing", r.output.stream(), errLost)
	}
	m := Message{
		Sequence: metadata.Sequence.Stream, Subject: msg.Subject, Header: msg.Header, Data: msg.Data, Size: len(msg.Data),
		pending: metadata.NumPending, stored: metadata.Timestamp.UnixNano(),
	}
	if m.Oversized() {
		m.Data, m.Size = nil, stream.PayloadSize(msg.Data)
	}
	r.at, r.behind, r.oversize, r.reopenings = m.After(), m.pending > 0, false, 0
	return m, nil
}
