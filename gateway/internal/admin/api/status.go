package api

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-cdc/sluice/conf"
	"github.com/sluice-cdc/sluice/gateway/internal/capture/plan"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// Where an instance is defined.
const (
	InFile = "file"
	InNATS = "nats"
	InFlag = "flag"
)

// Instance is an instance's state and the work of each of its steps.
type Instance struct {
	Name          string                     `json:"name"`
	State         instance.State             `json:"state"`
	Reason        string                     `json:"reason,omitempty"`
	Mend          string                     `json:"mend,omitempty"`
	Refused       string                     `json:"refused,omitempty"`
	BlockedBy     string                     `json:"blocked_by,omitempty"`
	SlowLookup    string                     `json:"slow_lookup,omitempty"`
	Leader        string                     `json:"leader,omitempty"`
	Standbys      []string                   `json:"standbys"`
	DefinedIn     string                     `json:"defined_in"`
	File          string                     `json:"file,omitempty"`
	Revision      uint64                     `json:"revision,omitempty"`
	Chain         string                     `json:"chain,omitempty"`
	Sampled       time.Time                  `json:"sampled"`
	LagSeconds    *float64                   `json:"lag_seconds,omitempty"`
	RowsPerSecond float64                    `json:"rows_per_second"`
	Totals        Totals                     `json:"totals"`
	Sources       []Source                   `json:"sources"`
	Plugins       []PluginStep               `json:"plugins"`
	Outputs       []Output                   `json:"outputs"`
	Consumers     []Consumer                 `json:"consumers"`
	Expired       []instance.ExpiredConsumer `json:"expired_consumers,omitempty"`
	Stream        *Stream                    `json:"stream,omitempty"`
}

// Totals sums up an instance's sources and outputs.
type Totals struct {
	Transactions   uint64 `json:"transactions"`
	RowsRead       uint64 `json:"rows_read"`
	BytesRead      uint64 `json:"bytes_read"`
	RowsPublished  uint64 `json:"rows_published"`
	Messages       uint64 `json:"messages"`
	BytesPublished uint64 `json:"bytes_published"`
	DeadLetters    uint64 `json:"dead_letters"`
	SkippedRows    uint64 `json:"skipped_rows"`
}

// SourceCounters is the work of a source.
type SourceCounters struct {
	Rows   uint64 `json:"rows"`
	Bytes  uint64 `json:"bytes"`
	Errors uint64 `json:"errors"`
}

// PluginCounters is the work of a plugin.
type PluginCounters struct {
	Rows    uint64  `json:"rows"`
	Seconds float64 `json:"seconds"`
	Errors  uint64  `json:"errors"`
}

// OutputCounters is the work of an output. Its seconds and errors are those of its own plugins.
type OutputCounters struct {
	Rows    uint64  `json:"rows"`
	Bytes   uint64  `json:"bytes"`
	Seconds float64 `json:"seconds"`
	Errors  uint64  `json:"errors"`
}

// Source is one server that an instance reads.
type Source struct {
	Name           string         `json:"name"`
	State          instance.State `json:"state"`
	Reason         string         `json:"reason,omitempty"`
	Address        string         `json:"address,omitempty"`
	Position       string         `json:"position,omitempty"`
	GTIDs          string         `json:"gtids,omitempty"`
	LagSeconds     *float64       `json:"lag_seconds,omitempty"`
	BlockedSeconds float64        `json:"blocked_seconds"`
	Counters       SourceCounters `json:"counters"`
}

// PluginStep is one plugin of a chain.
type PluginStep struct {
	Name     string         `json:"name"`
	Kind     string         `json:"kind"`
	SHA256   string         `json:"sha256,omitempty"`
	OnError  string         `json:"on_error"`
	RowsOut  uint64         `json:"rows_out"`
	Counters PluginCounters `json:"counters"`
}

// Output is one rendering of an instance's changes.
type Output struct {
	Prefix   string         `json:"prefix"`
	Format   string         `json:"format"`
	Plugins  []PluginStep   `json:"plugins"`
	Counters OutputCounters `json:"counters"`
}

// Consumer is a durable consumer of an instance's stream.
type Consumer struct {
	Name           string `json:"name"`
	Output         string `json:"output,omitempty"`
	Backlog        uint64 `json:"backlog"`
	Unacknowledged int    `json:"unacknowledged"`
	Incomplete     bool   `json:"incomplete,omitempty"`
}

// Stream is the size of an instance's stream.
type Stream struct {
	Name         string    `json:"name"`
	Messages     uint64    `json:"messages"`
	Bytes        int64     `json:"bytes"`
	MaxBytes     int64     `json:"max_bytes"`
	TrimmedSince time.Time `json:"trimmed_since,omitzero"`
	UnreadBefore time.Time `json:"unread_before,omitzero"`
}

// AllPlugins lists the shared plugins, then each output's.
func (i *Instance) AllPlugins() []PluginStep {
	all := slices.Clone(i.Plugins)
	for _, o := range i.Outputs {
		all = append(all, o.Plugins...)
	}
	return all
}

// describe takes the steps from the configuration, which may be nil, and their figures from the status.
func (s *Server) describe(status instance.Status, config *conf.Instance) Instance {
	i := Instance{
		Name: status.Name, State: status.State, Reason: status.Reason, Refused: status.Refused, BlockedBy: status.BlockedBy, SlowLookup: status.SlowLookup,
		Leader: status.Leader, DefinedIn: s.definedIn(config), Chain: status.Chain, Sampled: time.Now().UTC(),
		LagSeconds: status.LagSeconds, RowsPerSecond: status.RowsPerSecond, Expired: status.Expired, Totals: Totals{DeadLetters: status.DeadLetters},
		Standbys: []string{}, Sources: []Source{}, Outputs: []Output{}, Consumers: []Consumer{},
	}
	if config == nil {
		config, i.Refused = &conf.Instance{}, "" // nothing older runs, and Reason says the same
	}
	i.File, i.Revision, i.Plugins = config.Path, config.Revision, describeChain(config.Plugins, status.Plugins)
	for _, name := range slices.Sorted(maps.Keys(config.Sources)) {
		found := instance.SourceStatus{Name: name, State: status.State}
		if at := slices.IndexFunc(status.Sources, func(s instance.SourceStatus) bool { return s.Name == name }); at >= 0 {
			found = status.Sources[at]
		}
		i.addSource(config.Sources[name], found)
	}
	for _, output := range config.Outputs {
		var found instance.OutputStatus
		if at := slices.IndexFunc(status.Outputs, func(o instance.OutputStatus) bool { return o.Prefix == output.Prefix }); at >= 0 {
			found = status.Outputs[at]
		}
		i.addOutput(output, found)
	}
	for _, c := range status.Consumers {
		i.Consumers = append(i.Consumers, Consumer{c.Name, outputOf(c.Subjects, config.Outputs), c.Backlog, c.Unacknowledged, c.Incomplete})
	}
	if stream := status.Stream; stream != nil {
		i.Stream = &Stream{stream.Name, stream.Messages, stream.Bytes, stream.MaxBytes, stream.TrimmedSince, stream.UnreadBefore}
	}
	if i.State == instance.Halted {
		i.Mend = mend(&i)
	}
	return i
}

func (s *Server) definedIn(config *conf.Instance) string {
	switch {
	case s.storesDefinitions():
		return InNATS
	case s.Config.Path == "" || config != nil && config.Path == "":
		return InFlag
	}
	return InFile
}

func (i *Instance) addSource(config conf.Source, s instance.SourceStatus) {
	i.Sources = append(i.Sources, Source{
		Name: s.Name, State: s.State, Reason: s.Reason, Address: cmp.Or(config.Address, config.Dir), Position: s.Position, GTIDs: s.GTIDs,
		LagSeconds: s.LagSeconds, BlockedSeconds: s.BlockedSeconds,
		Counters: SourceCounters{Rows: s.RowsRead, Bytes: s.BytesRead, Errors: s.Reconnects + s.SkippedRowEvents + s.SkippedStatements},
	})
	i.Totals.Transactions += s.Transactions
	i.Totals.RowsRead += s.RowsRead
	i.Totals.BytesRead += s.BytesRead
	i.Totals.SkippedRows += s.SkippedRows
}

func (i *Instance) addOutput(config conf.Output, o instance.OutputStatus) {
	output := Output{config.Prefix, config.Format, describeChain(config.Plugins, o.Plugins), OutputCounters{Rows: o.Rows, Bytes: o.Bytes}}
	for _, p := range output.Plugins {
		output.Counters.Errors += p.Counters.Errors
		output.Counters.Seconds += p.Counters.Seconds
	}
	i.Outputs = append(i.Outputs, output)
	i.Totals.RowsPublished += o.Rows
	i.Totals.Messages += o.Messages
	i.Totals.BytesPublished += o.Bytes
}

func describeChain(configs []conf.Plugin, figures []instance.PluginStatus) []PluginStep {
	steps := make([]PluginStep, len(configs))
	for i, config := range configs {
		step := &steps[i]
		*step = PluginStep{Name: plugin.Name(config.Use), Kind: "file", OnError: config.OnError}
		// A reload may fall between the status and the configuration.
		if i < len(figures) && figures[i].Name == step.Name {
			f := figures[i]
			step.SHA256, step.RowsOut, step.Counters = f.Digest, f.RowsOut, PluginCounters{Rows: f.RowsIn, Seconds: f.Seconds, Errors: f.Errors}
		}
		if plugin.IsStock(config.Use) {
			step.Kind, step.SHA256 = "stock", ""
		} else if strings.HasPrefix(config.Use, plan.StoredPrefix) {
			step.Kind = "store"
		}
	}
	return steps
}

// outputOf returns the prefix of the one output that holds all the subjects, or "".
func outputOf(subjects []string, outputs []conf.Output) string {
	for _, o := range outputs {
		outside := func(subject string) bool { return !strings.HasPrefix(subject, o.Prefix+".") }
		if len(subjects) > 0 && !slices.ContainsFunc(subjects, outside) || len(subjects) == 0 && len(outputs) == 1 {
			return o.Prefix
		}
	}
	return ""
}
