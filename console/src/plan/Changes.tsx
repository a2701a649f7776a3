// What a plan does to each resource.

import { useMemo } from "preact/hooks";
import { countedWithHolders } from "../format.ts";
import { TypeIcon } from "../graph/icons.tsx";
import type { Tone } from "../status.ts";
import { Badge, Prose, Wrapping } from "../widgets/basics.tsx";
import { type Compared, Comparison, Rules } from "../widgets/Diff.tsx";
import { Listing } from "../widgets/Listing.tsx";
import type { Change, Harm, Step } from "./types.ts";

export const ACTIONS: Record<string, Tone> = {
  create: "good",
  update: "busy",
  replace: "warned",
  delete: "failed",
  forget: "busy",
};
export const HARMS: Record<Harm, Tone> = {
  "harmless": "good",
  "overriding": "warned",
  "interrupting": "warned",
  "destroys data": "failed",
};
const BY_SEVERITY = Object.keys(HARMS) as Harm[];
const FOLD_FROM = 4;

export const actionOf = (step: Step): string => step.forgets ? "forget" : step.action;
export const verbOf = (step: Step): string => `${step.certain ? "" : "may "}${actionOf(step)}`;
const severity = (change: Change): number => BY_SEVERITY.indexOf(change.harm);

type Folded = Change & { members?: string[] };

/** Gives each nested stack the worst harm inside it, so that deleting a group does not read as harmless. */
function withInnerHarm(changes: Change[]): Change[] {
  const worst = new Map<string, number>();
  for (const change of changes) {
    for (const steps = change.address.split("/"); steps.pop() !== undefined;) {
      worst.set(steps.join("/"), Math.max(worst.get(steps.join("/")) ?? 0, severity(change)));
    }
  }
  return changes.map((each) => ({
    ...each,
    harm: BY_SEVERITY[Math.max(severity(each), worst.get(each.address) ?? 0)],
  }));
}

/** Merges numbered resources that have identical changes into one card. The worst harm comes first. */
function folded(changes: Change[]): Folded[] {
  const pattern = (address: string) => address.replace(/\d+/g, "*");

  function likeness({ address, physical_id: _id, after: _after, new_properties: _given, ...rest }: Change): string {
    const own = address.slice(0, address.lastIndexOf("/") + 1);
    return pattern(address) + (own ? JSON.stringify(rest).replaceAll(`\`${own}`, "`") : JSON.stringify(rest));
  }

  function merged(alike: Change[]): Folded {
    const names = new Set(alike.flatMap((each) => Object.keys(each.new_properties)));
    const common = [...names].map((name) => {
      const isSame = new Set(alike.map((each) => JSON.stringify(each.new_properties[name]))).size === 1;
      return [name, isSame ? alike[0].new_properties[name] : "(differs among them)"];
    });
    const members = alike.map((each) => each.address);
    return { ...alike[0], address: pattern(members[0]), members, new_properties: Object.fromEntries(common) };
  }

  const cards = [...Map.groupBy(changes, likeness).values()].flatMap((alike) =>
    alike.length >= FOLD_FROM ? merged(alike) : alike
  );
  return cards.sort((a, b) => severity(b) - severity(a));
}

function rowsOf({ properties, new_properties }: Change): Compared[] {
  const changed = properties.filter((each) => !each.as_rules).map((each) => ({
    ...each,
    remark: (
      <>
        {each.replaces && <Badge tone="warned">{each.certain ? "forces replacement" : "may force replacement"}</Badge>}
        {each.how && (
          <small>
            <Prose text={each.how} />
          </small>
        )}
      </>
    ),
  }));
  return [
    ...changed,
    ...Object.entries(new_properties).map(([name, value]) => ({ name, old: null, new: value, isNew: true })),
  ];
}

function More({ title, lines }: { title: string; lines: string[] }) {
  return (
    <details>
      <summary>{title}</summary>
      {lines.map((line) => <p key={line} class="muted anywhere">{line}</p>)}
    </details>
  );
}

function Card({ change }: { change: Folded }) {
  const { batches, members, security_rules: rules } = change;
  return (
    <article class="card entry change">
      <header>
        <Badge tone={ACTIONS[actionOf(change)] ?? "idle"}>{verbOf(change)}</Badge>
        <TypeIcon of={change} />
        <h3>
          <Wrapping text={change.address} />
        </h3>
        {members && <Badge tone="idle">× {members.length.toLocaleString("en")}</Badge>}
        <span class="muted anywhere">{change.type}</span>
        <span class="spacer" />
        {change.harm !== "harmless" && <Badge tone={HARMS[change.harm]}>{change.harm}</Badge>}
      </header>
      {change.reason && (
        <p>
          <Prose text={change.reason} />
        </p>
      )}
      {change.loses && (
        <p class="loss">
          <strong>Loses</strong> <Prose text={change.loses} />
        </p>
      )}
      <Comparison rows={rowsOf(change)} />
      <Rules rules={rules.removed} says="Removes the rule" />
      <Rules rules={rules.added} says="Adds the rule" />
      {change.disposable && <p class="muted">It is marked as holding nothing worth keeping.</p>}
      {change.metadata && <p>Its metadata {change.certain ? "changes" : "may change"}.</p>}
      {change.deferred && (
        <p>
          What it holds is planned later, once we have <Prose text={change.deferred} />.
        </p>
      )}
      {change.notes.map((note) => (
        <p key={note} class="note">
          <Prose text={note} />
        </p>
      ))}
      {batches.length > 0 && (
        <More
          title={`Batches: ${batches.length}`}
          lines={batches.map((batch, at) => `${at + 1}: ${batch.join(", ")}`)}
        />
      )}
      {members && <More title="Which ones" lines={[members.join(", ")]} />}
    </article>
  );
}

export function Changes({ changes }: { changes: Change[] }) {
  const cards = useMemo(() => folded(withInnerHarm(changes)), [changes]);
  return (
    <Listing
      noun="change"
      items={cards}
      keyOf={(change) => `${change.address} ${change.action} ${change.physical_id} ${change.members?.[0]}`}
      text={(change) => JSON.stringify(Object.values(change))}
      card={(change) => <Card change={change} />}
      total={countedWithHolders(changes, changes.filter((each) => !each.holds_resources))}
    />
  );
}
