// Package metrics gives instances' statuses to Prometheus. Labels come from the configuration, never from rows or tables.
package metrics

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-cdc/sluice/gateway/internal/admin/api"
	"github.com/sluice-cdc/sluice/gateway/internal/instance"
	"github.com/sluice-cdc/sluice/gateway/internal/instance/status"
	"github.com/sluice-cdc/sluice/gateway/internal/plugin"
)

// Collector reads a gateway's statuses at each scrape.
type Collector struct {
	Gateway   string
	NATS      *nats.Conn
	Instances func() []*instance.Instance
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
	for _, running := range c.Instances() {
		i := running.Status()
		s.with(i.Name).instance(&i)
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

func (s scrape) instance(i *status.Instance) {
	for _, possible := range status.States {
		s.with(string(possible)).put(state, oneIf(i.State == possible))
	}
	s.put(refused, oneIf(i.Refused != ""))
	s.put(leader, oneIf(i.Leading()))
	if !i.Leading() {
		return
	}
	s.put(leaderSince, float64(i.LeaderSince.UnixMilli())/1000)
	for _, source := range i.Sources {
		s.with(source.Name).source(&source)
	}
	counted := map[string]bool{}
	s.plugins("", i.Plugins, counted)
	for _, output := range i.Outputs {
		s.plugins(output.Prefix, output.Plugins, counted)
		o := s.with(output.Prefix, output.Format)
		o.put(outputMessages, float64(output.Counters.Messages))
		o.put(outputRows, float64(output.Counters.Rows))
		o.put(outputBytes, float64(output.Counters.Bytes))
	}
	s.put(streamFull, oneIf(i.BlockedBy != ""))
	if stream := i.Stream; stream != nil {
		s.put(streamBytes, float64(stream.Bytes))
		s.put(streamMaxBytes, float64(stream.MaxBytes))
		s.put(streamMessages, float64(stream.Messages))
		s.put(streamFullTime, stream.FullSeconds)
		s.put(lettersWaiting, float64(i.Totals.DeadLetters))
	}
	for _, consumer := range i.Consumers {
		s.with(consumer.Name).put(consumerBacklog, float64(consumer.Backlog))
		s.with(consumer.Name).put(consumerUnacked, float64(consumer.Unacknowledged))
	}
}

func (s scrape) source(source *status.Source) {
	if source.LagSeconds != nil {
		s.put(lag, *source.LagSeconds)
	}
	s.put(transactions, float64(source.Counters.Transactions))
	s.put(receivedBytes, float64(source.Counters.BytesReceived))
	s.put(readRows, float64(source.Counters.Rows))
	s.put(readBytes, float64(source.Counters.Bytes))
	s.put(blocked, source.BlockedSeconds)
	s.put(reconnects, float64(source.Counters.Reconnects))
	s.put(deadLetters, float64(source.Counters.DeadLetters))
	s.with("row").put(skipped, float64(source.Counters.SkippedRows))
	s.with("row_event").put(skipped, float64(source.Counters.SkippedRowEvents))
	s.with("statement").put(skipped, float64(source.Counters.SkippedStatements))
}

// plugins sends one chain. Plugins of one name share their own counters, so counted holds the names already sent.
func (s scrape) plugins(output string, chain []status.Plugin, counted map[string]bool) {
	for n, p := range chain {
		step := s.with(output, strconv.Itoa(n+1), p.Name)
		if digest := plugin.StockDigest(); p.Kind == status.StockPlugin {
			p.SHA256 = hex.EncodeToString(digest[:])
		}
		step.with(p.SHA256).put(pluginInfo, 1)
		step.put(pluginRowsIn, float64(p.Counters.Rows))
		step.put(pluginRowsOut, float64(p.RowsOut))
		step.put(pluginErrors, float64(p.Counters.Errors))
		step.put(pluginTime, p.Counters.Seconds)
		if !counted[p.Name] {
			counted[p.Name] = true
			for name, count := range p.Custom {
				s.with(p.Name, name).put(pluginCounter, float64(count))
			}
		}
	}
}
