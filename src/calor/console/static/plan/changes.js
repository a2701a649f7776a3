// What a plan does to each resource.

import { h } from "../dom.js";
import { badge, listing } from "../widgets.js";
import { comparison } from "./values.js";

export const ACTIONS = { create: "good", update: "busy", replace: "warned", delete: "failed", forget: "busy" };
export const shownAction = (change) => (change.forgets ? "forget" : change.action);
export const HARMS = { harmless: "idle", overriding: "warned", interrupting: "warned", "destroys data": "failed" };
const FOLD_FROM = 4;
const severity = (change) => Object.keys(HARMS).indexOf(change.harm);

/** Gives each nested stack the worst harm inside it, so that deleting a group does not read as harmless. */
function withInnerHarm(changes) {
  const worst = new Map();
  for (const change of changes) {
    const steps = change.address.split("/");
    while (steps.pop() !== undefined) worst.set(steps.join("/"), Math.max(worst.get(steps.join("/")) ?? 0, severity(change)));
  }
  return changes.map((each) => ({ ...each, harm: Object.keys(HARMS)[Math.max(severity(each), worst.get(each.address) ?? 0)] }));
}

/** Merges numbered resources that have identical changes into one card. The worst harm comes first. */
function folded(changes) {
  const pattern = (address) => address.replace(/\d+/g, "*");
  const likeness = ({ address, physical_id, after, new_properties, ...rest }) => {
    const own = address.slice(0, address.lastIndexOf("/") + 1);
    return pattern(address) + (own ? JSON.stringify(rest).replaceAll(`\`${own}`, "`") : JSON.stringify(rest));
  };
  const groups = [...Map.groupBy(changes, likeness).values()];
  const common = (alike) => Object.entries(alike[0].new_properties).map(([name, value]) => {
    const isSame = alike.every((each) => JSON.stringify(each.new_properties[name]) === JSON.stringify(value));
    return [name, isSame ? value : "(differs among them)"];
  });
  const shared = (alike) => ({
    ...alike[0],
    address: pattern(alike[0].address),
    members: alike.map((each) => each.address),
    new_properties: Object.fromEntries(common(alike)),
  });
  return groups.flatMap((alike) => (alike.length >= FOLD_FROM ? shared(alike) : alike)).sort((a, b) => severity(b) - severity(a));
}

function propertyRow(property) {
  const forces = property.replaces && badge("warned", property.certain ? "forces replacement" : "may force replacement");
  return { ...property, remark: [forces, property.how && h("small", property.how)] };
}

const more = (title, lines) => h("details", h("summary", title), lines.map((line) => h("p.muted", line)));

function card(change) {
  const head = h(
    "header",
    badge(`${ACTIONS[shownAction(change)] ?? "idle"}.verb`, `${change.certain ? "" : "may "}${shownAction(change)}`),
    h("h3", change.address),
    change.members && badge("idle", `× ${change.members.length.toLocaleString("en")}`),
    h("span.muted", change.type),
    h("span.spacer"),
    change.harm !== "harmless" && badge(HARMS[change.harm], change.harm),
  );
  return h(
    "article.card.entry.change",
    head,
    change.reason && h("p", change.reason),
    change.loses && h("p.loss", h("strong", "Loses "), change.loses),
    comparison(change.properties.map(propertyRow), ["Property", "Now", "Planned"]),
    comparison(Object.entries(change.new_properties).map(([name, value]) => propertyRow({ name, old: null, new: value })), ["Property", "Now", "Planned"]),
    change.security_rules.removed.map((rule) => h("p", h("strong", "Removes the rule "), h("code", rule.text))),
    change.security_rules.added.map((rule) => h("p", h("strong", "Adds the rule "), h("code", rule.text))),
    change.disposable && h("p.muted", "It is marked as holding nothing worth keeping."),
    change.metadata && h("p", change.certain ? "Its metadata changes." : "Its metadata may change."),
    change.deferred && h("p", `What it holds is planned later, once we have ${change.deferred}.`),
    change.notes.map((note) => h("p.note", note)),
    change.batches.length > 0 && more(`Batches: ${change.batches.length}`, change.batches.map((batch, index) => `${index + 1}: ${batch.join(", ")}`)),
    change.members && more("Which ones", [change.members.join(", ")]),
  );
}

export function changeList(changes) {
  const list = listing({ noun: "change", draw: card, text: JSON.stringify });
  list.show(folded(withInnerHarm(changes)));
  return list.element;
}
