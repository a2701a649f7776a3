// The steps of one operation as bars, with the chain of steps that decided how long it took.

import { fill, h } from "../dom.js";
import { counted, duration, moment, sentence, toneOf } from "../format.js";
import { listing, status } from "../widgets.js";

export function timelineTab({ detail, report, to }) {
  let [steps, total, offered] = [[], 0, ""];
  const summary = h("p.summary");
  const choice = h("select", { "aria-label": "Operation", onchange: choose });
  const onlyCritical = h("input", { type: "checkbox", onchange: show });
  const axis = h(".axis");
  const share = (seconds) => `${(100 * seconds) / (total || 1)}%`;

  function cells(step) {
    const length = (step.end_s ?? total) - step.start_s;
    const bar = h(`.step.${toneOf(step.status)}`, { style: { left: share(step.start_s), width: share(length) } });
    bar.classList.toggle("critical", step.critical);
    bar.classList.toggle("holder", step.nested);
    const label = `${sentence(step.status)}, from ${duration(step.start_s)}${step.critical ? ", on the critical path" : ""}`;
    return [
      h("a.name", { href: to("graph", step.address), title: step.type }, step.address),
      h("span.muted", sentence(step.action)),
      h(".track", { role: "img", "aria-label": label, title: label }, bar),
      h(step.critical ? "strong" : "span.muted", duration(length)),
    ];
  }

  const tools = [choice, h("label.check", onlyCritical, "Only the critical path")];
  const text = (step) => `${step.address} ${step.type}`;
  const list = listing({ noun: "step", columns: ["Resource", "Action", axis, "Took"], draw: cells, text, tools });

  function show() {
    list.show(onlyCritical.checked ? steps.filter((step) => step.critical) : steps);
  }

  function choose() {
    detail = choice.value;
    history.replaceState(null, "", to("timeline", detail));
    refresh().catch((error) => fill(summary, error.message));
  }

  async function refresh() {
    const asked = detail;
    const { operation, operations, ...found } = await report("timeline", asked && { operation: asked });
    if (asked !== detail) return;
    steps = found.steps.sort((a, b) => a.start_s - b.start_s);
    total = steps.reduce((most, step) => Math.max(most, step.end_s ?? step.start_s), operation.elapsed_s);
    if (offered !== (offered = JSON.stringify(operations))) {
      fill(choice, operations.map((each) => h("option", { value: each.id }, `${sentence(each.action)}, ${moment(each.began)}`)));
    }
    choice.value = operation.id;
    fill(axis, [0, 0.25, 0.5, 0.75, 1].map((part) => h("span", part ? duration(part * total) : "0")));
    const path = h("span", h("span.swatch"), `The critical path: ${counted(found.critical_path.length, "step")} that decided how long it took`);
    fill(summary, status(operation.status), h("strong", duration(total)), found.critical_path.length > 0 && path);
    show();
  }

  return { element: h(".timeline", summary, list.element), refresh };
}
