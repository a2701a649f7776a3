// A plan, for a person to approve.

import { deletedHere, post } from "../api.js";
import { fill, h, link } from "../dom.js";
import { sentence } from "../format.js";
import { badge, diagnostic, empty, facts, refusal, section, table } from "../widgets.js";
import { ACTIONS, HARMS, changeList, shownAction } from "./changes.js";
import { comparison } from "./values.js";

// The errors that a user may override, and the label of each one's button.
const WAIVERS = new Map([["over-quota", "Plan it despite the quota"], ["in-use", "Plan it despite the other users"]]);

function totals(plan) {
  // Count a nested stack only if no change is listed inside it.
  const holders = new Set(plan.changes.map((change) => change.address.slice(0, Math.max(0, change.address.lastIndexOf("/")))));
  const leaves = plan.changes.filter((change) => !(change.nested && holders.has(change.address)));
  const tile = (tone, count, label) => h(`.card.tile.${count ? tone : "idle"}`, h("strong", count.toLocaleString("en")), " ", h("span", label));
  const tiles = Object.entries(ACTIONS).filter(([action]) => action !== "forget" || leaves.some((change) => change.forgets)).map(([action, tone]) => {
    const found = leaves.filter((change) => shownAction(change) === action);
    const perhaps = found.filter((change) => !change.certain).length;
    return tile(tone, found.length, `to ${action}${perhaps ? ` (${perhaps} perhaps)` : ""}`);
  });
  const harm = h(`.card.tile.${plan.harm === "harmless" ? "good" : HARMS[plan.harm]}`, h("strong", sentence(plan.harm)), " ", h("span", "at worst"));
  return h(".tiles", tiles, tile("idle", plan.counts.keep, "unchanged"), harm);
}

function parameters(plan) {
  const rows = plan.parameters.map((each) => {
    const hasMoved = each.origin && each.old_origin && each.origin !== each.old_origin;
    const source = each.origin ? `from ${each.origin}${hasMoved ? `; it was from ${each.old_origin}` : ""}` : "no longer a parameter";
    return { ...each, name: each.stack ? `${each.name} of ${each.stack}` : each.name, source };
  });
  return compared("Parameters", "Parameter", rows);
}

const compared = (title, noun, rows = []) => rows.length > 0 && section(title, h(".card.scroll.tall", comparison(rows, [noun, "Now", "Planned"])));
const tabled = (title, columns, rows = []) => rows.length > 0 && section(title, table(columns, rows));

function quotaRow(each) {
  const kind = [each.name, " ", h("span.muted", each.service)];
  if (each.fits == null) return [kind, each.needed.toLocaleString("en"), "", "", badge("warned", "not read")];
  const verdict = each.fits ? badge("good", "fits") : each.certain ? badge("failed", "does not fit") : badge("warned", "may not fit");
  const amount = (number) => (number == null || number < 0 ? "no limit" : number.toLocaleString("en"));
  return [kind, `${each.certain ? "" : "up to "}${amount(each.needed)}`, amount(each.free), amount(each.limit), verdict];
}

const driftRow = (each) => [each.address, badge("warned", each.state), each.reason ?? each.properties.map((one) => one.name).join(", ")];

function others({ protection, outputs, removed_members = [], quota_uncounted, not_checked }) {
  const chips = (names = []) => names.map((name) => h("code.chip", name || "the stack"));
  const pairs = [["Protection added", chips(protection?.added)], ["Protection lifted", chips(protection?.lifted)], ["Outputs that change", chips(outputs)]];
  pairs.push(...removed_members.map((each) => [`Indexes that ${each.address} remembers as removed`, chips(each.indexes.map(String))]));
  pairs.push(["Not counted against the quota", chips(quota_uncounted)]);
  pairs.push(["Quota not checked", chips(not_checked?.quota)], ["Dependents not checked", chips(not_checked?.dependents)]);
  return pairs.some(([, shown]) => shown.length) && section("Also", h(".card.padded", facts(pairs)));
}

function decision(asked, { plan, approval, abandons }, back) {
  const said = h("div");
  const hasErrors = plan.diagnostics.some((each) => each.severity === "error");
  const consent = plan.harm === "destroys data" && !hasErrors && h("input", { type: "checkbox", required: true });
  const button = h(`button.primary${plan.action === "delete" ? ".danger" : ""}`, { disabled: hasErrors }, plan.action === "delete" ? "Delete the stack" : "Apply");

  async function apply(event) {
    event.preventDefault();
    button.disabled = true;
    try {
      // The approval binds the server to this plan, and is refused if the stack has changed since.
      await post("changes", { ...asked, abandon: abandons, approval });
      if (plan.action === "delete") deletedHere.add(asked.name);
      if (button.isConnected) location.hash = link("stacks", asked.name);
    } catch (error) {
      fill(said, refusal(error));
      button.disabled = false;
      button.focus();
    }
  }

  const remark = hasErrors ? "This plan has errors, and cannot be applied." : "Nothing has changed yet. Applying does no more than this plan shows.";
  const ask = consent ? h("label.check", consent, "I accept that data will be destroyed") : h("span.muted", remark);
  return h("form.card.decision", { onsubmit: apply }, said, h(".toolbar", ask, h("span.spacer"), back, button));
}

/**
 * The review of a plan. `planned` is the server's answer to `asked`; `back` is the control that leaves without applying.
 */
export function review(asked, planned, back) {
  const { plan } = planned;
  const found = plan.diagnostics.toSorted((a, b) => (b.severity === "error") - (a.severity === "error"));
  const hasErrors = found[0]?.severity === "error";
  const isIdle = plan.has_changes === false && !hasErrors && !plan.drift?.length;
  const waive = (code) => async (event) => {
    const next = { ...asked, ignore: [...(asked.ignore ?? []), code] };
    event.target.disabled = true;
    const again = await post("plans", next).then((answer) => review(next, answer, back), (error) => h("div", refusal(error), back));
    element.replaceWith(again);
    again.closest("main")?.focus();
  };
  const waivers = [...WAIVERS].filter(([code]) => found.some((each) => each.code === code && each.severity === "error"));
  const element = h(
    ".sections.review",
    (plan.changes.length > 0 || !hasErrors) && totals(plan),
    found.length > 0 && h("div", found.map(diagnostic), waivers.map(([code, text]) => h("button", { onclick: waive(code) }, text))),
    isIdle && empty("No changes", "The stack is already as you ask."),
    parameters(plan),
    compared("Settings", "Setting", plan.settings),
    tabled("Moves", ["From", "To", "Type"], plan.moves?.map((each) => [h("code", each.from), h("code", each.to), each.type])),
    tabled("Imports", ["Resource", "Type", "Id"], plan.imports?.map((each) => [each.address, each.type, h("code", each.physical_id)])),
    plan.changes.length > 0 && section("Resources", changeList(plan.changes)),
    tabled("Changes that a rollback cannot undo", ["Resource", "Property", "Stays"], plan.irreversible?.map((each) => [each.address, each.property, h("code", JSON.stringify(each.value))])),
    tabled("Left for a later update", ["Resource", "Type", "Change"], plan.left_out?.map((each) => [each.address, each.type, `${each.certain ? "" : "may "}${shownAction(each)}`])),
    tabled("Drift, which this plan leaves as it is", ["Resource", "State", "Details"], plan.drift?.map(driftRow)),
    others(plan),
    tabled("Quota", ["Kind", "Needed at the peak", "Free", "Limit", ""], plan.quota?.map(quotaRow)),
    decision(asked, planned, back),
  );
  return element;
}
