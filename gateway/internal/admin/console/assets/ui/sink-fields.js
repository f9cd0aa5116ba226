// The name and the URL of a new sink.

import { h } from "../lib/dom.js";
import { field, nameInput, textInput } from "./controls.js";
import { prose } from "./messages.js";

/** @typedef {{name: string, url: string, takeOver: boolean}} NewSink */

const examples = [
  ["Redis", "redis://:password@host:6379"],
  ["Elasticsearch", "elasticsearch://user:password@host:9200"],
  ["OpenSearch", "opensearch://user:password@host:9200"],
  ["Solr", "solr://host:8983"],
  ["MongoDB", "mongodb://user:password@host:27017"],
  ["ClickHouse", "clickhouse://user:password@host:8123"],
  ["MySQL, MariaDB", "mysql://user:password@host:3306"],
  ["PostgreSQL", "postgres://user:password@host:5432/database"],
];

/** @param {string} url */
function kindOf(url) {
  const scheme = /^([a-z]+)(?:\+[a-z]+)?:\/\//i.exec(url)?.[1].toLowerCase() ?? "";
  return scheme === "rediss" ? "redis" : scheme;
}

/**
 * @param {Partial<NewSink>} initial
 * @param {() => void} onEdit
 */
export function sinkFields(initial, onEdit) {
  const url = textInput({ class: "mono", value: initial.url, placeholder: examples[0][1], oninput });
  // A name that only follows the URL goes on following it.
  const name = nameInput({ required: false, value: initial.name !== kindOf(initial.url ?? "") && initial.name, oninput });
  const takeOver = h("input", { type: "checkbox", checked: initial.takeOver, onchange: onEdit });
  /** @returns {NewSink} */
  const value = () => ({ name: name.value.trim() || kindOf(url.value.trim()), url: url.value.trim(), takeOver: takeOver.checked });
  const showDefault = () => (name.placeholder = kindOf(url.value.trim()) || "The kind of the URL");

  function oninput() {
    showDefault();
    onEdit();
  }

  showDefault();
  const element = h("div", "stack tight",
    field("Sink URL", url, "The cache, search index or database to keep equal to the tables."),
    h("details", "examples", h("summary", "", "Example URLs"),
      h("dl", "", examples.map(([kind, example]) => h("div", "", h("dt", "", kind), h("dd", "", h("code", "", example)))))),
    field("Sink name", name),
    h("div", "option", h("label", "choice", takeOver, "Take over what the target holds"),
      prose("This sets `take_over`. The sink then overwrites the rows that are there for these tables, and deletes those that the source lacks.")));
  return { element, value };
}
