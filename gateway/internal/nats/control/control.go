// Package control carries an operator's commands over NATS to whichever gateway leads an instance.
package control

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

// ErrNoLeader says that no gateway is running the instance.
var ErrNoLeader = fault.Unavailable.Errorf("no gateway is running it")

// Command names a command and the types of its request and reply.
type Command[Request, Reply any] string

// Handlers holds what an instance does for each command.
type Handlers map[string]func(context.Context, []byte) (any, error)

type answer struct {
	Reply json.RawMessage `json:"reply,omitempty"`
	*fault.Error
}

func subject(instance, command string) string { return "_sluice." + instance + ".control." + command }

// Handle adds the command's handler.
func (c Command[Request, Reply]) Handle(h Handlers, handle func(context.Context, Request) (Reply, error)) {
	h[string(c)] = func(ctx context.Context, data []byte) (any, error) {
		var request Request
		if err := json.Unmarshal(data, &request); err != nil {
			return nil, err
		}
		return handle(ctx, request)
	}
}

// Call runs the command on the instance's leader.
func (c Command[Request, Reply]) Call(ctx context.Context, nc *nats.Conn, instance string, request Request) (reply Reply, err error) {
	data, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	msg, err := nc.RequestWithContext(ctx, subject(instance, string(c)), data)
	if errors.Is(err, nats.ErrNoResponders) {
		err = ErrNoLeader
	}
	var a answer
	if err == nil {
		err = a.read(msg.Data)
	}
	if err != nil {
		return reply, fmt.Errorf("instance %s: %w", instance, err)
	}
	if a.Error != nil {
		return reply, a.Error
	}
	return reply, json.Unmarshal(a.Reply, &reply)
}

// CallWithin is Call with a deadline of its own.
func (c Command[Request, Reply]) CallWithin(ctx context.Context, timeout time.Duration, nc *nats.Conn, instance string, request Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return c.Call(ctx, nc, instance, request)
}

// maxRunning bounds the commands that one instance runs at once.
const maxRunning = 16

// Serve answers an instance's commands until ctx ends.
func Serve(ctx context.Context, nc *nats.Conn, instance string, h Handlers) error {
	requests := make(chan *nats.Msg, 4*maxRunning)
	sub, err := nc.ChanSubscribe(subject(instance, "*"), requests)
	if err != nil {
		return err
	}
	var running sync.WaitGroup
	defer running.Wait()
	for range maxRunning - 1 {
		running.Go(func() { h.answerAll(ctx, requests) })
	}
	h.answerAll(ctx, requests)
	_ = sub.Unsubscribe() // it fails only when the connection is gone
	return nil
}

func (h Handlers) answerAll(ctx context.Context, requests <-chan *nats.Msg) {
	for {
		select {
		case <-ctx.Done():
			return
		case msg := <-requests:
			if err := respond(msg, h.run(ctx, msg)); errors.Is(err, nats.ErrMaxPayload) {
				_ = respond(msg, answer{Error: &fault.Error{Reason: "the reply is too large: ask for less"}})
			}
		}
	}
}

func respond(msg *nats.Msg, a answer) error {
	data, err := json.Marshal(a)
	if err != nil {
		return err
	}
	if err := msg.Respond(data); !errors.Is(err, nats.ErrMaxPayload) {
		return err
	}
	// A long list, such as a status with thousands of foreign keys, shrinks to about a tenth.
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(data) // memory takes all
	_ = w.Close()
	return msg.Respond(packed.Bytes())
}

// read takes what respond has sent.
func (a *answer) read(data []byte) error {
	if bytes.HasPrefix(data, []byte("{")) {
		return json.Unmarshal(data, a)
	}
	r, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return json.NewDecoder(r).Decode(a)
}

func (h Handlers) run(ctx context.Context, msg *nats.Msg) (a answer) {
	command := msg.Subject[strings.LastIndexByte(msg.Subject, '.')+1:]
	handle, ok := h[command]
	if !ok {
		return answer{Error: fault.Of(fmt.Errorf("the gateway does not know the command %q: upgrade it", command))}
	}
	err := fault.Contain(func() error {
		reply, err := handle(ctx, msg.Data)
		if err == nil {
			a.Reply, err = json.Marshal(reply)
		}
		return err
	})
	if err != nil {
		a.Error = fault.Of(err)
	}
	return a
}
