// Appends a line to a file for each changed row and each DDL, once, using only the official NATS client.
import { createReadStream } from "node:fs";
import { open } from "node:fs/promises";
import { parseArgs } from "node:util";
import { AckPolicy, jetstream, jetstreamManager, type JsMsg } from "@nats-io/jetstream";
import { Objm } from "@nats-io/obj";
import { connect, nanos } from "@nats-io/transport-node";
// JSON.parse would round a BIGINT above 2^53.
import { parse, stringify } from "lossless-json";

type Row = Record<string, unknown>;

interface Document {
  op: string;
  schema: string;
  table: string;
  key: string[];
  ts: string;
  txn: { id: string };
  cause?: string;
  sql?: string;
  rows?: { before?: Row; after?: Row }[];
}

/** Where a line of the log came from: a message, the time at which it was stored, and an entry in it. */
interface Place {
  sequence: number;
  stored: number;
  entry: number;
}

const { values: options } = parseArgs({
  options: {
    nats: { type: "string", default: "nats://127.0.0.1:4222" },
    instance: { type: "string", default: "default" },
    log: { type: "string", default: "audit.jsonl" },
  },
});

const log = await open(options.log, "a+");
const logged = await lastPlace();

const url = new URL(options.nats);
const nc = await connect({
  servers: url.host,
  ...(url.username && { user: decodeURIComponent(url.username), pass: decodeURIComponent(url.password) }),
  maxReconnectAttempts: -1,
});
const stream = `SLUICE_${options.instance}`;
await (await jetstreamManager(nc)).consumers.add(stream, {
  durable_name: "audit",
  filter_subject: `cdc.${options.instance}.>`,
  ack_policy: AckPolicy.Explicit,
  ack_wait: nanos(5000),
  // With one message out at a time, a redelivery cannot come after a newer message.
  max_ack_pending: 1,
});
const messages = await (await jetstream(nc).consumers.get(stream, "audit")).consume();
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => messages.stop());

let shown = 0;
for await (const message of messages) {
  const documents = (await payload(message)).split("\n").map((line) => parse(line) as Document);
  let lines = "";
  for (const [entry, change] of documents.flatMap(entries).entries()) {
    const place = { sequence: message.seq, stored: message.time.getTime(), entry };
    if (isNew(place)) {
      lines += stringify({ ...change, place }) + "\n";
      Object.assign(logged, place);
    }
  }
  await log.appendFile(lines);
  await log.datasync();
  message.ack();

  if (Date.now() - shown >= 1000) {
    shown = Date.now();
    const lag = (shown - Date.parse(documents[0].ts)) / 1000;
    console.log(`lag ${lag.toFixed(3)}s, ${message.info.pending} messages waiting`);
  }
}
await nc.drain();
await log.close();

async function payload(message: JsMsg): Promise<string> {
  const name = message.headers?.get("Sluice-Object");
  if (!name) return message.string();
  const bytes = await (await new Objm(nc).open(`${stream}_rows`)).getBlob(name);
  if (!bytes) throw new Error(`the payload of message ${message.seq} is gone`);
  return new TextDecoder().decode(bytes);
}

function entries({ op, schema, table, key, ts, txn, cause, sql, rows }: Document): object[] {
  if (op === "snapshot") return [];
  const common = { ts, txn: txn.id, op, schema, table, cause, sql };
  if (!rows) return [common];
  return rows.map(({ before, after }) => ({ ...common, key: key.map((name) => (before ?? after)?.[name]), before, after }));
}

/** A stream that lost its end in a power cut may use a sequence again, but at a later time. */
function isNew({ sequence, stored, entry }: Place): boolean {
  return sequence > logged.sequence || stored > logged.stored || (sequence === logged.sequence && entry > logged.entry);
}

/** Returns the place of the log's last line, after removing one that a crash cut short. */
async function lastPlace(): Promise<Place> {
  // Lines are found by their bytes, since readline also ends one at a U+2028 in a row's text.
  let [start, end, offset] = [0, 0, 0];
  for await (const chunk of createReadStream(options.log)) {
    for (let i = chunk.indexOf("\n"); i >= 0; i = chunk.indexOf("\n", i + 1)) [start, end] = [end, offset + i + 1];
    offset += chunk.length;
  }
  await log.truncate(end);
  if (end === 0) return { sequence: 0, stored: 0, entry: 0 };
  const { buffer } = await log.read(Buffer.alloc(end - start), 0, end - start, start);
  return JSON.parse(buffer.toString()).place;
}
