package instance

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice-cdc/sluice/gateway/internal/nats/control"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// PluginErrorsCommand lists what plugins have lately said of the rows that they failed on, oldest first.
const PluginErrorsCommand control.Command[struct{}, []PluginError] = "plugin_errors"

const keptPluginErrors = 20

// PluginError may quote a row as it was before any plugin, so it is kept only in memory and shown only to the full token.
type PluginError struct {
	Time   time.Time `json:"time"`
	Plugin string    `json:"plugin"`
	Table  string    `json:"table"`
	Reason string    `json:"reason"`
}

// pluginErrors holds the latest. The zero value is ready.
type pluginErrors struct {
	mu     sync.Mutex
	latest []PluginError
}

func (p *pluginErrors) add(e *plugin.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latest = append(p.latest[max(0, len(p.latest)+1-keptPluginErrors):], PluginError{time.Now().UTC(), e.Plugin, e.Table, e.Reason})
}

func (p *pluginErrors) list(context.Context, struct{}) ([]PluginError, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.latest), nil
}
