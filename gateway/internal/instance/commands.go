package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/schema"
)

// The commands that an instance's leader answers.
const (
	StatusCommand control.Command[struct{}, Status]             = "status"
	ResyncCommand control.Command[ResyncRequest, *schema.Table] = "resync"
)

func (s *session) commands() control.Handlers {
	h := control.Handlers{}
	StatusCommand.Handle(h, func(context.Context, struct{}) (Status, error) { return s.Status(), nil })
	ResyncCommand.Handle(h, s.resync)
	MoveCommand.Handle(h, s.move)
	PurgeCommand.Handle(h, s.purge)
	DiscardCommand.Handle(h, s.discard)
	s.handleSnapshots(h)
	s.handleVerify(h)
	s.handlePlugins(h)
	HandoverCommand.Handle(h, s.handOver)
	return h
}

// member returns the named source, or with an empty name the only one.
func (s *session) member(name string) (*member, error) {
	names := slices.Sorted(maps.Keys(s.members))
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	if m := s.members[name]; m != nil {
		return m, nil
	}
	return nil, fmt.Errorf("name one of the sources of %s with --member: %s", s.name, strings.Join(names, ", "))
}

// ResyncRequest asks to replace a table's definition at the cursor.
type ResyncRequest struct {
	Source string      `json:"source,omitempty"`
	Table  schema.Name `json:"table"`
	// Definition is a CREATE TABLE statement. Without it, the server's is taken.
	Definition string `json:"definition,omitempty"`
}

func (s *session) resync(ctx context.Context, r ResyncRequest) (table *schema.Table, err error) {
	m, err := s.member(r.Source)
	if err != nil {
		return nil, err
	}
	err = m.interrupt(ctx, func(ctx context.Context) error {
		if m.writer.Cursor(m.name) == nil {
			return errors.New("the source has not been read yet, so it has no definitions to replace")
		}
		src, err := m.connect(ctx)
		if err != nil {
			return err
		}
		defer src.Close()
		c, h, err := m.resume(ctx, src)
		if err != nil {
			return err
		}
		if table, err = h.Resync(ctx, src, c.Position, r.Table, r.Definition); err != nil {
			return err
		}
		m.log.Warn("a table's definition was replaced on the operator's orders", "table", r.Table.String(), "position", c.Position.String())
		c.Schema = h.Version()
		return m.writer.SetCursorByCommand(m.name, c)
	})
	return table, err
}
