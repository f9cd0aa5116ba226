// What the form has been told, and the definition that follows from it.

/** @import { TableName } from "../../api/types.js" */
/** @typedef {TableName & {column: string, method: string}} Mask */

/**
 * @typedef {object} Answers
 * @property {string} name
 * @property {string} address
 * @property {string} user
 * @property {string} password
 * @property {boolean} snapshot
 * @property {boolean} connected whether the source's tables have been read
 * @property {boolean} allTables
 * @property {TableName[]} tables
 * @property {Mask[]} masks
 * @property {string} hashKey
 * @property {import("../../ui/sink-fields.js").NewSink} sink
 */

/** @returns {Answers} */
export function noAnswers() {
  const hashKey = Array.from(crypto.getRandomValues(new Uint8Array(32)), (byte) => byte.toString(16).padStart(2, "0")).join("");
  return { name: "", address: "", user: "", password: "", snapshot: false, connected: false, allTables: true, tables: [], masks: [], hashKey, sink: { name: "", url: "", takeOver: false } };
}

/** @param {TableName} a @param {TableName} b */
export function sameTable(a, b) {
  return a.schema === b.schema && a.table === b.table;
}

/** @param {Answers} answers @param {TableName} table */
export function captures({ allTables, tables }, table) {
  return allTables || tables.some((picked) => sameTable(picked, table));
}

/** Writes any text as a YAML value, in which ${ names no variable. @param {string} text */
function quoted(text) {
  const escaped = text.replaceAll("${", () => "$${");
  if (!/[\p{C}\p{Zl}\p{Zp}]/u.test(text)) return `'${escaped.replaceAll("'", "''")}'`;
  return JSON.stringify(escaped).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (char) => `\\U${codeOf(char).padStart(8, "0")}`);
}

/** @param {string} char */
function codeOf(char) {
  return (char.codePointAt(0) ?? 0).toString(16);
}

/** A regular expression for exactly these names. A mask is divided at each \. and at ->, so other signs are written as numbers. @param {string[]} names */
function pattern(...names) {
  return names.map((name) => name.replace(/[^\p{L}\p{N}_-]/gu, (char) => `\\x{${codeOf(char)}}`)).join("\\.");
}

/** @param {Mask} mask */
function ruleOf({ schema, table, column }) {
  const [plain, exact] = [[schema, table, column].join("."), pattern(schema, table, column)];
  return exact.includes("\\x") ? exact : plain;
}

/** @param {Answers} answers */
export function sourceText({ address, user, password, snapshot }) {
  const url = address.includes("://") ? address.trim() : `mysql://${address.trim() || "127.0.0.1:3306"}`;
  return lines("source:", `  url: ${quoted(url)}`, user.trim() && `  user: ${quoted(user.trim())}`, password && `  password: ${quoted(password)}`,
    `  start: ${snapshot ? "snapshot" : "now"}`);
}

/** @param {Answers} answers */
export function definitionText(answers) {
  const { allTables, tables, hashKey, sink } = answers;
  const masks = answers.masks.filter((mask) => captures(answers, mask));
  return [
    sourceText(answers),
    !allTables && tables.length > 0 && lines("tables:", "  include:", ...tables.map(({ schema, table }) => `    - ${quoted(pattern(schema, table))}`)),
    masks.length > 0 && lines("plugins:", "  - use: mask", "    with:", masks.some(({ method }) => method === "hash") && `      key: '${hashKey}'`,
      "      columns:", ...masks.map((mask) => `        ${quoted(ruleOf(mask))}: ${mask.method}`)),
    sink.url && lines("sinks:", `  ${quoted(sink.name || "sink")}:`, `    url: ${quoted(sink.url)}`, sink.takeOver && "    take_over: true"),
  ].filter(Boolean).join("\n");
}

/** @param {(string | false)[]} all */
function lines(...all) {
  return `${all.filter(Boolean).join("\n")}\n`;
}
