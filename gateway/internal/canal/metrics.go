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

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("canal_instance"+name, help, append([]string{"destination"}, labels...), nil)
}

var (
	instanceUp    = describe("", "An instance that this gateway leads.", "mode")
	transactions  = describe("_transactions", "Transactions read.")
	putRows       = describe("_put_rows", "Rows read for the stream.")
	binlogBytes   = describe("_received_binlog_bytes", "Bytes of row events read.", "parser")
	readerBlocked = describe("_publish_blocking_time", "How long reading has waited for plugins or the stream, in milliseconds.", "parser")
	trafficDelay  = describe("_traffic_delay", "How far reading is behind the source, in milliseconds.")
	putDelay      = describe("_put_delay", "How far the stream is behind the source, in milliseconds.")
)

// progressCollector gives instances' progress under Canal's names.
type progressCollector func() []Progress

func (progressCollector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{instanceUp, transactions, putRows, binlogBytes, readerBlocked, trafficDelay, putDelay} {
		out <- desc
	}
}

func (list progressCollector) Collect(out chan<- prometheus.Metric) {
	for _, p := range list() {
		out <- prometheus.MustNewConstMetric(instanceUp, prometheus.GaugeValue, 1, p.Instance, "spring")
		out <- prometheus.MustNewConstMetric(transactions, prometheus.CounterValue, float64(p.Transactions), p.Instance)
		out <- prometheus.MustNewConstMetric(putRows, prometheus.CounterValue, float64(p.Rows), p.Instance)
		out <- prometheus.MustNewConstMetric(binlogBytes, prometheus.CounterValue, float64(p.BytesReceived), p.Instance, "0")
		out <- prometheus.MustNewConstMetric(readerBlocked, prometheus.CounterValue, 1000*p.BlockedSeconds, p.Instance, "0")
		if !p.Reached.IsZero() {
			delay := float64(max(time.Since(p.Reached).Milliseconds(), 0))
			out <- prometheus.MustNewConstMetric(trafficDelay, prometheus.GaugeValue, delay, p.Instance)
			out <- prometheus.MustNewConstMetric(putDelay, prometheus.GaugeValue, delay, p.Instance)
		}
	}
}
