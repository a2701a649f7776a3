// A stack's settings, parameters and resources, as tables.

import { fill, h } from "../dom.js";
import { byName, sentence } from "../format.js";
import { badge, facts, listing, section, status, table, value, when } from "../widgets.js";

export function detailsTab({ report, to }) {
  const about = h(".columns");
  const resources = listing({
    noun: "resource",
    columns: ["Resource", "Type", "Status", "Id"],
    text: (each) => `${each.address} ${each.type} ${sentence(each.status)} ${each.physical_id}`,
    draw: (each) => [
      [h("a.name", { href: to("graph", each.address) }, each.address), !each.current && badge("idle", "old copy")],
      h("span.muted", each.type),
      status(each.status),
      h("code.muted", each.physical_id),
    ],
  });

  async function refresh() {
    const { stack } = await report("");
    const settings = facts([
      ["Description", stack.description],
      ["Id", h("code", stack.id)],
      ["Reason", stack.reason],
      ["Created", when(stack.created)],
      ["Updated", when(stack.updated)],
      ["Timeout", stack.timeout_mins && `${stack.timeout_mins} min`],
      ["On failure", stack.rollback ? "Rolls back" : "Stays as it is"],
    ]);
    const rows = Object.entries(stack.parameters).map(([name, each]) => [name, value(each.value), h("span.muted", each.origin)]);
    const parameters = rows.length > 0 && section("Parameters", table(["Name", "Value", "From"], rows));
    fill(about, section("Stack", h(".card.padded", settings)), parameters);
    resources.show(stack.resources.sort((a, b) => byName(a.address, b.address)));
  }

  return { element: h(".sections", about, section("Resources", resources.element)), refresh };
}
