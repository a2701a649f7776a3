// The parameters of a request. Only those that the user changes are sent.

import { h } from "../dom.js";
import { MASK } from "../format.js";

/** Enter submits the form, unless Shift is held or the value already has several lines. */
function submitOnEnter(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.target.value.includes("\n")) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

/** A row's value. A list is shown as JSON, so it is parsed again: as text, it would be split at its commas. */
function typed({ name, value, isList }) {
  if (!isList || !value.value.trim().startsWith("[")) return value.value;
  try {
    return JSON.parse(value.value);
  } catch {
    throw new Error(`The list in ${name.value} is not valid JSON. Write it as ["a", "b"].`);
  }
}

export class Parameters {
  #rows = [];
  #list = h(".parameters");
  #adder = h("button.small", { type: "button", onclick: () => this.add("").name.focus() }, "Add a parameter");
  element = h("div", this.#list, this.#adder);

  /** `current` is the stack's `{value, origin_kind}`, if it has the parameter. */
  add(name, current) {
    const text = !current ? "" : typeof current.value === "string" ? current.value : JSON.stringify(current.value);
    const isSecret = text.includes(MASK);
    const row = { name: h("input", { value: name, readonly: Boolean(name), tabindex: name ? -1 : null, placeholder: "Name", "aria-label": "Parameter name" }) };
    const attributes = { "aria-label": name ? `Value of ${name}` : "Parameter value", autocomplete: "off", spellcheck: "false" };
    // An <input> would drop the line breaks of a key or a script.
    row.value = isSecret ? h("input", { ...attributes, type: "password", placeholder: "Unchanged" }) : h("textarea", { ...attributes, rows: 1, onkeydown: submitOnEnter });
    row.value.value = isSecret ? "" : text;
    row.isList = Array.isArray(current?.value);
    row.before = current ? row.value.value : null;
    row.reset = h("input", { type: "checkbox", "aria-label": `Use the default of ${name}`, onchange: () => (row.value.disabled = row.reset.checked) });
    const remove = () => {
      this.#rows.splice(this.#rows.indexOf(row), 1);
      line.remove();
      this.#adder.focus();
    };
    const last = current ? h("label.check", { hidden: current.origin_kind === "default" }, row.reset, "Use the default") : h("button.quiet.small", { type: "button", onclick: remove }, "Remove");
    const line = h(".parameter", row.name, row.value, last);
    this.#list.append(line);
    this.#rows.push(Object.assign(row, { line }));
    return row;
  }

  /** Shows or hides the stack's current values, by whether the update keeps them. */
  keepPresent(isKept) {
    for (const row of this.#rows) if (row.before !== null) row.line.hidden = !isKept;
  }

  get #shown() {
    return this.#rows.filter((row) => !row.line.hidden);
  }

  /** Adds a row for each parameter that a plan found no value for. */
  askFor(diagnostics) {
    for (const { code, path } of diagnostics) {
      const name = code === "missing-parameter" && path?.match(/^parameters\.(.+)/i)?.[1];
      if (name && !this.#shown.some((row) => row.name.value === name)) this.add(name);
    }
  }

  gathered() {
    const named = this.#shown.filter((row) => row.name.value.trim());
    const changed = named.filter((row) => !row.reset.checked && row.value.value !== row.before);
    return {
      values: Object.fromEntries(changed.map((row) => [row.name.value.trim(), typed(row)])),
      cleared: named.filter((row) => row.reset.checked).map((row) => row.name.value),
    };
  }
}
