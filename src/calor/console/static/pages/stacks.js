// The project's stacks.

import { get, poll, session } from "../api.js";
import { fill, h, link } from "../dom.js";
import { isBusy, sentence, toneOf } from "../format.js";
import { badge, empty, listing, refusal, status, when, working } from "../widgets.js";

const changedAt = (stack) => stack.updated ?? stack.created;

const cells = (stack) => [
  h("a.name", { href: link("stacks", stack.name) }, stack.name),
  [status(stack.status), toneOf(stack.status) === "failed" && h("a.reason", { href: link("stacks", stack.name, "why") }, stack.reason)],
  stack.tags.map((tag) => badge("idle", tag)),
  when(changedAt(stack)),
];

export function stacksPage(signal) {
  const [trouble, content] = [h("div"), h("div", working("Loading"))];
  const text = (stack) => `${stack.name} ${sentence(stack.status)} ${stack.tags.join(" ")}`;
  const list = listing({ noun: "stack", columns: ["Name", "Status", "Tags", "Changed"], draw: cells, text });
  let seen;

  async function refresh() {
    const { stacks } = await get(["stacks"], signal);
    if (seen !== (seen = JSON.stringify(stacks))) {
      list.show(stacks.sort((a, b) => changedAt(b).localeCompare(changedAt(a))));
      const hint = session.may_change && "Choose a template, review its plan, and watch it go up.";
      fill(content, stacks.length ? list.element : empty("This project has no stacks yet", hint));
    }
    return stacks.some((stack) => isBusy(stack.status));
  }

  poll(signal, refresh, (error) => fill(trouble, error && refusal(error)));
  const create = session.may_change && h("a.button.primary", { href: link("new") }, "New stack");
  return h(".page", h(".title", h("h1", "Stacks"), h("span.spacer"), create), trouble, content);
}
