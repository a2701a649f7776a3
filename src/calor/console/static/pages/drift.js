// The drift tab. A comparison makes many calls to the cloud, so it is not polled.

import { session } from "../api.js";
import { fill, h } from "../dom.js";
import { counted, isBusy } from "../format.js";
import { comparison } from "../plan/values.js";
import { badge, empty, listing, notice, refusal, working } from "../widgets.js";

const STATES = { changed: ["warned", "changed"], gone: ["failed", "gone"], broken: ["failed", "broken"], unknown: ["idle", "cannot be read"] };

function card(each, to) {
  const name = h("h2", h("a.name", { href: to("graph", each.address) }, each.address));
  const rows = each.properties.map((property) => ({ name: property.name, old: property.recorded, new: property.actual, remark: !property.repairable && badge("warned", "cannot be put back in place") }));
  return h(
    "article.card.entry",
    h("header", badge(...(STATES[each.state] ?? ["idle", each.state])), name, h("span.muted", each.type), h("span.spacer"), h("code.muted", each.physical_id)),
    each.reason && h("p", each.reason),
    comparison(rows, ["Property", "Recorded", "In the cloud"]),
  );
}

export function driftTab({ report, to }) {
  const [summary, results] = [h("span.spacer", { role: "status" }), h(".sections")];
  const repair = h("a.button.primary", { href: to("repair"), hidden: true }, "Plan a repair");
  const list = listing({ noun: "difference", draw: (each) => card(each, to), text: JSON.stringify });
  let [wasBusy, newest] = [null, 0];

  async function compare() {
    const turn = ++newest;
    fill(summary, working("Comparing with the cloud"));
    const found = await report("drift").catch((error) => error);
    if (turn !== newest) return;
    if (found instanceof Error) {
      fill(summary);
      return fill(results, refusal(found));
    }
    const drifted = found.resources.filter((each) => each.state !== "unknown").length;
    const compared = `${counted(found.checked, "resource")} compared`;
    fill(summary, drifted > 0 && [h("strong", `${counted(drifted, "resource")} drifted`), ", "], h("span.muted", compared));
    const isRepairable = (each) => ["gone", "broken"].includes(each.state) || each.properties.some((property) => property.repairable);
    repair.hidden = !found.resources.some(isRepairable) || !session.may_change;
    list.show(found.resources);
    const aside = (addresses, words) => addresses.length > 0 && h("details", h("summary", `${counted(addresses.length, "resource")} ${words}`), h("p.muted", addresses.join(", ")));
    const skipped = [aside(found.existence_only, "only checked to exist"), aside(found.not_compared, "cannot be compared")];
    fill(results, found.resources.length ? list.element : empty("No drift", "The cloud is as the records say."), skipped);
  }

  function refresh(stack) {
    if (wasBusy === (wasBusy = isBusy(stack.status))) return;
    if (wasBusy) fill(results, notice("warned", "An operation is under way. The comparison follows when it ends."));
    else compare();
  }

  return { element: h(".sections", h(".toolbar", summary, h("button", { onclick: compare }, "Compare again"), repair), results), refresh };
}
