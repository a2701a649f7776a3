// The first causes of a failure or a wait.

import { fill, h } from "../dom.js";
import { toneOf } from "../format.js";
import { empty, facts, place, status, when } from "../widgets.js";

function card(cause, to) {
  const title = cause.address ? h("a.name", { href: to("graph", cause.address) }, cause.address) : "The stack";
  const step = (each) => h("li", h("code", each.address), " ", h("span.muted", [each.file, each.line].filter(Boolean).join(":")));
  return h(
    `article.card.entry.cause.${cause.waiting ? "busy" : "failed"}`,
    h("header", h("h2", title), h("span.muted", cause.type), h("span.spacer"), cause.status && status(cause.status)),
    h("p.message", cause.message),
    facts([
      ["Waiting since", cause.waiting && when(cause.since)],
      ["Written at", place(cause)],
      ["Reached through", cause.via?.length > 0 && h("ol.via", cause.via.map(step))],
      ["Request id", cause.request_id && h("code", cause.request_id)],
      ["Exit code", cause.exit_code != null && `${cause.exit_code}`],
      ["Standard error", cause.stderr && h("pre.terminal", cause.stderr)],
    ]),
  );
}

export function whyTab({ report, to }) {
  const element = h(".cards");
  let seen;

  async function refresh(stack) {
    const { causes, more, service } = await report("why");
    if (seen === (seen = JSON.stringify([causes.map(({ elapsed_s, ...rest }) => rest), more, stack.reason]))) return;
    const hasFailed = toneOf(stack.status) === "failed";
    const none = hasFailed ? empty("No resource failed", stack.reason) : empty("Nothing is wrong", "No resource has failed, and none is waiting.");
    fill(element, service.map((line) => h("p.card.entry", line)), causes.length ? causes.map((cause) => card(cause, to)) : none, more > 0 && h("p.muted", `And ${more} more.`));
  }

  return { element, refresh };
}
