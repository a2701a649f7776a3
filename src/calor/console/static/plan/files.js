// Choosing a template, its environments and the files that they mention, from the user's own disk.

import { fill, h } from "../dom.js";
import { byName } from "../format.js";

const MOST_BYTES = 16 * 1024 * 1024;
const MAY_BE_DOCUMENT = /\.(ya?ml|json|template|env|hot)$/i;
const TEMPLATE = /^[\s{]*["']?(heat_template_version|AWSTemplateFormatVersion|HeatTemplateFormatVersion)\b|"heat_template_version"/m;
const ENVIRONMENT = /^[\s{]*["']?(parameters|parameter_defaults|resource_registry|event_sinks)["']?\s*:/m;
const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

/** As Heat's client sends a file: as it is if it is UTF-8, and otherwise in base64. */
async function read(path, file) {
  if (file.size > MOST_BYTES) throw new Error(`${path} is larger than ${MOST_BYTES / 2 ** 20} MB.`);
  const bytes = new Uint8Array(await file.arrayBuffer().catch(() => Promise.reject(new Error(`${path} cannot be read. If it has changed, choose it again.`))));
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
  }
}

export class Files {
  #files = new Map(); // path: File
  #templates = new Map(); // path: text
  #environments = new Set();
  #applied = new Set(); // the environments that are ticked, in that order
  #main = "";
  #chosen = h(".chosen");

  constructor(onError) {
    const picker = (label, more) => {
      const onchange = ({ target }) => this.#add([...target.files]).catch(onError).finally(() => (target.value = ""));
      return h("label.button", h("input.unseen", { type: "file", multiple: true, onchange, ...more }), label);
    };
    const hint = h("span.muted", "Only the files that the template and its environments mention are sent.");
    this.element = h(".files", h(".toolbar", picker("Choose files"), picker("Choose a folder", { webkitdirectory: true }), hint), this.#chosen);
  }

  async #add(files) {
    for (const file of files) {
      const path = file.webkitRelativePath || file.name;
      if (path.includes("/.git/")) continue;
      this.#files.set(path, file);
      if (file.webkitRelativePath && (!MAY_BE_DOCUMENT.test(path) || file.size > MOST_BYTES)) continue;
      const text = await read(path, file);
      if (TEMPLATE.test(text)) this.#templates.set(path, text);
      else if (ENVIRONMENT.test(text)) this.#environments.add(path);
      // A folder may hold one environment for each place that the stack runs in.
      if (this.#environments.has(path) && !file.webkitRelativePath) this.#applied.add(path);
    }
    const others = (path) => [...this.#templates].filter(([other]) => other !== path);
    const isNested = (path) => others(path).some(([, text]) => text.includes(baseName(path)));
    const paths = [...this.#templates.keys()].sort((a, b) => a.split("/").length - b.split("/").length || byName(a, b));
    if (!this.#main || isNested(this.#main)) this.#main = paths.find((path) => !isNested(path)) ?? paths[0] ?? "";
    this.#show(paths);
  }

  #show(templates) {
    const option = (type, path, checked, onchange) => h("label.check", h("input", { type, name: type, checked, onchange }), h("code", path));
    const group = (legend, options) => options.length > 0 && h("fieldset", h("legend", legend), options);
    const tick = (path) => (event) => this.#applied[event.target.checked ? "add" : "delete"](path);
    const rest = [...this.#files.keys()].filter((path) => !this.#templates.has(path) && !this.#environments.has(path));
    fill(
      this.#chosen,
      group("Main template", templates.map((path) => option("radio", path, path === this.#main, () => (this.#main = path)))),
      group("Environments; the last that you tick wins", [...this.#environments].map((path) => option("checkbox", path, this.#applied.has(path), tick(path)))),
      group("Other files", rest.slice(0, 8).map((path, index) => h("code.muted", index === 7 ? `and ${rest.length - 7} more` : path))),
    );
  }

  /** The `template`, `layers` and `files` of a request. */
  async gathered() {
    const document = async (name) => ({ name, content: await read(name, this.#files.get(name)) });
    const template = this.#main ? await document(this.#main) : null;
    const layers = await Promise.all([...this.#applied].map(document));
    const files = new Map();
    const texts = [template, ...layers].filter(Boolean).map((each) => each.content);
    for (const text of texts) {
      for (const [path, file] of this.#files) {
        if (files.has(path) || !mentions(text, baseName(path))) continue;
        files.set(path, await read(path, file));
        // A script that names a file, such as a private key, does not ask for it.
        if (TEMPLATE.test(files.get(path))) texts.push(files.get(path));
      }
    }
    return { template, layers, files: Object.fromEntries(files) };
  }
}

/** Whether a file's name stands as a whole value after `get_file`, or has a template's ending. */
function mentions(text, name) {
  if (!text.includes(name)) return false;
  const literal = name.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const before = /\.(ya?ml|template)$/.test(name) ? `[\\s"'/[,]` : `get_file["']?\\s*:\\s*["']?(?:[^\\n"']*/)?`;
  return new RegExp(`${before}${literal}(?=["']|\\s*(?:[,}\\]#]|$))`, "m").test(text);
}
