package decide

import (
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
	"github.com/sluice-cdc/sluice/gateway/internal/mysql/binlog"
)

// Described is what an operator was told of a move, and agreed to. Reading goes on while they think. The zero value agrees to any move.
type Described struct {
	Kind MoveKind
	From binlog.Point
}

// Overtaken reports whether a cursor that was to stay has read on. To go back to the target would repeat changes.
func (d Described) Overtaken(m Move) bool { return d.Kind == Stay && m.Kind == Rewind }

// Check refuses a move that does more than was described.
func (d Described) Check(m Move) error {
	const again = "nothing was moved, so ask again to see what the move would do now"
	switch {
	case d.Kind == "", m.Kind == Stay:
	case d.Kind == Skip && m.Kind == Rewind:
		return fault.Conflict.Errorf("%s has read past %s meanwhile, so the skip would be a rewind: %s", m.Source, m.To.Point, again)
	case d.Kind != m.Kind:
		return fault.Conflict.Errorf("the cursor of %s has changed meanwhile, so the %s would be a %s: %s", m.Source, d.Kind, m.Kind, again)
	case m.Kind == Skip && d.From.File != "" && m.From.File != "" && m.From.Compare(d.From) < 0:
		return fault.Conflict.Errorf("%s has gone back to %s meanwhile, so the skip would miss more: %s", m.Source, m.From.Point, again)
	}
	return nil
}

// NeedsForceToHalt reports whether a move is refused if the source would halt after it. One that does not go back causes no halt
// that could be avoided without a loss, and may be the way out of another.
func (k MoveKind) NeedsForceToHalt() bool { return k == Rewind || k == Jump }
