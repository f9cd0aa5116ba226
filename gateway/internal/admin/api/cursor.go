package api

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/capture/history"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/decide"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/runner"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
	"github.com/sluice-cdc/sluice/gateway/internal/stream"
)

// Cursor is where one source's reading resumes.
type Cursor struct {
	Source    string    `json:"source"`
	Address   string    `json:"address,omitempty"`
	Position  string    `json:"position,omitempty"`
	GTIDs     string    `json:"gtids,omitempty"`
	Committed time.Time `json:"committed,omitzero"`
}

// Move is what moving a cursor did, or would do.
type Move struct {
	Source      string          `json:"source"`
	Kind        decide.MoveKind `json:"kind"`
	Description string          `json:"description"`
	From        string          `json:"from,omitempty"`
	// Target names the same place whenever it is sent, as "now" does not.
	Target      string `json:"target"`
	Repeated    string `json:"repeated,omitempty"`
	Missed      string `json:"missed,omitempty"`
	Moved       bool   `json:"moved"`
	NewBaseline bool   `json:"new_baseline,omitempty"`

	Undecodable []history.Undecodable `json:"undecodable,omitempty"`
	Halts       bool                  `json:"halts,omitempty"`
}

func (s *Server) listCursors(ctx context.Context, c *call) (any, error) {
	stored, err := stream.Cursors(ctx, s.Gateway.JetStream, c.name)
	cursors := []Cursor{}
	for _, source := range slices.Sorted(maps.Keys(stored)) {
		at := stored[source].Position
		cursors = append(cursors, Cursor{source, stored[source].Address, point(at), at.GTIDs.String(), at.Time.UTC()})
	}
	return cursors, err
}

func point(p binlog.Position) string {
	if p.File == "" {
		return ""
	}
	return p.Point.String()
}

func (s *Server) moveCursor(ctx context.Context, c *call, request instance.MoveRequest) (any, error) {
	if consent, err := request.Consent(); err != nil {
		return nil, fail(Invalid, "%v", err)
	} else if consent == nil {
		c.change = ""
	}
	m, err := instance.MoveCommand.Call(ctx, s.nc, c.name, request)
	if err != nil {
		return nil, err
	}
	c.note("source", m.Source, "kind", string(m.Kind), "to", m.To.String())
	return Move{
		Source: m.Source, Kind: m.Kind, Description: describeMove(m.Move) + describeUndecodable(m) + describeUnchecked(m), From: point(m.From), Target: m.To.Point.String(),
		Repeated: m.Repeated.String(), Missed: m.Missed.String(), Moved: request.Confirmed, NewBaseline: m.NewBaseline,
		Undecodable: m.Undecodable, Halts: m.Halts,
	}, nil
}

func describeMove(m decide.Move) string {
	place := func(p binlog.Position) string {
		if p.Time.IsZero() {
			return p.String()
		}
		return p.String() + " (" + p.Time.UTC().Format(time.RFC3339) + ")"
	}
	var text string
	switch m.Kind {
	case decide.Stay:
		text = fmt.Sprintf("%s stays at %s. Nothing repeats and nothing is missed.", m.Source, place(m.To))
	case decide.Rewind:
		text = fmt.Sprintf("%s rewinds from %s to %s.\nThe changes between will repeat, with the header Sluice-Replay.", m.Source, place(m.From), place(m.To))
	case decide.Skip:
		text = fmt.Sprintf("%s skips from %s to %s.\nThe changes between will be missed for good.", m.Source, place(m.From), place(m.To))
	default:
		text = fmt.Sprintf("%s goes to %s. Its cursor is lost or of another binlog.\nEarlier changes that were not read will be missed, and later ones that were will repeat.", m.Source, place(m.To))
	}
	if !m.Repeated.IsZero() {
		text += "\nRepeated: " + m.Repeated.String()
	}
	if !m.Missed.IsZero() {
		text += "\nMissed: " + m.Missed.String()
	}
	return text
}

func describeUndecodable(m runner.Moved) string {
	if len(m.Undecodable) == 0 {
		return ""
	}
	text := "\nThe schema history does not tell what these tables were like before DDL changed them, or a plugin refuses that:"
	for _, u := range m.Undecodable {
		text += fmt.Sprintf("\n  %s, from %s until %s", u.Table, u.From, u.Until)
		if u.Refusal != "" {
			text += ": " + u.Refusal
		}
	}
	if !m.Halts {
		return text + "\nThose rows will be skipped, since on_table_error is skip."
	}
	return text + "\n" + m.Source + " will halt at the first of them, until `sluice schema resync TABLE --definition FILE` gives it the old definition, or the plugin takes that. " +
		"To avoid that, choose a position after the DDL."
}

func describeUnchecked(m runner.Moved) string {
	if m.Unchecked == "" {
		return ""
	}
	return "\nThe binlog was not checked to its end (" + m.Unchecked + "). If a table was different there, " + m.Source + " may halt."
}
