package tcp

import (
	"strconv"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-cdc/sluice/gateway/internal/canal/wire"
)

// metrics are those of Canal's metrics that describe its clients. Times are in milliseconds.
type metrics struct {
	packets, errors, bytes, emptyBatches, getRows, ackRows *prometheus.CounterVec
	getDelay, ackDelay, subscriptions                      *prometheus.GaugeVec
	latency                                                *prometheus.HistogramVec
	subscribers                                            sync.Map // of clientKey
}

func newMetrics() *metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: "canal_instance_" + name, Help: help}, append([]string{"destination"}, labels...))
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "canal_instance_" + name, Help: help}, []string{"destination"})
	}
	return &metrics{
		packets:       counter("client_packets", "Requests from Canal clients.", "packetType"),
		errors:        counter("client_request_error", "Requests that failed.", "errorCode"),
		bytes:         counter("client_bytes", "Bytes sent to Canal clients."),
		emptyBatches:  counter("client_empty_batches", "Gets that found nothing."),
		getRows:       counter("get_rows", "Rows sent to Canal clients."),
		ackRows:       counter("ack_rows", "Rows that Canal clients acked."),
		getDelay:      gauge("get_delay", "Age of the last batch when it was sent, in milliseconds."),
		ackDelay:      gauge("ack_delay", "Age of the last batch when it was acked, in milliseconds."),
		subscriptions: gauge("subscriptions", "Subscribed client ids that this gateway has served."),
		latency: prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "canal_instance_client_request_latency",
			Help: "Time to answer a request, in milliseconds.", Buckets: []float64{2.5, 10, 25, 100}}, []string{"destination"}),
	}
}

// Collectors returns the server's metrics, under Canal's names.
func (s *Server) Collectors() []prometheus.Collector {
	m := s.metrics
	return []prometheus.Collector{m.packets, m.errors, m.bytes, m.emptyBatches, m.getRows, m.ackRows, m.getDelay, m.ackDelay, m.subscriptions, m.latency}
}

func (m *metrics) request(destination string, kind wire.PacketType, code, sent int, took time.Duration) {
	if kind >= wire.Handshake && kind <= wire.ClientRollback {
		m.packets.WithLabelValues(destination, kind.String()).Inc()
	}
	if code != 0 {
		m.errors.WithLabelValues(destination, strconv.Itoa(code)).Inc()
	}
	m.bytes.WithLabelValues(destination).Add(float64(sent))
	m.latency.WithLabelValues(destination).Observe(float64(took) / float64(time.Millisecond))
}

func (m *metrics) subscribed(key clientKey, held bool) {
	gauge := m.subscriptions.WithLabelValues(key.destination)
	if held {
		if _, known := m.subscribers.LoadOrStore(key, nil); !known {
			gauge.Inc()
		}
	} else if _, known := m.subscribers.LoadAndDelete(key); known {
		gauge.Dec()
	}
}

func (m *metrics) got(destination string, b batch) {
	if b.id == 0 {
		m.emptyBatches.WithLabelValues(destination).Inc()
		return
	}
	m.getRows.WithLabelValues(destination).Add(float64(b.rows))
	m.getDelay.WithLabelValues(destination).Set(age(b))
}

func (m *metrics) acked(destination string, b batch) {
	m.ackRows.WithLabelValues(destination).Add(float64(b.rows))
	m.ackDelay.WithLabelValues(destination).Set(age(b))
}

func age(b batch) float64 { return float64(max(time.Now().UnixMilli()-b.executeTime, 0)) }
