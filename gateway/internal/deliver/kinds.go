// Package deliver copies outputs from the stream to other systems: in order, and at least once.
//
// The runner owns the position, the batches and the retries. A kind of target only connects and writes.
// To add one, give it a package below this one and a line in kinds.
package deliver

import (
	"context"
	"log/slog"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/deliver/kafka"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/reader"
)

// kinds holds each kind by its name, which is also part of the name of its stored position.
var kinds = map[string]kind{
	"kafka": func(instance string, o conf.Output, log *slog.Logger) (target, bool) {
		return kafka.New(instance, o, log)
	},
}

// kind returns a target that is not connected yet, and whether the output's settings ask for one.
type kind func(instance string, output conf.Output, log *slog.Logger) (_ target, wanted bool)

// target is a system that messages are written to. One goroutine calls its methods.
type target interface {
	// Check reports what is wrong with the settings, without connecting.
	Check() error
	// Accept is asked about each message before its payload is fetched. Delivery stops before one that it refuses.
	Accept(m *reader.Message) error
	// Connect comes before the first Write, and again after each Close.
	Connect(ctx context.Context) error
	// Write stores some or all of a batch, and keeps no reference to it. It returns the messages that must still
	// be written, in order. After an error, the runner closes the target and waits before it writes those.
	Write(ctx context.Context, batch []reader.Message) (rest []reader.Message, err error)
	// Close follows each Connect that succeeded.
	Close()
}

// Check reports what is wrong with the settings of an output's relays, without connecting.
func Check(output conf.Output) error {
	for _, newTarget := range kinds {
		if t, wanted := newTarget("", output, slog.New(slog.DiscardHandler)); wanted {
			if err := t.Check(); err != nil {
				return err
			}
		}
	}
	return nil
}
