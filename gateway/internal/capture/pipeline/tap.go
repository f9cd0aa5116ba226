package pipeline

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/change"
	"github.com/sluice-cdc/sluice/gateway/internal/fault/wait"
	"github.com/sluice-cdc/sluice/internal/codec"
	"github.com/sluice-cdc/sluice/schema"
	"github.com/sluice-cdc/sluice/sdk/abi"
)

const (
	maxTaps = 4
	// A tap holds about this many bytes, which fit one NATS message as JSON.
	tapWeight = 384 << 10
	// tapLifetime ends a tap whose reader has gone.
	tapLifetime = time.Minute
	tapWait     = time.Second
)

// Sample is changes as they were decoded, before any plugin.
type Sample struct {
	Source string    `json:"source"`
	Txn    string    `json:"txn"`
	Time   time.Time `json:"ts"`
	// Table indexes the Tables of its Samples.
	Table int      `json:"table"`
	Op    abi.Op   `json:"op"`
	Index []uint64 `json:"index"`
	Data  []byte   `json:"data"`
}

// Samples is what a tap caught between two reads.
type Samples struct {
	Tables []*schema.Table `json:"tables"`
	List   []Sample        `json:"list"`
	// Missed counts the changes that passed while the tap was full.
	Missed int `json:"missed"`
}

// Taps copies passing changes for readers outside the pipeline, and never waits for them. The zero value is ready.
type Taps struct {
	active atomic.Bool
	mu     sync.Mutex
	taps   map[string]*tap
}

type tap struct {
	Samples
	weight  int
	expires time.Time
	caught  chan struct{}
}

// Read returns what the named tap has caught, waiting a moment if that is nothing. The first call opens it and does not wait.
func (t *Taps) Read(ctx context.Context, name string) (Samples, error) {
	tap, opened, err := t.open(name)
	if err != nil || opened {
		return Samples{}, err
	}
	wait.AtMost(ctx, tapWait, tap.caught)
	t.mu.Lock()
	defer t.mu.Unlock()
	samples := tap.Samples
	tap.Samples, tap.weight = Samples{}, 0
	return samples, nil
}

func (t *Taps) open(name string) (_ *tap, opened bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.expire(); t.taps[name] == nil {
		if len(t.taps) == maxTaps {
			return nil, false, errors.New("too many previews are running on this instance: stop one")
		}
		if t.taps == nil {
			t.taps = map[string]*tap{}
		}
		t.taps[name], opened = &tap{caught: make(chan struct{}, 1)}, true
	}
	t.taps[name].expires = time.Now().Add(tapLifetime)
	t.active.Store(true)
	return t.taps[name], opened, nil
}

// Close ends the named tap.
func (t *Taps) Close(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.taps, name)
}

func (t *Taps) expire() {
	now := time.Now()
	maps.DeleteFunc(t.taps, func(_ string, tap *tap) bool { return now.After(tap.expires) })
	t.active.Store(len(t.taps) > 0)
}

func (t *Taps) offer(txn *change.Txn, batches []change.Routed) {
	if t == nil || !t.active.Load() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.expire()
	for _, tap := range t.taps {
		for i := range batches {
			tap.catch(txn, &batches[i].Batch)
		}
		wait.Wake(tap.caught)
	}
}

// catch copies as many of a batch's changes as there is room for.
func (t *tap) catch(txn *change.Txn, batch *change.Batch) {
	const indexWeight = 8
	weight, table := t.weight+itemWeight, slices.Index(t.Tables, batch.Table.Origin)
	if table < 0 {
		for _, column := range batch.Table.Columns {
			weight += itemWeight + 2*len(column.Type) // an ENUM's labels are also listed
		}
	}
	taken, size := 0, 0
	for ; taken < len(batch.Index); taken++ {
		before, after, _ := codec.CutChange(batch.Data[size:], batch.Op, len(batch.Table.Columns))
		if weight+size+len(before)+len(after) > tapWeight {
			break
		}
		weight, size = weight+indexWeight, size+len(before)+len(after)
	}
	if t.Missed += len(batch.Index) - taken; taken == 0 {
		return
	}
	if table < 0 {
		table, t.Tables = len(t.Tables), append(t.Tables, batch.Table.Origin)
	}
	t.weight = weight + size
	t.List = append(t.List, Sample{
		Source: txn.Source, Txn: txn.ID, Time: txn.Time, Table: table, Op: batch.Op,
		Index: slices.Clone(batch.Index[:taken]), Data: slices.Clone(batch.Data[:size]),
	})
}
