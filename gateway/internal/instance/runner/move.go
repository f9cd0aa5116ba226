package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/decide"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/store"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

const (
	// recordWait bounds the wait for room in a full stream.
	recordWait = 20 * time.Second
)

// Moved is a move, and what will come of it.
type Moved struct {
	decide.Move
	Undecodable []history.Undecodable `json:"undecodable,omitempty"`
	// Unchecked says why there may be more of them.
	Unchecked string `json:"unchecked,omitempty"`
	// Halts is set unless the instance skips such rows.
	Halts bool `json:"halts,omitempty"`
}

// Consent is what an operator has agreed to.
type Consent struct {
	decide.Described
	// Force allows a move after which the source halts.
	Force bool
}

// Move moves the cursor to a target as `sluice cursor set` takes it. Without consent, it only describes the move.
func (r *Runner) Move(ctx context.Context, target string, consent *Consent) (m Moved, err error) {
	src, server, err := openAny(ctx, decide.Candidates(r.config, r.source().Address)...)
	if err != nil {
		return m, err
	}
	defer src.Close()
	to, err := locate(ctx, src, target)
	if err != nil {
		return m, err
	}
	if m.Move, _, err = r.decideMove(ctx, src, server.Address, to, decide.ByOperator); err != nil {
		return m, err
	}
	if consent == nil || !consent.Force { // it may read much of the binlog
		if m.Undecodable, err = r.forecast(ctx, server.Address, m.Move); err != nil {
			m.Unchecked = err.Error()
		}
	}
	skips := r.group.Plans.Peek().OnTableError == "skip"
	halt := slices.IndexFunc(m.Undecodable, func(u history.Undecodable) bool { return !skips || u.Refusal != "" })
	if m.Halts = halt >= 0; consent == nil {
		return m, nil
	}
	if m.Halts && m.Kind.NeedsForceToHalt() {
		first := m.Undecodable[halt]
		return m, fmt.Errorf("%s would halt at %s, where it cannot use the definition of %s: choose %s or a later position, or force the move (--force)",
			r.Name, first.From, first.Table, first.Until)
	}
	err = r.interrupt(ctx, func(ctx context.Context) error {
		// Only now does the cursor stand still.
		move, _, err := r.decideMove(ctx, src, server.Address, to, decide.ByOperator)
		if err == nil && consent.Overtaken(move) {
			m = Moved{Move: decide.Move{Source: r.Name, Kind: decide.Stay, From: move.From, To: move.From}}
			return nil
		}
		if err = cmp.Or(err, consent.Check(move)); err != nil {
			return err
		}
		r.address.Store(server.Address)
		m.Move, err = r.moveTo(ctx, src, server.Address, to, decide.ByOperator)
		return err
	})
	return m, err
}

func locate(ctx context.Context, src source.Source, text string) (binlog.Position, error) {
	if word := strings.ToLower(strings.TrimSpace(text)); word == "now" || word == "earliest" {
		return source.Locate(ctx, src, conf.Start{At: word})
	}
	at, err := history.ParseMoment(text)
	if err != nil {
		return binlog.Position{}, fmt.Errorf("%w, or now or earliest", err)
	}
	if !at.GTIDs.IsZero() {
		return source.LocateGTIDs(ctx, src, at.GTIDs)
	}
	return source.Locate(ctx, src, conf.Start{File: at.Point.File, Offset: at.Point.Offset, Time: at.Time})
}

// decideMove gathers the facts of a move. It returns the move, and the cursor that it would lead to.
func (r *Runner) decideMove(ctx context.Context, src source.Source, address string, to binlog.Position, by string) (move decide.Move, next *cursor.Cursor, err error) {
	if err := source.Ordered(src, to.Point); err != nil {
		return move, nil, err
	}
	facts := decide.MoveFacts{Source: r.Name, By: by, To: to, Cursor: r.cursor(), Slack: r.config.Failover.Rewind}
	if _, err := recognise(ctx, src, facts.Cursor); err != nil {
		return move, nil, err
	}
	switch facts.Server, err = describe(src, address); {
	case err != nil:
	case facts.Cursor == nil:
		_, facts.History = r.archive.Start(ctx)
		facts.Emptied = r.group.Writer.Emptied()
	case facts.Server.InFiles(facts.Cursor.Position):
		facts.File, err = findFile(ctx, src, facts.Cursor.Position)
	}
	if err == nil {
		move, next = facts.Decide(time.Now())
	}
	return move, next, err
}

func findFile(ctx context.Context, src source.Source, p binlog.Position) (decide.File, error) {
	if purged, err := source.Purged(src, p); err != nil || purged {
		return decide.File{Purged: purged}, err
	}
	if err := cmp.Or(source.Verify(src, p), source.Ordered(src, p.Point)); fault.IsHalt(err) {
		return decide.File{}, nil
	} else if err != nil || p.FileCreated == 0 {
		return decide.File{Present: true}, err
	}
	head, err := source.FileHead(ctx, src, p.File)
	return decide.File{Present: true, Created: uint32(head.Begun.Unix())}, err
}

// moveTo moves the cursor while reading is stopped.
func (r *Runner) moveTo(ctx context.Context, src source.Source, address string, to binlog.Position, by string) (decide.Move, error) {
	move, next, err := r.decideMove(ctx, src, address, to, by)
	if err != nil {
		return move, err
	}
	h, err := r.historyAfter(ctx, src, r.cursor(), &move)
	if err != nil {
		return move, fmt.Errorf("find the table definitions at %s: %w", to, err)
	}
	return move, r.commitMove(ctx, move, next, h)
}

// historyAfter returns the definitions at a move's target: from the history or the binlog where they
// can tell, and else from the server.
func (r *Runner) historyAfter(ctx context.Context, src source.Source, c *cursor.Cursor, move *decide.Move) (h *history.History, err error) {
	r.history.Store(nil) // it may have passed the cursor, and is about to be overtaken
	version := 0
	if c != nil {
		version = c.Schema + 1
	}
	if move.Kind != decide.Jump {
		if h, err = r.followMove(ctx, src, c, move); !needsBaseline(err) {
			return h, err
		}
	}
	move.NewBaseline = true
	h, _, err = r.archive.Rebase(ctx, src, r.startingAt(move.To), r.group.Writer.Created(), version)
	return h, err
}

// startingAt returns the settings of a source that begins anew at a position.
func (r *Runner) startingAt(p binlog.Position) conf.Source {
	config := r.source()
	config.Start = conf.Start{File: p.File, Offset: p.Offset}
	if config.Dir == "" {
		config.SchemaFile = "" // it describes the first start
	}
	return config
}

func (r *Runner) followMove(ctx context.Context, src source.Source, c *cursor.Cursor, move *decide.Move) (*history.History, error) {
	if move.Kind == decide.Rewind {
		return r.archive.Rewind(ctx, src, move.To, c.Schema)
	}
	h, from, err := r.historyToFollow(ctx, src, c, move.To)
	if err != nil {
		return nil, err
	}
	return h, h.Follow(ctx, src, from, move.To.Point, "")
}

// historyToFollow returns the history at the cursor, and the position from which the binlog leads to a later one.
func (r *Runner) historyToFollow(ctx context.Context, src source.Source, c *cursor.Cursor, to binlog.Position) (*history.History, binlog.Position, error) {
	from := c.Position.Clone()
	if from.Server != to.Server {
		from.Point, from.Server = binlog.Point{}, to.Server
	}
	if err := source.Verify(src, from); err != nil {
		return nil, from, err
	}
	h, err := r.archive.Load(ctx, c.Schema)
	if err == nil && h.Version() != c.Schema {
		err = store.ErrNotFound
	}
	return h, from, err
}

// commitMove stores a move's record and then the cursor that it leads to.
func (r *Runner) commitMove(ctx context.Context, move decide.Move, next *cursor.Cursor, h *history.History) error {
	ctx, cancel := context.WithTimeout(ctx, recordWait)
	defer cancel()
	data, err := json.Marshal(move)
	if err != nil {
		return err
	}
	writer := r.group.Writer
	err = writer.Publish(ctx, &stream.Message{Subject: stream.MoveSubject(r.group.Instance), Data: data})
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("the stream is full, so the move cannot be recorded: let its consumers catch up, or raise stream.max_bytes")
	}
	if err != nil {
		return err
	}
	next.Schema = h.Version()
	set := writer.SetCursor // Sluice makes its own moves again if the stream loses them
	if move.By == decide.ByOperator {
		set = writer.SetCursorByCommand
	}
	if err := set(r.Name, next); err != nil {
		return err
	}
	r.history.Store(h)
	r.log.Warn("moved the cursor", "kind", string(move.Kind), "by", move.By, "from", move.From.String(), "to", move.To.String())
	return nil
}
