package instance

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/source"
	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/stream/cursor"
)

// MoveCommand moves a source's cursor, or says what moving it would do.
const MoveCommand control.Command[MoveRequest, Move] = "move"

// MoveRequest asks to move a cursor.
type MoveRequest struct {
	Source string `json:"source,omitempty"`
	// To is now, earliest, FILE:OFFSET, a GTID, a GTID set or a time.
	To string `json:"to"`
	// Confirmed makes the move. Without it, the reply only describes it.
	Confirmed bool `json:"confirmed,omitempty"`
}

// MoveKind is how a move's target lies to the cursor.
type MoveKind string

// The kinds of move.
const (
	Stay   MoveKind = "stay"
	Rewind MoveKind = "rewind"
	Skip   MoveKind = "skip"
	// Jump is a move from a cursor that is lost, or that means nothing in the binlog as it is now.
	Jump MoveKind = "jump"
)

const byOperator = "operator"

// Move describes a move. It is also the record that one leaves in the stream.
type Move struct {
	Format int      `json:"format"`
	Source string   `json:"source"`
	Kind   MoveKind `json:"kind"`
	// By is operator, on_purged or failover.
	By   string          `json:"by"`
	From binlog.Position `json:"from,omitzero"`
	To   binlog.Position `json:"to"`
	// Repeated and Missed are set on a source with GTIDs.
	Repeated binlog.GTIDSet `json:"repeated,omitzero"`
	Missed   binlog.GTIDSet `json:"missed,omitzero"`
	// NewBaseline is set once a move has had to read the table definitions afresh.
	NewBaseline bool `json:"new_baseline,omitempty"`
}

func (s *session) move(ctx context.Context, r MoveRequest) (move Move, err error) {
	// The reply does without the positions' own GTID sets, which may be too large for it.
	defer func() {
		for _, p := range []*binlog.Position{&move.From, &move.To} {
			if p.File != "" {
				p.GTIDs = binlog.GTIDSet{}
			}
		}
	}()
	m, err := s.member(r.Source)
	if err != nil {
		return move, err
	}
	src, address, err := openAny(ctx, candidates(m.config, m.source().Address))
	if err != nil {
		return move, err
	}
	defer src.Close()
	to, err := locate(ctx, src, r.To)
	if err != nil {
		return move, err
	}
	if !r.Confirmed {
		return m.describeMove(ctx, src, m.writer.Cursor(m.name), to, byOperator)
	}
	err = m.interrupt(ctx, func(ctx context.Context) error {
		m.address.Store(&address)
		move, err = m.moveTo(ctx, src, to, byOperator)
		return err
	})
	return move, err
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

func (m *member) describeMove(ctx context.Context, src source.Source, c *cursor.Cursor, to binlog.Position, by string) (Move, error) {
	move := Move{Format: 1, Source: m.name, Kind: Jump, By: by, To: to}
	if err := source.Ordered(src, to.Point); err != nil || c == nil {
		return move, err
	}
	move.From = c.Position
	if same, err := sameBinlog(ctx, src, c.Position); err != nil || !same {
		return move, err
	}
	executed, _, err := src.GTIDs()
	repeated := c.Read().Without(to.GTIDs)
	move.Repeated, move.Missed = repeated.Without(repeated.Without(executed)), to.GTIDs.Without(c.Position.GTIDs)
	byPoint := c.Position.Server == to.Server && c.Position.File != ""
	switch back, ahead := !move.Repeated.IsZero(), !move.Missed.IsZero(); {
	case byPoint && to.Compare(c.Position.Point) == 0:
		move.Kind, move.Repeated = Stay, binlog.GTIDSet{}
	case byPoint && to.Compare(c.Position.Point) < 0, !byPoint && back && !ahead:
		move.Kind = Rewind
	case byPoint, !back:
		move.Kind = Skip
	}
	return move, err
}

// sameBinlog reports whether a position can be compared with those that the source has now.
func sameBinlog(ctx context.Context, src source.Source, p binlog.Position) (bool, error) {
	if p.Server != src.Info().Identity || p.File == "" {
		return src.Info().HasGTIDs && !p.GTIDs.IsZero(), nil
	}
	if purged, err := source.Purged(src, p); err != nil || purged {
		return purged, err
	}
	if err := cmp.Or(source.Verify(src, p), source.Ordered(src, p.Point)); fault.IsHalt(err) {
		return false, nil
	} else if err != nil || p.FileCreated == 0 {
		return err == nil, err
	}
	begun, err := source.FileBegun(ctx, src, p.File)
	return begun.Unix() == int64(p.FileCreated), err
}
