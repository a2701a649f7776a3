// Old and new values, side by side.

import { h } from "../dom.js";
import { asText } from "../format.js";
import { value } from "../widgets.js";

const SHORT = 48;

function side(tag, own, other) {
  const flat = JSON.stringify(own ?? null);
  if (own && typeof own === "object" && flat.length <= SHORT) return h(tag, h("code", flat));
  const lines = asText(own).split("\n");
  if (lines.length === 1) return h(tag, value(own));
  // Ignore trailing commas in JSON, which change when a line is added or removed after them.
  const bare = (line) => (typeof own === "string" ? line : line.replace(/,$/, ""));
  const shared = new Set(asText(other).split("\n").map(bare));
  const isShared = (index) => index >= lines.length || index < 0 || shared.has(bare(lines[index]));
  // Lines far from any change are left out, so that a change deep in a script is visible.
  const isNear = (index) => lines.length < 16 || [-2, -1, 0, 1, 2].some((by) => !isShared(index + by));
  const isAllShared = lines.every((_, index) => isShared(index));
  return h(
    "pre",
    lines.map((line, index) => {
      if (isAllShared || isNear(index)) return h(isShared(index) ? "span" : tag, `${line}\n`);
      return (index === 0 || isNear(index - 1)) && h("span.muted", "⋮\n");
    }),
  );
}

/** `rows` are `{name, old, new}`, and may have a `remark` on the name and a `source` of the new value. */
export function comparison(rows, columns) {
  const head = h("tr", columns.map((name) => h("th", { scope: "col" }, name)));
  const body = rows.map(({ name, old, new: now, remark, source }) =>
    h("tr", h("td", h("span", name), remark), h("td", side("del", old, now)), h("td", side("ins", now, old), source && h("small.source", source))),
  );
  return rows.length > 0 && h("table.comparison", h("thead", head), h("tbody", body));
}
