package sqldb

import (
	"context"
	"regexp"

	"github.com/sluice-cdc/sluice/gateway/internal/deliver/sink"
	"github.com/sluice-cdc/sluice/gateway/internal/fault"
)

const markStart = "Kept by the Sluice sink "

// markSyntax finds the mark in a table's comment, to which the user may have added.
var markSyntax = regexp.MustCompile(markStart + `\(([^)]+)\)`)

func (s *target) mark(t *table) string {
	if t.Table == markers {
		return "" // all sinks share it
	}
	return markStart + "(" + s.options.Owner + ")"
}

// owner is empty if no sink has marked the table.
func (e *existing) owner() string {
	if match := markSyntax.FindStringSubmatch(e.comment); match != nil {
		return match[1]
	}
	return ""
}

func (s *target) matchOwner(t *table) error {
	owner := t.found.owner()
	if owner == s.options.Owner {
		return nil
	}
	if owner != "" && !s.options.TakeOver {
		return fault.Haltf("%s is kept by the sink %s: give it another target, or stop that sink and set take_over", t.name, owner)
	}
	t.foreign, t.seized = t.Own, owner != ""
	return nil
}

// Drop spares a table that was put in the place of the sink's.
func (s *target) Drop(ctx context.Context, shape *sink.Table) error {
	t := s.locate(shape)
	found, err := s.db.look(ctx, t)
	if found == nil || !t.Shadow && found.owner() != s.options.Owner {
		return err
	}
	return s.db.drop(ctx, t)
}

func (s *target) Swap(ctx context.Context, shadow *sink.Table) (err error) {
	shape := *shadow
	shape.Shadow = false
	live := s.locate(&shape)
	if live.found, err = s.db.look(ctx, live); err != nil {
		return err
	}
	if live.found != nil && live.found.owner() != s.options.Owner {
		return fault.Haltf("%s was replaced while the sink was rebuilding it: rename or drop it, or give it another target", live.name)
	}
	return s.db.swap(ctx, s.locate(shadow), live)
}
