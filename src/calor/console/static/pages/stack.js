// A stack's page: its heading and tabs, and the polling that keeps the open tab current.

import { deletedHere, get, poll, session } from "../api.js";
import { fill, h, link } from "../dom.js";
import { isBusy, toneOf } from "../format.js";
import { graphTab } from "../graph/tab.js";
import { badge, empty, notice, refusal, status, working } from "../widgets.js";
import { detailsTab } from "./details.js";
import { driftTab } from "./drift.js";
import { eventsTab } from "./events.js";
import { historyTab } from "./history.js";
import { outputsTab } from "./outputs.js";
import { timelineTab } from "./timeline.js";
import { whyTab } from "./why.js";

// Each tab's function returns `{element, refresh}`. `refresh(stack)` is called at first, and whenever the stack may
// have changed.
const TABS = new Map([
  ["graph", ["Graph", graphTab]],
  ["details", ["Details", detailsTab]],
  ["events", ["Events", eventsTab]],
  ["timeline", ["Timeline", timelineTab]],
  ["outputs", ["Outputs", outputsTab]],
  ["history", ["History", historyTab]],
  ["drift", ["Drift", driftTab]],
  ["why", ["Why", whyTab]],
]);

export function stackPage(name, part, detail, signal) {
  part ||= "graph";
  if (!TABS.has(part)) return null;
  const to = (...steps) => link("stacks", name, ...steps);
  const report = (kind, query) => get(["stacks", name, kind].filter(Boolean), signal, query);
  const tab = TABS.get(part)[1]({ name, detail, signal, to, report });
  const [state, failure, trouble] = [h(".state", { role: "status" }), h("div"), h("div")];
  const content = h(".content", working("Loading"));
  const actions = h(".actions", h("a.button", { href: to("change") }, "Change"), h("a.button.danger", { href: to("delete") }, "Delete"));
  const tabs = h("nav.tabs", { "aria-label": "Views of the stack" });
  tabs.append(...[...TABS].map(([key, [label]]) => h("a", { href: to(key), "aria-current": key === part && "page" }, label)));
  let [described, shown] = [];

  function describe(stack) {
    const hasFailed = stack && toneOf(stack.status) === "failed" && part !== "why";
    fill(state, stack && [status(stack.status), stack.tags.map((tag) => badge("idle", tag))]);
    fill(failure, hasFailed && notice("failed", h(".line", h("span", stack.reason), h("a", { href: to("why") }, "Find the cause"))));
    const absence = described || deletedHere.has(name) ? `Stack ${name} has been deleted` : `There is no stack ${name}`;
    if (!stack) fill(content, empty(absence, h("a", { href: link() }, "See the stacks")));
    actions.hidden = tabs.hidden = !stack;
  }

  async function refresh() {
    const stack = (await get(["stacks"], signal)).stacks.find((each) => each.name === name);
    const now = JSON.stringify(stack ?? null);
    const isGoing = Boolean(stack) && isBusy(stack.status);
    try {
      if (stack && (now !== shown || isGoing)) await tab.refresh(stack);
      if (stack && !tab.element.isConnected) fill(content, tab.element);
      shown = now;
    } catch (error) {
      // A 404 during an operation means that the deletion just ended.
      if (error.status !== 404 || !isGoing) throw error;
    } finally {
      // After the tab, so that the heading never says "complete" over resources that are still in progress.
      if (now !== described) describe(stack);
      described = now;
    }
    return isGoing;
  }

  poll(signal, refresh, (error) => fill(trouble, error && refusal(error)));
  const title = h(".title", h("a.crumb", { href: link() }, "Stacks"), h("h1", name), state, h("span.spacer"), session.may_change && actions);
  return h(`.page.${part}-page`, title, tabs, trouble, failure, content);
}
