package pipeline

import (
	"fmt"
	"io"
	"runtime/debug"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/change/spill"
	"github.com/sluice-cdc/sluice/gateway/internal/format"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/decode"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// A large row is logged bytes, then a flat row, then a plugin's copy, then a message for each output.
// This file lets go of each form once the next is made, and keeps the messages in files until their turn.

func (j *job) hasLargeInput() bool {
	return slices.ContainsFunc(j.input, func(part change.Routed) bool { return len(part.Data) >= change.LargeRow })
}

// dropLogged lets go of what a unit's input was made from.
func (j *job) dropLogged(unit *item) {
	clear(j.segments[unit.segmentsFrom:unit.segmentsTo])
	unit.decoded = nil
}

// dropInput lets go of the unit's flat rows.
func (j *job) dropInput() {
	j.input, j.batches, j.shared, j.own = nil, decode.Batches{}, plugin.Result{}, plugin.Result{}
}

// spillLarge moves the bytes of large messages to files. It looks at the messages from the given index on.
func (j *job) spillLarge(dir string, from int) error {
	messages := j.out.Messages[from:]
	isLarge := func(m format.Message) bool { return len(m.Data) >= change.LargeRow }
	if len(j.out.Bytes) < change.LargeRow || !slices.ContainsFunc(messages, isLarge) {
		return nil
	}
	j.out.Bytes = nil
	for i, m := range messages {
		if !isLarge(m) {
			messages[i].Data = slices.Clone(m.Data)
			continue
		}
		messages[i].Data, messages[i].Spilled = nil, &spill.Buffer{Dir: dir}
		if _, err := messages[i].Spilled.Write(m.Data); err != nil {
			return fmt.Errorf("hold back a message of %d bytes: %w", len(m.Data), err)
		}
	}
	return nil
}

// withData runs use while the message's Data is in memory. A large one has none afterwards.
func (p *pending) withData(use func() error) error {
	if p.Spilled == nil {
		return use()
	}
	defer func() {
		p.Spilled.Reset()
		p.Data, p.Spilled = nil, nil
		debug.FreeOSMemory()
	}()
	size := p.Spilled.Size()
	p.Data = make([]byte, size, size+size/64) // Seal may add a little
	if _, err := io.ReadFull(p.Spilled.Reader(0), p.Data); err != nil {
		return fmt.Errorf("read a message of %d bytes back: %w", size, err)
	}
	return use()
}
