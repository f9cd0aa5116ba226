package preview

import (
	"context"
	"log/slog"
	"slices"

	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// printed is a log that passes on the text of one plugin's records, and drops those of the others.
type printed struct {
	plugin string
	send   func(text string)
	own    bool
}

func (p printed) Enabled(context.Context, slog.Level) bool { return p.own }

func (p printed) Handle(_ context.Context, r slog.Record) error {
	text := r.Message
	r.Attrs(func(a slog.Attr) bool {
		if a.Key != plugin.LogKey {
			text += " " + a.String()
		}
		return true
	})
	p.send(text)
	return nil
}

func (p printed) WithAttrs(attrs []slog.Attr) slog.Handler {
	p.own = p.own || slices.ContainsFunc(attrs, slog.String("plugin", p.plugin).Equal)
	return p
}

func (p printed) WithGroup(string) slog.Handler { return p }
