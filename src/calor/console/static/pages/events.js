// A stack's events, newest first. Each refresh asks only for those that are new.

import { get } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../format.js";
import { listing, status, when } from "../widgets.js";

export function eventsTab({ name, signal, to }) {
  let [id, marker, events] = ["", "", []];
  const list = listing({
    noun: "event",
    columns: ["Time", "Resource", "Status", "Reason"],
    text: (event) => `${event.address} ${sentence(event.status)} ${event.reason}`,
    draw: (event) => [
      when(event.time),
      event.address ? h("a.name", { href: to("graph", event.address) }, event.address) : h("strong", name),
      status(event.status),
      h("span.muted", event.reason),
    ],
  });

  async function refresh(stack) {
    if (stack.id !== id) [id, marker, events] = [stack.id, "", []];
    const news = await get(["stacks", name, id, "progress"], signal, { marker });
    marker = news.marker;
    if (news.events.length) list.show((events = news.events.reverse().concat(events)));
  }

  return { element: list.element, refresh };
}
