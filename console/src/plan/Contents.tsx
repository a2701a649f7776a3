// All that a plan says, but for its errors and warnings.

import type { ComponentChildren } from "preact";
import { sentence } from "../format.ts";
import { Differences, DriftBadge } from "../pages/Drift.tsx";
import type { Tone } from "../status.ts";
import { Badge, chips, Facts, Section, Wrapping } from "../widgets/basics.tsx";
import { type Compared, Comparison } from "../widgets/Diff.tsx";
import { type Column, Table } from "../widgets/Listing.tsx";
import { Value } from "../widgets/values.tsx";
import { actionOf, ACTIONS, Changes, HARMS, verbOf } from "./Changes.tsx";
import type { Plan, Quota } from "./types.ts";

function Tile({ tone, figure, label }: { tone: Tone; figure: string; label: string }) {
  return (
    <div class={`card tile ${tone}`}>
      <strong>{figure}</strong> <span>{label}</span>
    </div>
  );
}

/** It is shown only for a plan with no errors: what was not planned may be the harmful part. */
export function Totals({ plan }: { plan: Plan }) {
  const resources = plan.changes.filter((change) => !change.holds_resources);
  const tiles = Object.entries(ACTIONS).map(([action, tone]) => {
    const found = resources.filter((change) => actionOf(change) === action);
    const perhaps = found.filter((change) => !change.certain).length;
    const label = `to ${action}${perhaps ? ` (${perhaps} perhaps)` : ""}`;
    return (found.length > 0 || action !== "forget") && (
      <Tile key={action} tone={found.length ? tone : "idle"} figure={found.length.toLocaleString("en")} label={label} />
    );
  });
  const isInterruptingOnly = plan.interrupts && plan.harm === "overriding";
  return (
    <div class="tiles">
      {tiles}
      <Tile tone="idle" figure={plan.counts.keep.toLocaleString("en")} label="unchanged" />
      {isInterruptingOnly
        ? <Tile tone="warned" figure="Interrupts" label="a running operation" />
        : <Tile tone={HARMS[plan.harm]} figure={sentence(plan.harm)} label="at worst" />}
    </div>
  );
}

function Compares({ title, rows }: { title: string; rows: Compared[] }) {
  return rows.length
    ? (
      <Section title={title}>
        <div class="card padded">
          <Comparison rows={rows} />
        </div>
      </Section>
    )
    : null;
}

function Tabled<T>(
  { title, items, columns }: { title: string; items?: T[] | null; columns: Record<string, Column<T>["cell"]> },
) {
  if (!items?.length) return null;
  return (
    <Section title={title}>
      <Table items={items} columns={Object.entries(columns).map(([title, cell]) => ({ title, cell }))} />
    </Section>
  );
}

function parameterRows({ parameters, action }: Plan): Compared[] {
  return parameters.map(({ name, stack, origin, old_origin, ...values }) => {
    const before = origin && old_origin && origin !== old_origin ? `; it was from ${old_origin}` : "";
    const remark = <small>{origin ? `from ${origin}${before}` : "no longer a parameter"}</small>;
    return { ...values, name: stack ? `${name} of ${stack}` : name, remark, isNew: action === "create" };
  });
}

const amount = (number: number | null): string =>
  number === null || number < 0 ? "no limit" : number.toLocaleString("en");

function verdict({ fits, certain }: Quota) {
  if (fits === null) return <Badge tone="warned">not read</Badge>;
  if (fits) return <Badge tone="good">fits</Badge>;
  return certain ? <Badge tone="failed">does not fit</Badge> : <Badge tone="warned">may not fit</Badge>;
}

function Others({ plan }: { plan: Plan }) {
  const orStack = (addresses: string[]) => chips(addresses.map((address) => address || "the stack"));
  const pairs: [string, ComponentChildren][] = [
    ["Protection added", orStack(plan.protection.added)],
    ["Protection lifted", orStack(plan.protection.lifted)],
    ["Outputs that change", chips(plan.outputs)],
    ["Not counted against the quota", chips(plan.quota_uncounted)],
    ["Not compared with the cloud", chips(plan.not_compared)],
    ["Quota not checked", chips(plan.not_checked?.quota)],
    ["Dependents not checked", chips(plan.not_checked?.dependents)],
  ];
  for (const { address, indexes } of plan.removed_members ?? []) {
    pairs.push([`Indexes that ${address} remembers as removed`, chips(indexes.map(String))]);
  }
  return pairs.some(([, shown]) => shown)
    ? (
      <Section title="Also">
        <div class="card padded">
          <Facts pairs={pairs} />
        </div>
      </Section>
    )
    : null;
}

const address = (each: { address: string }) => <Wrapping text={each.address} />;
const type = (each: { type: string }) => <Wrapping text={each.type} />;

export function Contents({ plan }: { plan: Plan }) {
  return (
    <>
      <Compares title="Parameters" rows={parameterRows(plan)} />
      <Compares title="Settings" rows={plan.settings} />
      <Tabled
        title="Moves"
        items={plan.moves}
        columns={{ From: (each) => <Value of={each.from} />, To: (each) => <Value of={each.to} />, Type: type }}
      />
      <Tabled
        title="Imports"
        items={plan.imports}
        columns={{ Resource: address, Type: type, Id: (each) => <Value of={each.physical_id} /> }}
      />
      {plan.changes.length > 0 && (
        <Section title="Resources">
          <Changes changes={plan.changes} />
        </Section>
      )}
      <Tabled
        title="Changes that a rollback cannot undo"
        items={plan.irreversible}
        columns={{ Resource: address, Property: (each) => each.property, Stays: (each) => <Value of={each.value} /> }}
      />
      <Tabled
        title="Left for a later update"
        items={plan.left_out}
        columns={{ Resource: address, Type: type, Change: verbOf }}
      />
      <Tabled
        title="Drift, which this plan leaves as it is"
        items={plan.drift}
        columns={{
          Resource: address,
          State: (each) => <DriftBadge state={each.state} />,
          Details: (each) => <Differences of={each} />,
        }}
      />
      <Others plan={plan} />
      <Tabled
        title="Quota"
        items={plan.quota}
        columns={{
          "Kind": (each) => (
            <>
              {each.name} <span class="muted">{each.service}</span>
            </>
          ),
          "Needed at the peak": (each) => `${each.certain ? "" : "up to "}${amount(each.needed)}`,
          "Free": (each) => each.fits !== null && amount(each.free),
          "Limit": (each) => each.fits !== null && amount(each.limit),
          "Verdict": verdict,
        }}
      />
    </>
  );
}
