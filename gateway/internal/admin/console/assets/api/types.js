// The parts of openapi.yaml's schemas that the console reads.

/** @typedef {{read_only: boolean, gateway: string, version: string, definitions: "files" | "both" | "nats", inherits_plugins?: boolean}} Me */
/** @typedef {{name: string, answers: boolean, version?: string, started?: string, leads: string[], stands_by: string[]}} Gateway */

/**
 * @typedef {object} LogRecord
 * @property {string} time
 * @property {string} gateway
 * @property {"info" | "warn" | "error"} level
 * @property {string} message
 * @property {string} [instance]
 * @property {Record<string, string>} fields
 */

/** @typedef {"streaming" | "standby" | "paused" | "stalled" | "starting" | "retrying" | "halted"} State */
/** @typedef {{rows: number, bytes?: number, seconds?: number, errors: number}} Counters */
/** @typedef {{name: string, table: TableName, parent: TableName, state: "followed" | "logged" | "reading" | "waiting" | "failed", reason?: string, rows?: number, estimate?: number}} CascadeKey */
/** @typedef {{keys: CascadeKey[], index_bytes: number, rows: number, misses: number}} Cascades */
/** @typedef {{name: TableName, state: "current" | "refreshing" | "snapshotting" | "stopped", reason?: string, waiting: number, rows: number, lag_seconds: number}} View */
/** @typedef {{name: string, state: State, address?: string, position?: string, gtids?: string, cascades?: Cascades, views?: View[], replica?: {stopped?: string, left_out?: string}, counters: Counters}} Source */
/** @typedef {{name: string, kind: "stock" | "store" | "file", sha256?: string, on_error: string, counters: Counters}} PluginStep */
/** @typedef {{prefix: string, format: string, plugins: PluginStep[], counters: Counters}} Output */
/** @typedef {{name: string, output?: string, backlog: number, unacknowledged: number, redelivered: number, lag_seconds: number, kind: "nats" | "sink" | "relay" | "canal", team?: string, subjects?: string[], incomplete?: boolean}} Consumer */

/**
 * @typedef {object} Instance
 * @property {string} name
 * @property {State} state
 * @property {string} [reason]
 * @property {string} [mend]
 * @property {string} [refused]
 * @property {string} [blocked_by]
 * @property {string} [slow_lookup]
 * @property {string} [leader]
 * @property {string[]} standbys
 * @property {"file" | "nats" | "flag"} defined_in
 * @property {string} [file]
 * @property {string} sampled
 * @property {number} [lag_seconds]
 * @property {number} rows_per_second
 * @property {{transactions: number, rows_read: number, rows_published: number, dead_letters: number, skipped_rows: number}} totals
 * @property {Source[]} sources
 * @property {PluginStep[]} plugins
 * @property {Output[]} outputs
 * @property {Sink[]} [sinks]
 * @property {Relay[]} [relays]
 * @property {Consumer[]} consumers
 * @property {{name: string, messages: number, bytes: number, max_bytes: number, unread_before?: string}} [stream]
 * @property {{name: string}[]} [expired_consumers]
 */

/** @typedef {{part: string, level: "ok" | "warning" | "error", what: string, fix?: string, line?: number, down?: boolean}} Finding */
/** @typedef {{ok: boolean, findings: Finding[]}} Findings */
/** @typedef {{source: string, kind: "stay" | "rewind" | "skip" | "jump", description: string, from?: string, target: string, undecodable?: unknown[], halts?: boolean}} Move */

/** @typedef {{schema: string, table: string}} TableName */
/** @typedef {{name: string, type: string, nullable: boolean, charset?: string}} TableColumn */
/** @typedef {{name: string, unique: boolean, columns: string[]}} Index */
/** @typedef {{unknown?: string, columns?: TableColumn[], indexes?: Index[]}} Table */

/**
 * @typedef {object} SchemaChange
 * @property {number} entry
 * @property {string} position
 * @property {string} [time]
 * @property {string} [sql]
 * @property {string} [note]
 * @property {string} kind
 * @property {TableName} table
 * @property {TableName} [renamed_from]
 * @property {Table} [before]
 * @property {Table} [after]
 */

/**
 * @typedef {object} Snapshot
 * @property {string} [id]
 * @property {string} source
 * @property {TableName} [table]
 * @property {number} [more_tables]
 * @property {string} [where]
 * @property {string} [cause]
 * @property {"waiting" | "running" | "done" | "failed" | "cancelled"} state
 * @property {string} [reason]
 * @property {number} rows
 * @property {number} [estimate]
 * @property {number} [seconds_left]
 */

/** @typedef {{sha256: string, size: number, pushed: string}} PluginVersion */
/** @typedef {{name: string, current?: string, candidate?: PluginVersion, versions: PluginVersion[]}} Plugin */

/** @typedef {{before?: Record<string, unknown>, after?: Record<string, unknown>}} Row */

/**
 * @typedef {object} Message
 * @property {string} op
 * @property {string} schema
 * @property {string} table
 * @property {string} ts
 * @property {string[]} [key]
 * @property {{id: string}} [txn]
 * @property {Row[]} [rows]
 * @property {string} [sql]
 * @property {string} [phase]
 * @property {string} [format] of a message that is not stored as json
 * @property {string} [cause]
 */

/** @typedef {{id: number, committed: string, op: string, table: TableName, plugin: string, sink?: string, reason?: string, change?: Message}} DeadLetter */

/** @typedef {{ts: string, size: number, message?: string, base64?: string}} Emit a plugin's own message */
/** @typedef {{type: string, subject?: string, change?: Message, routed?: boolean, replay?: string, emit?: Emit, message?: string}} TailEvent */
/** @typedef {{op: string, table: TableName, txn: string, row: number, live: string[], candidate: string[]}} Difference */
/** @typedef {{compared: number, differing: number, missed: number}} PreviewCounts */
/** @typedef {{type: string, message?: string, state?: State, difference?: Difference, counts?: PreviewCounts}} PreviewEvent */

/**
 * @typedef {object} Sink
 * @property {string} name
 * @property {string} url
 * @property {string} output
 * @property {"starting" | "copying" | "following" | "paused" | "retrying" | "halted"} state
 * @property {string} [reason]
 * @property {string} [warning]
 * @property {number} lag_seconds
 * @property {number} tables
 * @property {number} tables_to_copy
 * @property {{table: TableName, cause: string, rows: number, estimate: number, problem?: string}} [copy]
 * @property {{table?: TableName, reason: string, seconds: number}} [delay]
 * @property {{table: TableName, reason: string}[]} [left_out]
 * @property {{changes: number, copied: number, errors: number, refused: number}} counters
 */

/**
 * @typedef {object} Relay
 * @property {string} kind
 * @property {string} output
 * @property {string} address
 * @property {string} consumer
 * @property {"starting" | "following" | "retrying"} state
 * @property {string} [reason]
 * @property {number} [attempts]
 * @property {number} lag_seconds
 * @property {number} messages
 * @property {number} errors
 */

/** @typedef {{name: string, tables?: TableName[], subjects?: string[], output?: string, team?: string, snapshot?: boolean, since?: string}} NewConsumer */
/** @typedef {{consumer: Consumer, trimmed_before?: string, unmoved?: boolean, snapshots?: string[]}} PlacedConsumer */

/** @typedef {{table: TableName, source?: string, output?: string, sink?: string, repair?: boolean}} Verification */

/**
 * @typedef {object} Report
 * @property {TableName} table
 * @property {string} output
 * @property {string} [sink]
 * @property {boolean} [repaired]
 * @property {string} position
 * @property {number} rows
 * @property {number} differing
 * @property {number} [unseen]
 * @property {string[]} [notes]
 * @property {{key: string, kind: "missing" | "extra" | "different", columns?: string[]}[]} [differences]
 */

/** @typedef {{type: string, message?: string, source_rows?: number, stream_rows?: number, repair?: string, report?: Report}} VerifyEvent */

export {};
