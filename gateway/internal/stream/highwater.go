package stream

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
)

const highWaterFormat = 1

// HighWater remembers, outside NATS, the newest checkpoint that this gateway has seen stored. A stream that
// loses its end looks whole, and only this tells that what follows may repeat. It never decides where reading resumes.
type HighWater struct {
	// Path is its file. Without one it lasts as long as the process.
	Path string

	mu     sync.Mutex
	loaded bool
	mark   highWaterMark
}

type highWaterMark struct {
	Format int `json:"format"`
	// Stream is when the stream was created.
	Stream   time.Time `json:"stream"`
	Epoch    uint64    `json:"epoch"`
	Sequence uint64    `json:"sequence"`
	Commands uint64    `json:"commands,omitempty"`
	// Boot names the machine's boot while this gateway writes. A power cut can leave the rest out of date, but not this.
	Boot string `json:"boot,omitempty"`
}

// compare orders the mark and a checkpoint of the same stream.
func (m highWaterMark) compare(checkpoint record) int {
	return cmp.Or(cmp.Compare(m.Epoch, checkpoint.Epoch), cmp.Compare(m.Sequence, checkpoint.sequence))
}

// lock reads the file the first time. One that cannot be read says nothing.
func (h *HighWater) lock() (unlock func()) {
	if h.mu.Lock(); !h.loaded {
		h.loaded = true
		if data, err := os.ReadFile(h.Path); err != nil || store.Decode(h.Path, data, highWaterFormat, &h.mark) != nil {
			h.mark = highWaterMark{}
		}
	}
	return h.mu.Unlock
}

// sawCheckpoint reports whether this stream, or an earlier one of its name, has had a checkpoint.
func (h *HighWater) sawCheckpoint() bool {
	defer h.lock()()
	return h.mark.Sequence > 0
}

// mayHavePassed reports whether the stream may once have held a newer checkpoint than this.
func (h *HighWater) mayHavePassed(stream time.Time, checkpoint record) bool {
	defer h.lock()()
	m := h.mark
	rebooted := m.Boot != "" && m.Boot != bootID() && m.Epoch >= checkpoint.Epoch
	return m.Stream.Equal(stream) && (m.compare(checkpoint) > 0 || rebooted)
}

// lostCommands returns the mark, and whether it saw a command that came after the stream's newest checkpoint.
func (h *HighWater) lostCommands(stream time.Time, checkpoint record) (highWaterMark, bool) {
	defer h.lock()()
	m := h.mark
	return m, m.Stream.Equal(stream) && m.compare(checkpoint) > 0 && m.Commands > checkpoint.Commands
}

// stored notes a checkpoint of this gateway's.
func (h *HighWater) stored(stream time.Time, epoch, sequence, commands uint64) error {
	defer h.lock()()
	return h.save(highWaterMark{Stream: stream, Epoch: epoch, Sequence: sequence, Commands: commands, Boot: bootID()})
}

// observe notes another gateway's checkpoint, in case this one takes over after a power cut of NATS.
func (h *HighWater) observe(stream time.Time, checkpoint record) {
	defer h.lock()()
	if m := h.mark; !m.Stream.Equal(stream) || m.compare(checkpoint) < 0 && (m.Boot == "" || m.Epoch < checkpoint.Epoch) {
		// It is kept in memory too.
		_ = h.save(highWaterMark{Stream: stream, Epoch: checkpoint.Epoch, Sequence: checkpoint.sequence, Commands: checkpoint.Commands})
	}
}

// finish notes that the writer has stopped in order.
func (h *HighWater) finish() {
	defer h.lock()()
	mark := h.mark
	mark.Boot = ""
	_ = h.save(mark) // at worst, changes are marked that do not repeat
}

// save overwrites the file in place, which needs no room on the disk, and syncs it when a writer begins and after a command.
func (h *HighWater) save(mark highWaterMark) error {
	const fileSize = 256
	mark.Format = highWaterFormat
	durable := mark.Boot != "" && (mark.Boot != h.mark.Boot || mark.Epoch != h.mark.Epoch) || mark.Commands != h.mark.Commands
	if h.mark = mark; h.Path == "" {
		return nil
	}
	data, err := json.Marshal(mark)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(h.Path), 0o700)
	}
	if err != nil {
		return err
	}
	file, err := os.OpenFile(h.Path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if _, err = fmt.Fprintf(file, "%-*s", fileSize, data); err == nil && durable {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}
