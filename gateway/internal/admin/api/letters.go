package api

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/deadletter"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/letters"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/schema"
)

const (
	defaultLetters = 100
	// MaxLetters is the most in one page.
	MaxLetters    = 1000
	replayTimeout = 10 * time.Minute
)

// DeadLetter is a change on which a plugin failed, or a row that a sink's target refused.
type DeadLetter struct {
	ID        uint64          `json:"id"`
	Committed time.Time       `json:"committed"`
	Source    string          `json:"source"`
	Txn       string          `json:"txn"`
	Op        string          `json:"op"`
	Table     schema.Name     `json:"table"`
	Plugin    string          `json:"plugin"`
	Sink      string          `json:"sink,omitempty"`
	Output    string          `json:"output,omitempty"`
	Reason    string          `json:"reason,omitempty"`
	Change    json.RawMessage `json:"change,omitempty"`
}

// Letters is a page of dead letters. Next is 0 on the last.
type Letters struct {
	Letters []DeadLetter `json:"letters"`
	Next    uint64       `json:"next,omitempty"`
}

// LettersRequest names some dead letters, or all.
type LettersRequest struct {
	IDs []uint64 `json:"ids,omitempty"`
	All bool     `json:"all,omitempty"`
}

// ReplayRequest asks to publish the rows of dead letters as they are now, or with Original the changes as they were.
type ReplayRequest struct {
	LettersRequest
	Original bool `json:"original,omitempty"`
}

// Replay is the outcome of replaying dead letters.
type Replay struct {
	Replayed int            `json:"replayed"`
	Failed   []FailedLetter `json:"failed"`
}

// Discard is the outcome of discarding dead letters.
type Discard struct {
	Discarded int            `json:"discarded"`
	Failed    []FailedLetter `json:"failed"`
}

// FailedLetter says why a letter stays.
type FailedLetter struct {
	ID     uint64 `json:"id"`
	Reason string `json:"reason"`
}

func (c *call) describeLetter(l *deadletter.Letter) DeadLetter {
	d := DeadLetter{ID: l.ID, Committed: l.Time.UTC(), Source: l.Source, Txn: l.Txn, Op: l.Op.String(), Table: l.Table.Name, Plugin: l.Plugin, Sink: l.Sink, Output: l.Output}
	if !c.readOnly { // a reason may quote the row
		d.Reason = l.Reason
	}
	return d
}

func (s *Server) waitingIDs(ctx context.Context, name string) (ids []uint64, err error) {
	box, err := deadletter.Open(ctx, s.Gateway.JetStream, name, 0)
	for id := uint64(0); err == nil; ids = append(ids, id) {
		if id, err = box.NextID(ctx, id+1); id == 0 {
			break
		}
	}
	return ids, err
}

func (s *Server) listLetters(ctx context.Context, c *call) (any, error) {
	from, limit := uint64(0), uint64(defaultLetters)
	if err := errors.Join(c.number("from", &from, 0, math.MaxInt64), c.number("limit", &limit, 1, MaxLetters)); err != nil {
		return nil, err
	}
	box, err := deadletter.Open(ctx, s.Gateway.JetStream, c.name, from)
	if err != nil {
		return nil, err
	}
	page := Letters{Letters: []DeadLetter{}}
	letter, err := box.Next(ctx, from)
	for ; err == nil && letter != nil; letter, err = box.Next(ctx, letter.ID+1) {
		if uint64(len(page.Letters)) == limit {
			page.Next = letter.ID
			break
		}
		page.Letters = append(page.Letters, c.describeLetter(letter))
	}
	return page, err
}

func (s *Server) showLetter(ctx context.Context, c *call) (any, error) {
	id, err := strconv.ParseUint(c.request.PathValue("id"), 10, 63)
	if err != nil {
		return nil, fail(Invalid, "a dead letter's ID is a whole number")
	}
	box, err := deadletter.Open(ctx, s.Gateway.JetStream, c.name, id)
	if err != nil {
		return nil, err
	}
	found, err := box.Next(ctx, id)
	if err != nil {
		return nil, err
	}
	if found == nil || found.ID != id {
		return nil, fail(NotFound, "%s has no dead letter %d, or it has been replayed or discarded: see `sluice dead-letters list`", c.name, id)
	}
	letter := c.describeLetter(found)
	letter.Change, err = found.Document()
	return letter, err
}

func (s *Server) replayLetters(ctx context.Context, c *call, request ReplayRequest) (any, error) {
	count, failed, err := s.settleLetters(ctx, c, instance.ReplayCommand, request)
	c.note("replayed", count, "failed", len(failed))
	return Replay{count, list(failed)}, err
}

func (s *Server) discardLetters(ctx context.Context, c *call, request LettersRequest) (any, error) {
	count, failed, err := s.settleLetters(ctx, c, instance.DiscardCommand, ReplayRequest{LettersRequest: request})
	c.note("discarded", count, "failed", len(failed))
	return Discard{count, list(failed)}, err
}

// settleLetters gives the leader a command for some letters at a time, and counts those that no longer wait.
func (s *Server) settleLetters(ctx context.Context, c *call, command control.Command[letters.Request, map[uint64]string], request ReplayRequest) (count int, failed []FailedLetter, err error) {
	ids := request.IDs
	if request.All == (len(ids) > 0) {
		return 0, nil, fail(Invalid, "give either ids or all")
	}
	if request.All {
		if ids, err = s.waitingIDs(ctx, c.name); err != nil {
			return 0, nil, err
		}
	}
	slices.Sort(ids)
	for some := range slices.Chunk(slices.Compact(ids), letters.MaxPerRequest) {
		staying, err := command.CallWithin(ctx, replayTimeout, s.nc, c.name, letters.Request{IDs: some, Original: request.Original})
		if err != nil {
			return count, failed, err
		}
		for _, id := range slices.Sorted(maps.Keys(staying)) {
			failed = append(failed, FailedLetter{id, staying[id]})
		}
		count += len(some) - len(staying)
	}
	return count, failed, nil
}
