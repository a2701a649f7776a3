// The side panel that describes the selected resource.

import { h } from "../dom.js";
import { counted } from "../format.js";
import { facts, status } from "../widgets.js";

const MOST_LISTED = 20;

export function panel(node, onSelect, onClose) {
  const neighbours = (label, nodes) => [
    label,
    nodes.length > 0 && [
      nodes.slice(0, MOST_LISTED).map((each) => h("button.chip", { "data-key": label + each.address, onclick: () => onSelect(each) }, each.name)),
      nodes.length > MOST_LISTED && h("span.muted", `and ${nodes.length - MOST_LISTED} more`),
    ],
  ];
  const close = h("button.quiet.small", { onclick: onClose, "aria-label": "Close", "data-key": "close" }, "×");
  return [
    h("header", h("h2", node.address), close),
    status(node.status),
    facts([
      ["Type", node.type],
      ["Reason", node.tone !== "good" && node.reason],
      ["Id", node.physical_id && h("code", node.physical_id)],
      ["Holds", node.total > 0 && counted(node.total, "resource")],
      neighbours("Needs", node.needs),
      neighbours("Needed by", node.users),
    ]),
  ];
}
