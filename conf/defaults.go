package conf

import (
	"cmp"
	"time"
)

const (
	defaultDataDir    = "data"
	defaultNATSListen = "127.0.0.1:4222"
	defaultHTTPListen = "127.0.0.1:8089"

	defaultInstance     = "default"
	defaultStatements   = "halt"
	defaultOnTableError = "halt"

	defaultPort          = "3306"
	defaultStart         = "now"
	defaultFolderStart   = "earliest"
	defaultSourceTimeout = 15 * time.Second
	defaultTLSMode       = "preferred"

	defaultOnError       = "halt"
	defaultPluginMemory  = 128 << 20
	defaultPluginTime    = 5 * time.Second
	defaultPluginOutput  = 64 << 20
	defaultLookupTimeout = 2 * time.Second

	defaultFormat          = "json"
	defaultPrefixRoot      = "cdc."
	defaultMaxMessageBytes = 512 << 10
	defaultPartitionBy     = "key"

	defaultStreamMaxBytes = 10 << 30
	defaultStreamMaxAge   = 7 * day
	defaultWhenFull       = "pause"

	defaultChunkRows = 20000

	defaultSnapshotEvery = 1000
	defaultHistoryMaxAge = 15 * day
)

const day = 24 * time.Hour

func fill[T comparable](setting *T, fallback T) { *setting = cmp.Or(*setting, fallback) }

func (in *Instance) fillDefaults() {
	fill(&in.Statements, defaultStatements)
	fill(&in.OnTableError, defaultOnTableError)
	in.Stream.MaxBytesIsDefault = in.Stream.MaxBytes == 0
	fill(&in.Stream.MaxBytes, defaultStreamMaxBytes)
	fill(&in.Stream.MaxAge, defaultStreamMaxAge)
	fill(&in.Stream.WhenFull, defaultWhenFull)
	fill(&in.Snapshot.ChunkRows, defaultChunkRows)
	fill(&in.History.SnapshotEvery, defaultSnapshotEvery)
	fill(&in.History.MaxAge, defaultHistoryMaxAge)
	fillPlugins(in.Plugins)
	for name, lookup := range in.Lookups {
		fill(&lookup.Timeout, defaultLookupTimeout)
		in.Lookups[name] = lookup
	}
	if len(in.Outputs) == 0 {
		in.Outputs = []Output{{}}
	}
	for i := range in.Outputs {
		in.Outputs[i].fillDefaults(in.Name)
	}
}

func (o *Output) fillDefaults(instance string) {
	fill(&o.Format, defaultFormat)
	fill(&o.Prefix, defaultPrefixRoot+instance)
	fill(&o.MaxMessageBytes, defaultMaxMessageBytes)
	if len(o.Partition.Columns) > 0 {
		fill(&o.Partition.By, "columns")
	}
	if o.Partition.Count > 0 {
		fill(&o.Partition.By, defaultPartitionBy)
	}
	fillPlugins(o.Plugins)
}

func fillPlugins(plugins []Plugin) {
	for i := range plugins {
		p := &plugins[i]
		fill(&p.OnError, defaultOnError)
		p.Limits = p.Limits.OrDefaults()
	}
}

func (s *Source) fillDefaults() {
	fill(&s.Timeout, defaultSourceTimeout)
	if s.Dir != "" {
		fill(&s.Start, Start{At: defaultFolderStart})
	}
	fill(&s.Start, Start{At: defaultStart})
	if s.TLS.CA != "" {
		// Naming an authority asks for it to be used, as with the mysql command.
		fill(&s.TLS.Mode, "verify_ca")
	}
	fill(&s.TLS.Mode, defaultTLSMode)
}

// OrDefaults returns the limits with the default in place of each that is not set.
func (l Limits) OrDefaults() Limits {
	fill(&l.Memory, defaultPluginMemory)
	fill(&l.Time, defaultPluginTime)
	fill(&l.Output, defaultPluginOutput)
	return l
}
