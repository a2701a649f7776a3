// Choosing a template, its environments and the files that they mention, from the user's own disk.

import { fill, h } from "../dom.js";
import { byName } from "../format.js";
import { MOST_BYTES, asData, asDocument, bytesOf, mentioned } from "./reading.js";

const MAY_BE_DOCUMENT = /\.(ya?ml|json|template|env|hot)$/i;
const TEMPLATE = /^[\s{]*["']?(heat_template_version|AWSTemplateFormatVersion|HeatTemplateFormatVersion)\b|"heat_template_version"/m;
const ENVIRONMENT = /^[\s{]*["']?(parameters|parameter_defaults|resource_registry|event_sinks)["']?\s*:/m;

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
      const text = asDocument(path, await bytesOf(path, file), false);
      if (TEMPLATE.test(text)) this.#templates.set(path, text);
      else if (ENVIRONMENT.test(text)) this.#environments.add(path);
      // Tick only environments that were chosen singly: a folder may hold alternatives, one for each deployment.
      if (this.#environments.has(path) && !file.webkitRelativePath) this.#applied.add(path);
    }
    const used = new Set([...this.#templates].flatMap(([path, text]) => [...mentioned(path, text)].map(([other]) => other !== path && other)));
    const isNested = (path) => used.has(path);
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

  /** The `template`, `layers` and `files` of a request, and the files that were chosen one by one but are `unused`. */
  async gathered() {
    const bytes = (path) => bytesOf(path, this.#files.get(path));
    const document = async (name) => ({ name, content: asDocument(name, await bytes(name)) });
    const template = this.#main ? await document(this.#main) : null;
    const layers = await Promise.all([...this.#applied].map(document));
    const [files, documents] = [new Map(), [template, ...layers].filter(Boolean)];
    for (const { name, content } of documents) {
      for (const [path, isData] of mentioned(name, content)) {
        if (files.has(path) || !this.#files.has(path)) continue;
        files.set(path, isData ? asData(await bytes(path)) : asDocument(path, await bytes(path)));
        // Only templates are searched for more files: a script that names a private key must not cause its upload.
        if (TEMPLATE.test(files.get(path))) documents.push({ name: path, content: files.get(path) });
      }
    }
    const isUnused = (path) => !files.has(path) && path !== this.#main && !this.#environments.has(path);
    const unused = [...this.#files].filter(([path, file]) => isUnused(path) && !(template && file.webkitRelativePath));
    return { template, layers, files: Object.fromEntries(files), unused: unused.map(([path]) => path) };
  }
}
