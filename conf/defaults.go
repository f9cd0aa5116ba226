package conf

import (
	"cmp"
	"time"
)

// Most defaults are tags on their fields. Those here depend on other keys, or are needed without a file.
const (
	defaultPrefixRoot   = "cdc."
	defaultPluginMemory = 128 << 20
	defaultPluginTime   = 5 * time.Second
	defaultPluginOutput = 64 << 20
)

func fill[T comparable](setting *T, fallback T) { *setting = cmp.Or(*setting, fallback) }

func (in *Instance) fillDefaults() {
	fillPlugins(in.Plugins)
	for i := range in.Outputs {
		o := &in.Outputs[i]
		fill(&o.Prefix, defaultPrefixRoot+in.Name)
		if len(o.Partition.Columns) > 0 {
			fill(&o.Partition.By, "columns")
		} else if o.Partition.Count > 0 {
			fill(&o.Partition.By, "key")
		}
		fillPlugins(o.Plugins)
	}
}

func fillPlugins(plugins []Plugin) {
	for i := range plugins {
		plugins[i].Limits = plugins[i].Limits.OrDefaults()
	}
}

func (s *Source) fillDefaults() {
	if s.Dir != "" {
		fill(&s.Start, Start{At: "earliest"})
	}
	fill(&s.Start, Start{At: "now"})
	if s.Start.File != "" {
		fill(&s.Start.Offset, firstOffset)
	}
	if s.TLS.CA != "" {
		// Naming an authority asks for it to be used, as with the mysql command.
		fill(&s.TLS.Mode, "verify_ca")
	}
	fill(&s.TLS.Mode, "preferred")
}

// OrDefaults returns the limits with the default in place of each that is not set.
func (l Limits) OrDefaults() Limits {
	fill(&l.Memory, defaultPluginMemory)
	fill(&l.Time, defaultPluginTime)
	fill(&l.Output, defaultPluginOutput)
	return l
}
