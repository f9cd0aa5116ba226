// The plugins that are stored in NATS. A module is uploaded as a candidate, previewed, and then promoted.

import { withQuery } from "../api/http.js";
import * as api from "../api/routes.js";
import { h } from "../lib/dom.js";
import { bytes, dateAndClock, shortDigest } from "../lib/format.js";
import { writeButton, field, nameInput } from "../ui/controls.js";
import { ask } from "../ui/dialog.js";
import { card, liveRegion, pageHead, table } from "../ui/layout.js";
import { badge, command, empty, prose, toast } from "../ui/messages.js";

/** @import { Instance, Plugin, PluginVersion } from "../api/types.js" */

const largestModule = 64 * 1024 * 1024;

/** @param {import("../router.js").Visit} visit */
export function pluginsPage({ monitor, signal }) {
  const list = liveRegion("the plugins", signal, api.plugins, (plugins) =>
    plugins.length ? plugins.map((plugin) => pluginCard(plugin, usersOf(plugin.name, monitor.instances), () => list.refresh())) : h("div", "card", noPlugins()));
  return {
    title: "Plugins",
    content: [
      pageHead("Plugins", "Upload a script or a module, preview it on live traffic, then promote it",
        writeButton("Preview", () => location.assign("#/preview"), { icon: "eye" }),
        writeButton("Upload", () => askForModule(list.refresh), { icon: "upload" }),
        writeButton("New script", () => location.assign("#/plugins/script"), { icon: "code", kind: "primary" })),
      list.element,
    ],
  };
}

function noPlugins() {
  return empty("plugin", "No plugins of your own yet",
    "The stock plugins, such as `mask` and `filter`, are built in. Choose New script to write your own here. To write one in TypeScript, Go or Rust with your own editor, start with:", command("sluice plugin new tidy --lang ts"));
}

/** The instances that run a stored plugin. @param {string} name @param {Instance[]} [instances] */
export function usersOf(name, instances = []) {
  return instances
    .filter(({ plugins, outputs }) => [...plugins, ...outputs.flatMap((output) => output.plugins)].some((step) => step.kind === "store" && step.name === name))
    .map((instance) => instance.name);
}

/** @param {Plugin} plugin @param {string[]} users @param {() => void} onChange */
function pluginCard({ name, current, candidate, versions }, users, onChange) {
  const currentAt = versions.findIndex(({ sha256 }) => sha256 === current);

  /** @param {PluginVersion} version */
  function actions(version) {
    const { sha256 } = version;
    const about = `${name} ${shortDigest(sha256)}`;
    const preview = () => location.assign(withQuery("#/preview", { use: `store:${name}`, sha256, instance: users[0] }));
    const verb = versions.indexOf(version) < currentAt ? "Roll back" : "Roll forward";
    return [
      version === candidate
        ? writeButton("Promote", () => askToPromote(name, sha256, users, onChange), { about, kind: "primary" })
        : sha256 !== current && writeButton(verb, () => askToSwitch(verb, name, sha256, users, (force) => api.rollBack(name, sha256, force).then(onChange)), { about }),
      writeButton("Preview", preview, { about }),
    ];
  }

  const usage = users.length
    ? h("p", "muted small", "Used by ", users.map((user, i) => [i > 0 && ", ", h("a", { href: `#/instances/${user}` }, user)]))
    : h("div", "muted small", prose(`To run it, add \`use: store:${name}\` to an instance's plugins`));
  const edit = writeButton("Edit", () => location.assign(withQuery("#/plugins/script", { name })), { about: name, icon: "code" });
  const view = card(name, [usage, edit], table([...(candidate ? [candidate] : []), ...versions.toReversed()], (version) => `${version.sha256} ${version === candidate}`, [
    ["SHA-256", ({ sha256 }) => h("code", { title: sha256 }, shortDigest(sha256))],
    ["Status", (version) => (version === candidate ? badge("busy", "candidate") : version.sha256 === current && badge("good", "current"))],
    ["Uploaded", ({ pushed }) => dateAndClock(pushed), "nowrap"],
    ["Size", ({ size }) => bytes(size), "number"],
    ["", actions, "actions"],
  ]));
  view.dataset.key = name;
  return view;
}

/** @param {string} name @param {string} sha256 @param {string[]} users @param {() => void} onDone */
export function askToPromote(name, sha256, users, onDone) {
  askToSwitch("Promote", name, sha256, users, (force) => api.promote(name, sha256, force).then(onDone));
}

/** @param {string} verb @param {string} name @param {string} sha256 @param {string[]} users @param {(force: boolean) => Promise<unknown>} act */
function askToSwitch(verb, name, sha256, users, act) {
  const effect = users.length ? `It takes over between two transactions in ${users.join(", ")}.` : "No instance runs this plugin now.";
  ask({
    title: `${verb} ${name}?`,
    body: [prose(`\`${shortDigest(sha256)}\` becomes the current version. ${effect}`)],
    confirm: verb,
    act: async (force) => {
      await act(force);
      toast("good", `${name} is now ${shortDigest(sha256)}`);
    },
  });
}

/** @param {() => void} onUploaded */
function askForModule(onUploaded) {
  const name = nameInput();
  const file = h("input", { type: "file", accept: ".ts,.js,.mts,.mjs,.cts,.cjs,.wasm", required: true });
  file.onchange = () => (name.value ||= file.files?.[0]?.name.replace(/\.[^.]*$/, "") ?? "");
  ask({
    title: "Upload a plugin",
    body: [
      prose("The file becomes the plugin's candidate. No instance runs it until you promote it."),
      field("File", file, `A .ts or .js script without imports, or a .wasm module of at most ${bytes(largestModule)}.`),
      field("Name", name),
    ],
    confirm: "Upload",
    act: async () => {
      const [module] = file.files ?? [];
      if (module.size > largestModule) throw new Error(`${module.name} has ${bytes(module.size)}, and the limit is ${bytes(largestModule)}.`);
      await api.uploadCandidate(name.value, module);
      toast("good", `Uploaded ${name.value}`);
      onUploaded();
    },
  });
}
