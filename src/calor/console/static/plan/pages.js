// The pages that lead to a plan: a new stack, a change, a deletion, a drift repair and a rollback.

import { get, post } from "../api.js";
import { fill, h, link } from "../dom.js";
import { field, notice, refusal, section, working } from "../widgets.js";
import { Files } from "./files.js";
import { Parameters } from "./parameters.js";
import { review } from "./review.js";

function page(name, title, ...content) {
  const crumbs = [h("a.crumb", { href: link() }, "Stacks"), name && h("a.crumb", { href: link("stacks", name) }, name)];
  return h(".page.narrow", h(".title", crumbs, h("h1", title)), content);
}

/** The form for a create or update, which the plan then replaces. `stack` is null for a new stack. */
function requestForm(stack, signal) {
  const [said, shown] = [h("div"), h("div", { tabindex: -1 })];
  const complain = (error) => fill(said, refusal(error));
  const [files, parameters] = [new Files(complain), new Parameters()];
  for (const [key, current] of Object.entries(stack?.parameters ?? {})) parameters.add(key, current);
  const name = h("input", { required: true, value: stack?.name, spellcheck: "false", autocomplete: "off" });
  const tags = h("input", { value: stack?.tags.join(", "), placeholder: "Separated by commas" });
  const timeout = h("input", { type: "number", min: 1, value: stack?.timeout_mins });
  const rollback = h("input", { type: "checkbox", checked: stack?.rollback });
  const keep = h("input", { type: "checkbox", checked: true, onchange: () => parameters.keepPresent(keep.checked) });
  const button = h("button.primary", "Review the plan");
  let leftOut;

  async function readForm() {
    const [{ template, layers, files: texts, unused }, { values, cleared }] = [await files.gathered(), parameters.gathered()];
    const existing = Boolean(stack) && keep.checked;
    const idle = unused.length > 0 && `Nothing uses ${unused.slice(0, 5).join(", ")}${unused.length > 5 ? " and others" : ""}.`;
    if (!template && (idle || !existing)) throw new Error([idle, "Choose a template: a file with heat_template_version in it."].filter(Boolean).join(" "));
    leftOut = idle && notice("warned", idle);
    if (Object.keys(values).length) layers.push({ name: "the console", content: values, kind: "values" });
    const listed = tags.value.split(",").map((tag) => tag.trim()).filter(Boolean);
    // What is not edited is not sent, since someone else may have changed it while the form was open.
    const settings = {
      tags: tags.value !== tags.defaultValue || !stack ? listed : existing ? null : stack.tags,
      timeout_mins: (timeout.value !== timeout.defaultValue && timeout.valueAsNumber) || null,
      rollback: rollback.checked !== rollback.defaultChecked ? rollback.checked : null,
    };
    return { name: name.value.trim(), request: { template, files: texts, layers, existing, cleared, ...settings } };
  }

  function edit() {
    shown.replaceChildren();
    form.hidden = false;
    button.focus();
  }

  async function makePlan(event) {
    event.preventDefault();
    if (said.querySelector(".working")) return;
    fill(said, working("Planning"));
    try {
      const change = await readForm();
      const planned = await post("plans", change, signal);
      if (!stack && planned.plan.action !== "create") throw new Error(`There is a stack ${change.name} already. Choose another name, or change that stack.`);
      parameters.askFor(planned.plan.diagnostics);
      fill(shown, leftOut, review(change, planned, h("button", { type: "button", onclick: edit }, "Back")));
      fill(said);
      form.hidden = true;
      shown.focus({ preventScroll: true });
      scrollTo(0, 0);
    } catch (error) {
      complain(error);
    }
  }

  const kept = stack && h("label.check", keep, "Keep the template, files, environments and values that are not given here");
  const form = h(
    "form.sections",
    { onsubmit: makePlan },
    !stack && h(".card.padded", field("Name", name, "Letters, digits and _ . -, starting with a letter.")),
    section("Template", h(".card.padded.sections", files.element, kept)),
    section("Parameters", h(".card.padded", parameters.element)),
    section("Settings", h(".card.padded.sections", h(".pair", field("Tags", tags), field("Timeout in minutes", timeout)), h("label.check", rollback, "Roll back if it fails"))),
    h(".card.decision", said, h(".toolbar", h("span.muted", "Planning changes nothing."), h("span.spacer"), h("a.button", { href: stack ? link("stacks", stack.name) : link() }, "Cancel"), button)),
  );
  return [form, shown];
}

function loading(text, promise) {
  const element = h("div", working(text));
  promise.catch(refusal).then((content) => fill(element, content));
  return element;
}

export const newPage = (signal) => page("", "New stack", requestForm(null, signal));

export const changePage = (name, signal) =>
  page(name, "Change", loading("Loading", get(["stacks", name], signal).then(({ stack }) => requestForm(stack, signal))));

/** The page of a plan that needs no form, or null if `kind` is not one. */
export function readyPlanPage(name, kind, detail, signal) {
  const kinds = new Map([
    ["delete", ["Delete", null, "graph"]],
    ["repair", ["Repair drift", { existing: true, converge: true }, "drift"]],
    ["rollback", /^\d+$/.test(detail) && [`Roll back to revision ${detail}`, { existing: true, revision: Number(detail) }, "history"]],
  ]);
  if (!kinds.get(kind)) return null;
  const [title, request, from] = kinds.get(kind);
  const [change, back] = [{ name, request }, h("a.button", { href: link("stacks", name, from) }, "Cancel")];
  return page(name, title, loading("Planning", post("plans", change, signal).then((planned) => review(change, planned, back))));
}
