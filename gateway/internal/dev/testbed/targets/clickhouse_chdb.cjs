// Puts as much of ClickHouse's HTTP interface as a sink uses before chdb, which is its engine as a library.
// Usage: node clickhouse_chdb.cjs LIBRARY DIRECTORY PORT USER:PASSWORD
const { writeFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { join } = require("node:path");
const { buffer } = require("node:stream/consumers");

/** @typedef {{ queryAsync(sql: string, options: { format: string }): Promise<{ bytes(): Uint8Array }> }} Session */
/** @typedef {{ session: Session, rows: string }} Worker It runs one statement at a time, and has a file for an INSERT's rows. */

const [library, directory, port, login] = process.argv.slice(2);
/** @type {Worker[]} */
const idle = [];
let workers = 0;

/** @returns {Worker} */
const newWorker = () => ({
  session: new (require(library).Session)(join(directory, "data"), { connectionArgs: [`--config-file=${join(directory, "config.xml")}`] }),
  rows: join(directory, `rows${workers++}`),
});

/** @param {string} text */
const literal = (text) => `'${text.replace(/['\\]/g, "\\$&")}'`;

/**
 * @param {Worker} worker
 * @param {URLSearchParams} settings They stay in force for the worker's later requests.
 * @param {Buffer} body A statement. An INSERT's rows follow its first line.
 */
async function run({ session, rows }, settings, body) {
  settings.delete("wait_end_of_query"); // the reply is always whole
  if (settings.size > 0) {
    await session.queryAsync(`SET ${[...settings].map(([name, value]) => `${name} = ${literal(value)}`)}`, { format: "Null" });
  }
  const end = body.indexOf("\n");
  const [, insert, input] = /^(INSERT .*) (FORMAT \w+)$/s.exec(body.toString("utf8", 0, Math.max(end, 0))) ?? [];
  if (insert) {
    writeFileSync(rows, body.subarray(end + 1));
  }
  const sql = insert ? `${insert} FROM INFILE ${literal(rows)} ${input}` : body.toString();
  return (await session.queryAsync(sql, { format: "TabSeparated" })).bytes();
}

createServer({ keepAliveTimeout: 0 }, async (request, response) => {
  const worker = idle.pop() ?? newWorker();
  try {
    const body = await buffer(request);
    if (request.headers.authorization !== `Basic ${btoa(login)}`) {
      response.writeHead(403).end("Code: 516. Authentication failed");
      return;
    }
    response.end(await run(worker, new URLSearchParams(request.url?.split("?")[1]), body));
  } catch (error) {
    response.writeHead(500).end(String(error).replace(/^.*?(?=Code: )/, ""));
  } finally {
    idle.push(worker);
  }
}).listen(Number(port), "127.0.0.1");
