package stream

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// acknowledged returns the sequence up to which no durable consumer needs anything, and the slowest one.
// The stream's last sequence must have been read before this is called.
// A consumer whose place NATS cannot tell just now may need everything.
func (l log) acknowledged(ctx context.Context, last uint64) (floor uint64, slowest string, err error) {
	names, err := l.consumerNames(ctx)
	if err != nil {
		return 0, "", err
	}
	floor = last
	listed, consumers := map[string]bool{}, l.stream.ListConsumers(ctx)
	for c := range consumers.Info() {
		name := cmp.Or(c.Name, c.Config.Name, c.Config.Durable)
		listed[name] = true
		reached := c.AckFloor.Stream
		switch {
		case c.Config.Durable == "" && c.Config.InactiveThreshold != 0:
			continue
		case c.Name == "": // its servers are down, and only its settings are listed
			reached = 0
		case c.NumAckPending == 0 && c.NumPending == 0: // the ack floor of an idle filtered consumer never moves
			continue
		case c.NumAckPending == 0:
			reached = c.Delivered.Stream
		}
		if reached < floor {
			floor, slowest = reached, name
		}
	}
	if err := cmp.Or(consumers.Err(), ctx.Err()); err != nil {
		return 0, "", fmt.Errorf("list consumers: %w", err)
	}
	// The list leaves out, with no error, each consumer that has no leader.
	silent, err := l.firstRemaining(ctx, slices.DeleteFunc(names, func(name string) bool { return listed[name] }))
	if err != nil || silent != "" {
		return 0, silent, err
	}
	return floor, slowest, nil
}

// firstRemaining returns the first of some consumers that has not been deleted, or "".
func (l log) firstRemaining(ctx context.Context, names []string) (string, error) {
	if len(names) == 0 {
		return "", nil
	}
	remaining, err := l.consumerNames(ctx)
	if i := slices.IndexFunc(names, func(name string) bool { return slices.Contains(remaining, name) }); i >= 0 {
		return names[i], err
	}
	return "", err
}

func (l log) consumerNames(ctx context.Context) (names []string, err error) {
	list := l.stream.ConsumerNames(ctx)
	for name := range list.Name() {
		names = append(names, name)
	}
	if err := cmp.Or(list.Err(), ctx.Err()); err != nil {
		return nil, fmt.Errorf("list consumers: %w", err)
	}
	return names, nil
}
