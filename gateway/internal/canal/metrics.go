package canal

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// Progress is how far an instance has read its sources.
type Progress struct {
	Instance                          string
	Transactions, Rows, BytesReceived uint64
	BlockedSeconds                    float64
	// Reached is the time up to which every source's commits are published, or zero.
	Reached time.Time
}

// progressCollector gives instances' progress under Canal's names.
type progressCollector func() []Progress

// Describe announces nothing, since each sample carries its own description.
func (progressCollector) Describe(chan<- *prometheus.Desc) {}

func (list progressCollector) Collect(out chan<- prometheus.Metric) {
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	parser := prometheus.Labels{"parser": "0"}
	for _, p := range list() {
		put := func(kind prometheus.ValueType, name string, labels prometheus.Labels, value float64, help string) {
			desc := prometheus.NewDesc("canal_instance"+name, help, []string{"destination"}, labels)
			out <- prometheus.MustNewConstMetric(desc, kind, value, p.Instance)
		}
		put(gauge, "", prometheus.Labels{"mode": "spring"}, 1, "An instance that this gateway leads.")
		put(counter, "_transactions", nil, float64(p.Transactions), "Transactions read.")
		put(counter, "_put_rows", nil, float64(p.Rows), "Rows read for the stream.")
		put(counter, "_received_binlog_bytes", parser, float64(p.BytesReceived), "Bytes of row events read.")
		put(counter, "_publish_blocking_time", parser, 1000*p.BlockedSeconds, "How long reading has waited for plugins or the stream, in milliseconds.")
		if !p.Reached.IsZero() {
			delay := float64(max(time.Since(p.Reached).Milliseconds(), 0))
			put(gauge, "_traffic_delay", nil, delay, "How far reading is behind the source, in milliseconds.")
			put(gauge, "_put_delay", nil, delay, "How far the stream is behind the source, in milliseconds.")
		}
	}
}
