// A stack's revisions, newest first.

import { session } from "../api.js";
import { fill, h } from "../dom.js";
import { sentence, toneOf } from "../format.js";
import { badge, facts, listing, oldAndNew, refusal, status, value, when } from "../widgets.js";

const MOST_NAMED = 12;

function named(names) {
  const left = names.length - MOST_NAMED;
  return [...names.slice(0, MOST_NAMED).map((name) => h("code.chip", name)), left > 0 && h("span.muted", `and ${left} more`)].filter(Boolean);
}

function card(revision, to) {
  const back = h("a.button.small", { href: to("rollback", revision.number), "aria-label": `Roll back to revision ${revision.number}` }, "Roll back to this");
  const head = h(
    "header",
    h("h2", `Revision ${revision.number}`),
    status(revision.status),
    h("span.muted", revision.user && `by ${revision.user}, `, when(revision.time)),
    h("span.spacer"),
    revision.current ? badge("accent", "current") : session.may_change && back,
  );
  const byAction = Map.groupBy(revision.resources, (each) => sentence(each.action));
  const line = (each) => h(".line", h("span", each.name), each.old == null ? h("ins", value(each.new)) : oldAndNew(each.old, each.new));
  const changes = [
    ["Reason", toneOf(revision.status) === "failed" ? revision.reason : ""],
    ["Returns to", revision.returns_to ? `Revision ${revision.returns_to}` : ""],
    ["Parameters", revision.parameters.map(line)],
    ["Settings", revision.settings.map(line)],
    ["Tags added", named(revision.tags.added)],
    ["Tags removed", named(revision.tags.removed)],
    ["Files", named(revision.files)],
    ...[...byAction].map(([action, members]) => [action, named(members.map((each) => each.address))]),
  ].filter(([, shown]) => shown.length);
  return h("article.card.entry", head, changes.length ? facts(changes) : h("p.muted", "Nothing changed."));
}

export function historyTab({ report, to }) {
  const list = listing({ noun: "revision", draw: (revision) => card(revision, to), text: JSON.stringify });
  const trouble = h("div");
  const older = h("button.more", { onclick: () => load(oldest).catch((error) => fill(trouble, refusal(error))) }, "Show older revisions");
  let [revisions, oldest] = [[], 0];

  async function load(before) {
    const page = (await report("history", before && { before })).revisions.reverse();
    if (before && before !== oldest) return;
    revisions = before ? [...revisions, ...page] : page;
    oldest = revisions.at(-1)?.number;
    older.hidden = !(oldest > 1);
    fill(trouble);
    list.show(revisions);
  }

  return { element: h(".listing", list.element, trouble, older), refresh: () => load() };
}
