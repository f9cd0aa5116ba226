package instance

import (
	"encoding/hex"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// SourceFigures counts a source's work since this gateway started.
type SourceFigures struct {
	Transactions uint64 `json:"transactions"`
	// BytesReceived counts the row events of every table, and RowsRead and BytesRead those of the captured ones.
	BytesReceived uint64 `json:"bytes_received"`
	RowsRead      uint64 `json:"rows_read"`
	BytesRead     uint64 `json:"bytes_read"`
	// SkippedRows and DeadLetters are rows on which a plugin failed.
	SkippedRows uint64 `json:"skipped_rows"`
	DeadLetters uint64 `json:"dead_letters"`
	// SkippedRowEvents could not be decoded, and SkippedStatements were DML logged as SQL.
	SkippedRowEvents  uint64 `json:"skipped_row_events"`
	SkippedStatements uint64 `json:"skipped_statements"`
	// BlockedSeconds is how long reading has waited for plugins or the stream.
	BlockedSeconds float64 `json:"blocked_seconds"`
	// Reconnects counts the recoveries from a failure, since this gateway began to lead.
	Reconnects uint64 `json:"reconnects"`
}

// PluginStatus is one step of a chain, with its work since the chain was loaded.
type PluginStatus struct {
	Name string `json:"name"`
	// Digest is the module's SHA-256. The stock plugins share one.
	Digest  string  `json:"digest"`
	Stock   bool    `json:"stock"`
	RowsIn  uint64  `json:"rows_in"`
	RowsOut uint64  `json:"rows_out"`
	Errors  uint64  `json:"errors"`
	Seconds float64 `json:"seconds"`
	// Counters are what the instance's plugins of this name have counted for themselves, through every reload.
	Counters map[string]uint64 `json:"counters,omitempty"`
}

// OutputStatus is one output, with what this gateway has published to it.
type OutputStatus struct {
	Prefix   string         `json:"prefix"`
	Format   string         `json:"format"`
	Plugins  []PluginStatus `json:"plugins,omitempty"`
	Messages uint64         `json:"messages"`
	Rows     uint64         `json:"rows"`
	Bytes    uint64         `json:"bytes"`
}

func (m *member) figures() SourceFigures {
	s := m.stats
	return SourceFigures{
		Transactions: s.Transactions.Load(), BytesReceived: s.BytesReceived.Load(), RowsRead: s.RowsRead.Load(), BytesRead: s.BytesRead.Load(),
		SkippedRows: s.SkippedRows.Load(), DeadLetters: s.DeadLetters.Load(),
		SkippedRowEvents: s.SkippedRowEvents.Load(), SkippedStatements: s.SkippedStatements.Load(),
		BlockedSeconds: s.Blocked.Total().Seconds(), Reconnects: m.condition.recoveries.Load(),
	}
}

func (s *session) outputs(p *plan.Plan) []OutputStatus {
	outputs := make([]OutputStatus, len(p.Outputs))
	for i, o := range p.Outputs {
		status := &outputs[i]
		*status = OutputStatus{Prefix: o.Prefix, Format: o.Output.Format, Plugins: s.pluginsOf(o.Chain, o.Plugins)}
		for _, m := range s.members {
			counts := m.stats.Output(o.Prefix)
			status.Messages += counts.Messages.Load()
			status.Rows += counts.Rows.Load()
			status.Bytes += counts.Bytes.Load()
		}
	}
	return outputs
}

func (i *Instance) pluginsOf(chain *plugin.Chain, configs []conf.Plugin) (plugins []PluginStatus) {
	for step, s := range chain.Stats() {
		status := PluginStatus{
			Name: s.Plugin, Digest: configs[step].SHA256, Stock: plugin.IsStock(configs[step].Use),
			RowsIn: s.RowsIn, RowsOut: s.RowsOut, Errors: s.Errors, Seconds: s.Time.Seconds(), Counters: i.counters.of(s.Plugin),
		}
		if digest := plugin.StockDigest(); status.Stock {
			status.Digest = hex.EncodeToString(digest[:])
		}
		plugins = append(plugins, status)
	}
	return plugins
}
