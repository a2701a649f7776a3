// The widgets that pages share.

import { fill, h } from "./dom.js";
import { MASK, UNKNOWN_MARK, counted, moment, sentence, asText, toneOf } from "./format.js";

const PAGE = 200;

export const badge = (tone, text) => h(`span.badge.${tone}`, text);
export const status = (state) => h(`span.status.${toneOf(state)}`, state === "INIT_COMPLETE" ? "Not made yet" : sentence(state));
export const when = (time) => time && h("time", { datetime: time, title: time }, moment(time));
export const notice = (tone, ...content) => h(`.notice.${tone}`, { role: tone === "failed" && "alert" }, content);
export const empty = (title, ...content) => h(".card.empty", h("h2", title), content.map((each) => each && h("p", each)));
export const working = (text) => h("p.working", { role: "status" }, text);
export const section = (title, ...content) => h("section", h("h2", title), content);
export const field = (label, control, hint) => h("label.field", h("span", label), control, hint && h("small", hint));

export const facts = (pairs) =>
  h("dl.facts", pairs.map(([name, shown]) => shown && (shown.length !== 0) && [h("dt", name), h("dd", shown)]));

export function value(given) {
  if (given == null) return h("span.muted", "not set");
  if (given === MASK) return h("span.muted", { title: "A secret" }, "••••••");
  const text = given === "" ? '""' : asText(given);
  return text.includes("\n") ? h("pre", text) : h(text.startsWith(UNKNOWN_MARK) ? "em.muted" : "code", text);
}

export const oldAndNew = (old, now) => h(".old-new", h("del", value(old)), h("span.muted", "→"), h("ins", value(now)));

const heading = (columns) => h("thead", h("tr", columns.map((name) => h("th", { scope: "col" }, name))));
const row = (cells) => h("tr", cells.map((cell) => h("td", cell)));
export const table = (columns, rows) => h(".card.scroll", h("table", heading(columns), h("tbody", rows.map(row))));

/**
 * A long list, filtered by `text(item)` and shown a page at a time. `draw` gives an item's cells or, where there are
 * no `columns`, its element.
 */
export function listing({ noun, columns, draw, text, tools = [] }) {
  let [items, most] = [[], PAGE];
  const body = h(columns ? "tbody" : ".cards");
  const count = h("span.muted");
  const filter = h("input", { type: "search", placeholder: `Filter ${noun}s`, "aria-label": `Filter ${noun}s`, oninput: render });
  const more = h("button.more", { type: "button", onclick: showMore }, "Show more");

  function showMore() {
    most += 5 * PAGE;
    render();
    if (more.hidden) filter.focus({ preventScroll: true });
  }

  function render() {
    const wanted = filter.value.trim().toLowerCase();
    const found = wanted ? items.filter((item) => text(item).toLowerCase().includes(wanted)) : items;
    fill(body, found.slice(0, most).map((item) => (columns ? row(draw(item)) : draw(item))));
    const shown = Math.min(found.length, most);
    count.textContent = `${shown < items.length ? `${shown.toLocaleString("en")} of ` : ""}${counted(items.length, noun)}`;
    more.hidden = found.length <= most;
  }

  const list = columns ? h(".card.scroll", h("table", heading(columns), body)) : body;
  return {
    element: h(".listing", h(".toolbar", filter, tools, count), list, more),
    show(all) {
      items = all;
      render();
    },
  };
}

/** Where in a template something is written, with the line itself if it is known. */
export function place({ file, line, column, path, text }) {
  const where = [[file, line, column].filter(Boolean).join(":"), path && `in ${path}`].filter(Boolean).join(", ");
  const caret = column && `\n${" ".repeat(`${line}`.length + 1 + column)}^`;
  return where && h(".place", h("p", where), text && h("pre", h("span.muted", `${line}  `), text, h("b", caret)));
}

// The server's hints for these errors name command-line flags, so reword them.
const hintOf = ({ code, hint }) =>
  code === "missing-parameter" ? "go back and give it, or choose an environment" : hint.replace(/`--ignore [\w-]+`/, "the button below");

export const diagnostic = (found) =>
  notice(
    found.severity === "error" ? "failed" : "warned",
    h("p", h("strong", found.message), " ", h("code.muted", found.code)),
    place(found),
    found.hint && h("p", `Hint: ${hintOf(found)}`),
  );

export const refusal = (error) => (error.diagnostics?.length ? error.diagnostics.map(diagnostic) : notice("failed", error.message));
