// The requests of docs/abi.md, served by a script.
import { type Binding, describeError, process } from "./change";
import { engine } from "./engine";
import { checkExports, ruleKinds } from "./exports";
import { host } from "./host";
import { lists, Script } from "./script";
import { TablePlan } from "./table";
import { Reader, writeList, writeName } from "./wire";

const statusError = 1;

/** `inline` says that the code is from the stock plugin's settings, and `seemsToExpose` that it has a call that routes, copies or emits. */
export function serve(module: object, inline: boolean, seemsToExpose: boolean) {
  const exports = checkExports(module);
  const { public: shown = [], secret = [] } = exports.settings ?? {};
  // These keys of `with` are Sluice's own, unless the script claims them.
  const own = ["optional", "reveal", "tables", ...(inline ? ["code"] : [])].filter((key) => !lists([...shown, ...secret], key));
  const keys = [...own, ...shown, ...secret];
  let script: Script;
  const bindings: Binding[] = [];

  const entries: Record<string, (request: ArrayBuffer, binding: number, op: number) => void> = {
    settings() {
      writeList(keys, (key) => {
        engine.text(key);
        engine.u8(Number(lists(secret, key)));
      });
    },

    configure() {
      const unknown = Object.keys(host.with).find((key) => !lists(keys, key));
      // A slip in `tables` would otherwise run the code on every table.
      if (unknown && (exports.settings || inline)) throw new Error(`with: unknown key "${unknown}": correct it, or list it in \`export const settings\``);
      script = new Script(exports, Object.fromEntries(own.map((key) => [key, host.with[key]])));

      engine.u8(Number(script.withholdsSQL) | 2);
      writeList(script.rules, (rule) => {
        engine.text(rule.text);
        engine.u8(ruleKinds.indexOf(rule.kind ?? "required"));
        engine.u8((rule.hides ? 1 : 0) | (rule.inEachTable ? 2 : 0) | (rule.inPart ? 4 : 0));
        writeList([rule.tables ?? []].flat(), engine.text);
        engine.text(rule.column ?? "");
      });
    },

    bind(request) {
      const r = new Reader(request);
      const number = r.u32();
      const table = new TablePlan(r);
      script.bind(table);
      const into = script.into({ schema: table.schema, table: table.table });
      const binding = TablePlan.write(table, into, exports.exposes ?? (seemsToExpose || undefined));
      if (number !== 0) bindings[number] = binding();
    },

    process: (request, binding, op) => process(request, bindings[binding], op),

    ddl(request) {
      const r = new Reader(request);
      const [kind, name, former, origin, sql] = [r.str() as DDL["kind"], r.name(), r.name(), r.name(), r.str()];
      let keep = true;
      script.ddl(Object.freeze({ kind, name, renamedFrom: former.schema ? former : undefined, origin, sql, drop: () => void (keep = false) }));
      const published = [script.into(name), script.into(former)];
      engine.u8(Number(keep));
      published.forEach(writeName);
    },
  };

  for (const [name, entry] of Object.entries(entries)) {
    const answer: typeof entry = (request, binding, op) => {
      try {
        entry(request, binding, op);
      } catch (thrown) {
        const reason = new TextEncoder().encode(describeError(thrown));
        engine.truncate(0);
        engine.u8(statusError);
        engine.raw(reason);
      }
    };
    Object.assign(engine, { [name]: answer });
  }
}
