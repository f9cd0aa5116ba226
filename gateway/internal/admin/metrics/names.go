package metrics

import "github.com/prometheus/client_golang/prometheus"

// instanceLabel is not "instance", which Prometheus gives to the gateway that it scrapes.
const instanceLabel = "sluice_instance"

type metric struct {
	*prometheus.Desc
	kind prometheus.ValueType
}

var all []metric

func define(kind prometheus.ValueType, name, help string, labels ...string) metric {
	m := metric{prometheus.NewDesc("sluice_"+name, help, labels, nil), kind}
	all = append(all, m)
	return m
}

func gauge(name, help string, labels ...string) metric {
	return define(prometheus.GaugeValue, name, help, append([]string{instanceLabel}, labels...)...)
}

func counter(name, help string, labels ...string) metric {
	return define(prometheus.CounterValue, name+"_total", help, append([]string{instanceLabel}, labels...)...)
}

var (
	buildInfo      = define(prometheus.GaugeValue, "build_info", "Always 1.", "version", "commit", "gateway")
	natsConnected  = define(prometheus.GaugeValue, "nats_connected", "1 while the gateway is connected to NATS.")
	natsReconnects = define(prometheus.CounterValue, "nats_reconnects_total", "Times that the gateway reconnected to NATS.")

	state       = gauge("instance_state", "1 for the instance's state on this gateway, and 0 for the others.", "state")
	refused     = gauge("instance_config_refused", "1 while the newest configuration is refused.")
	leader      = gauge("instance_leader", "1 while this gateway leads the instance.")
	leaderSince = gauge("instance_leader_start_time_seconds", "When this gateway began to lead the instance.")

	lag           = gauge("source_lag_seconds", "How far the stream is behind the source.", "source")
	transactions  = counter("source_transactions", "Transactions read, captured or not.", "source")
	receivedBytes = counter("source_received_bytes", "Bytes of row events, captured or not.", "source")
	readRows      = counter("source_read_rows", "Rows of captured tables, from the binlog and from snapshots.", "source")
	readBytes     = counter("source_read_bytes", "Bytes of captured row events.", "source")
	blocked       = counter("source_blocked_seconds", "Time that reading waited for plugins or the stream.", "source")
	reconnects    = counter("source_reconnects", "Times that reading went on after a failure.", "source")
	deadLetters   = counter("source_dead_letters", "Rows set aside because a plugin failed on them.", "source")
	skipped       = counter("source_skipped", "What was dropped because a setting says skip.", "source", "kind")

	pluginLabels  = []string{"output", "step", "plugin"}
	pluginInfo    = gauge("plugin_info", "Always 1.", "output", "step", "plugin", "sha256")
	pluginRowsIn  = counter("plugin_input_rows", "Changes given to a plugin.", pluginLabels...)
	pluginRowsOut = counter("plugin_output_rows", "Changes, copies and messages that a plugin made of them.", pluginLabels...)
	pluginErrors  = counter("plugin_errors", "Changes on which a plugin failed.", pluginLabels...)
	pluginTime    = counter("plugin_seconds", "Time spent in a plugin, summed over its copies.", pluginLabels...)
	pluginCounter = counter("plugin_custom", "What plugins count for themselves.", "plugin", "counter")

	outputMessages = counter("output_messages", "Messages published, before any packing.", "output", "format")
	outputRows     = counter("output_rows", "Rows published.", "output", "format")
	outputBytes    = counter("output_bytes", "Bytes of payload published.", "output", "format")

	streamBytes    = gauge("stream_bytes", "The size of the stream, with its oversized payloads.")
	streamMaxBytes = gauge("stream_max_bytes", "The limit of that size.")
	streamMessages = gauge("stream_messages", "Messages in the stream, with the gateway's own records.")
	streamFull     = gauge("stream_full", "1 while the stream is full and waits for a consumer.")
	streamFullTime = counter("stream_full_seconds", "Time that the stream was full.")

	lettersWaiting = gauge("dead_letters_waiting", "Dead letters that are neither replayed nor discarded.")

	consumerBacklog = gauge("consumer_backlog_messages", "Messages that a durable consumer has not acknowledged.", "consumer")
	consumerUnacked = gauge("consumer_unacknowledged_messages", "Those of them that it has been sent.", "consumer")
)
