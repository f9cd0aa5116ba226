package main

import "fmt"

// suite is the workloads that share a backlog.
type suite struct {
	backlog   *backlog
	workloads []workload
	// once is for backlogs that are there for their size.
	once bool
}

// workload is one line of the report. Without a target it only looks for a cliff.
type workload struct {
	name    string
	sluice  drain
	against contender
	target  float64
}

const (
	maskPad = "{use: mask, with: {columns: {'*.t.pad': redact}}}"
	// Both scripts mask both images, and leave NULL as it is.
	maskScript = `export default ({ before, after }) => { if (before?.pad) before.pad = "***"; if (after?.pad) after.pad = "***" }`
	loopScript = `export default (change) => { for (const row of change.rows) if (row.pad) row.pad = "***" }`
	masked     = `"pad":"***"`
	chain      = "plugins: [" + maskPad + `, {use: filter, with: {tables: '.*\.t', where: after.k >= 0}},
		{use: columns, with: {add: {region: eu}}}, {use: route, with: {tables: '.*\.t', subject: '{row.region}.rows'}}]`
)

func suites(rows int, rustPlugin string) []suite {
	plain := drain{}
	return []suite{
		{backlog: plainBacklog("large", rows, 100, "InnoDB"), workloads: []workload{
			{"100 rows a transaction", plain, baseline, 1},
			{"with TLS to the source", drain{tls: "required"}, baseline, 0},
			{"through the Go mask plugin", drain{settings: "plugins: [" + maskPad + "]", holds: masked}, baseline, 0.7},
			{"through a Rust plugin", drain{settings: fmt.Sprintf("plugins: [{use: '%s'}]", rustPlugin), holds: masked}, baseline, 0.85},
			{"through a script that masks", drain{settings: "plugins: [{use: script, with: {code: '" + maskScript + "'}}]", holds: masked}, baseline, 0.5},
			{"through a script that loops over the images", drain{settings: "plugins: [{use: script, with: {code: '" + loopScript + "'}}]", holds: masked}, baseline, 0},
			{"acknowledged over Canal TCP", drain{settings: "outputs: [{format: canal-proto}]", consume: consumeCanal}, baseline, 0.7},
			{"delivered to a NATS consumer", drain{consume: consumeJSON}, baseline, 0},
			{"a plugin that does not want the table", drain{settings: "plugins: [{use: mask, with: {columns: {'other.t.pad': redact}, optional: [other.t.pad]}}]"}, plain.as("no plugin"), 0.95},
			{"a table that is not captured", drain{settings: `tables: {exclude: ['large\.t']}`, uncaptured: true}, receiving, 0.8},
			{"a chain of four plugins", drain{settings: chain, holds: masked + `,"region":"eu"`}, baseline, 0},
			{"16 partitions", drain{settings: "outputs: [{partition: {count: 16}}]"}, baseline, 0},
			{"three replicas on three nodes", drain{nodes: 3}, baseline, 0},
			{"a snapshot", drain{settings: `tables: {include: ['large\.t']}`, snapshot: true}, bareSelect, 0.5},
		}},
		{backlog: plainBacklog("single", rows/5, 1, "InnoDB"), workloads: []workload{
			{"1 row a transaction", plain, baseline, 0.35},
			{"1 row a transaction", plain, jetStreamAlone, 0.75},
			{"1 row a transaction, packed", drain{settings: "outputs: [{pack: true}]"}, baseline, 1},
		}},
		{backlog: childBacklog(rows), workloads: []workload{
			{"inserts into a child table, indexed for cascades", drain{indexed: true}, drain{settings: "cascades: ignore"}.as("cascades: ignore"), 0.6},
		}},
		{backlog: wideBacklog(rows / 10), workloads: []workload{{"updates of 25 mixed columns", plain, baseline, 0}}},
		{backlog: blobBacklog(rows / 5000), workloads: []workload{{"1 MB blobs", plain, baseline, 0}}},
		{backlog: manyTablesBacklog(rows, 5000), workloads: []workload{{"5,000 tables in turn, 20 rows each", plain, baseline, 0}}},
		{backlog: plainBacklog("tenfold", 10*rows, 100, "BLACKHOLE"), once: true, workloads: []workload{
			{"ten times the backlog", plain, baseline, 0},
			{"ten times, through mask to a NATS consumer", drain{settings: "plugins: [" + maskPad + "]", consume: consumeJSON}, baseline, 0},
			{"ten times, over Canal TCP", drain{settings: "outputs: [{format: canal-proto}]", consume: consumeCanal}, baseline, 0},
		}},
		{backlog: hugeBacklog("huge", "OFF"), once: true, workloads: []workload{{"a 2 GiB transaction", plain, baseline, 0}}},
		// go-mysql would hold all of it in memory.
		{backlog: hugeBacklog("squeezed", "ON"), once: true, workloads: []workload{{name: "a 2 GiB transaction, compressed", sluice: plain}}},
	}
}
