// Package metrics gives instances' statuses to Prometheus. Labels come from the configuration, never from rows or tables.
package metrics

import (
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
)

// Collector reads a gateway's figures at each scrape.
type Collector struct {
	Gateway  string
	NATS     *nats.Conn
	Statuses func() []instance.Status
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, m := range all {
		out <- m.Desc
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	s := scrape{out: out}
	s.with(api.Version(), api.Commit(), c.Gateway).put(buildInfo, 1)
	s.put(natsConnected, oneIf(c.NATS.IsConnected()))
	s.put(natsReconnects, float64(c.NATS.Stats().Reconnects))
	for _, status := range c.Statuses() {
		s.with(status.Name).instance(&status)
	}
}

// scrape sends samples that share their first labels.
type scrape struct {
	out    chan<- prometheus.Metric
	labels []string
}

func (s scrape) with(labels ...string) scrape {
	more := scrape{s.out, append([]string(nil), s.labels...)}
	for _, label := range labels {
		more.labels = append(more.labels, strings.ToValidUTF8(label, "\uFFFD"))
	}
	return more
}

func (s scrape) put(m metric, value float64) {
	s.out <- prometheus.MustNewConstMetric(m.Desc, m.kind, value, s.labels...)
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (s scrape) instance(status *instance.Status) {
	for _, possible := range instance.States() {
		s.with(string(possible)).put(state, oneIf(status.State == possible))
	}
	s.put(refused, oneIf(status.Refused != ""))
	s.put(leader, oneIf(!status.LeaderSince.IsZero()))
	if status.LeaderSince.IsZero() {
		return
	}
	s.put(leaderSince, float64(status.LeaderSince.UnixMilli())/1000)
	for _, source := range status.Sources {
		s.with(source.Name).source(&source)
	}
	counted := map[string]bool{}
	s.plugins("", status.Plugins, counted)
	for _, output := range status.Outputs {
		s.plugins(output.Prefix, output.Plugins, counted)
		o := s.with(output.Prefix, output.Format)
		o.put(outputMessages, float64(output.Messages))
		o.put(outputRows, float64(output.Rows))
		o.put(outputBytes, float64(output.Bytes))
	}
	s.put(streamFull, oneIf(status.BlockedBy != ""))
	if stream := status.Stream; stream != nil {
		s.put(streamBytes, float64(stream.Bytes))
		s.put(streamMaxBytes, float64(stream.MaxBytes))
		s.put(streamMessages, float64(stream.Messages))
		s.put(streamFullTime, stream.FullSeconds)
		s.put(lettersWaiting, float64(status.DeadLetters))
	}
	for _, consumer := range status.Consumers {
		s.with(consumer.Name).put(consumerBacklog, float64(consumer.Backlog))
		s.with(consumer.Name).put(consumerUnacked, float64(consumer.Unacknowledged))
	}
}

func (s scrape) source(source *instance.SourceStatus) {
	if source.LagSeconds != nil {
		s.put(lag, *source.LagSeconds)
	}
	s.put(transactions, float64(source.Transactions))
	s.put(receivedBytes, float64(source.BytesReceived))
	s.put(readRows, float64(source.RowsRead))
	s.put(readBytes, float64(source.BytesRead))
	s.put(blocked, source.BlockedSeconds)
	s.put(reconnects, float64(source.Reconnects))
	s.put(deadLetters, float64(source.DeadLetters))
	s.with("row").put(skipped, float64(source.SkippedRows))
	s.with("row_event").put(skipped, float64(source.SkippedRowEvents))
	s.with("statement").put(skipped, float64(source.SkippedStatements))
}

// plugins sends one chain. Plugins of one name share their own counters, so counted holds the names already sent.
func (s scrape) plugins(output string, chain []instance.PluginStatus, counted map[string]bool) {
	for i, plugin := range chain {
		step := s.with(output, strconv.Itoa(i+1), plugin.Name)
		step.with(plugin.Digest).put(pluginInfo, 1)
		step.put(pluginRowsIn, float64(plugin.RowsIn))
		step.put(pluginRowsOut, float64(plugin.RowsOut))
		step.put(pluginErrors, float64(plugin.Errors))
		step.put(pluginTime, plugin.Seconds)
		if !counted[plugin.Name] {
			counted[plugin.Name] = true
			for name, n := range plugin.Counters {
				s.with(plugin.Name, name).put(pluginCounter, float64(n))
			}
		}
	}
}
