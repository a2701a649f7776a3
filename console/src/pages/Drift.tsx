// Changes that were made outside calor. A comparison makes many calls to the cloud, so it is repeated only after an
// operation, or when the user asks.

import { ask } from "../api/project.ts";
import { useLoad } from "../api/queries.ts";
import type { Drifted } from "../api/types.ts";
import { counted, moment } from "../format.ts";
import { mayChange } from "../session/session.ts";
import { linkTo, type OfStack, ResourceLink } from "../stack/links.tsx";
import { isBusy, type Tone } from "../status.ts";
import { Badge, Empty, Notice, Prose, Working } from "../widgets/basics.tsx";
import { Comparison, Rules } from "../widgets/Diff.tsx";
import { Loaded } from "../widgets/errors.tsx";
import { Listing } from "../widgets/Listing.tsx";

interface Report {
  checked: number;
  resources: Drifted[];
  existence_only: string[];
  not_compared: string[];
}

const STATES: Record<Drifted["state"], [Tone, string]> = {
  changed: ["warned", "changed"],
  gone: ["failed", "gone"],
  broken: ["failed", "broken"],
  unknown: ["warned", "cannot be read"],
};

export function DriftBadge({ state }: Pick<Drifted, "state">) {
  return <Badge tone={STATES[state][0]}>{STATES[state][1]}</Badge>;
}

/** The cloud's side is not green, as it would be in a plan: a port that someone has opened is no good news. */
export function Differences({ of: { reason, properties, security_rules } }: { of: Drifted }) {
  const rows = properties.filter((each) => !each.as_rules).map(({ name, recorded, actual, repairable }) => (
    {
      name,
      old: recorded,
      new: actual,
      remark: !repairable && <Badge tone="warned">cannot be put back in place</Badge>,
    }
  ));
  return (
    <div class="drifted cards">
      {reason && (
        <p>
          <Prose text={reason} />
        </p>
      )}
      {rows.length > 0 && <p class="caption">Recorded → in the cloud</p>}
      <Comparison rows={rows} />
      <div class="unexpected">
        <Rules rules={security_rules?.added} says="Added in the cloud:" />
        <Rules rules={security_rules?.removed} says="Missing from the cloud:" />
      </div>
      <Rules
        rules={security_rules?.added.length || security_rules?.removed.length ? security_rules.kept : []}
        says="As recorded:"
      />
    </div>
  );
}

function Aside({ addresses, words }: { addresses: string[]; words: string }) {
  if (!addresses.length) return null;
  return (
    <details>
      <summary>{counted(addresses.length, "resource")} {words}</summary>
      <p class="muted anywhere">{addresses.join(", ")}</p>
    </details>
  );
}

function Findings({ stack, report }: OfStack & { report: Report }) {
  const card = (each: Drifted) => (
    <article class="card entry">
      <header>
        <DriftBadge state={each.state} />
        <h2>
          <ResourceLink stack={stack} address={each.address} />
        </h2>
        <span class="muted">{each.type}</span>
        <span class="spacer" />
        <code class="muted anywhere">{each.physical_id}</code>
      </header>
      <Differences of={each} />
    </article>
  );
  return (
    <>
      {report.resources.length
        ? (
          <Listing
            noun="difference"
            items={report.resources}
            keyOf={(each) => each.address}
            text={JSON.stringify}
            card={card}
          />
        )
        : (
          <Empty title={report.not_compared.length ? "No drift in what was compared" : "No drift"}>
            <p>What was compared is as the records say.</p>
          </Empty>
        )}
      <Aside addresses={report.existence_only} words="only checked to exist" />
      <Aside addresses={report.not_compared} words="not compared" />
    </>
  );
}

const isRepairable = ({ state, properties, security_rules }: Drifted): boolean =>
  state === "gone" || state === "broken" || properties.some((each) => each.repairable) ||
  Boolean(security_rules?.added.length);

function Comparing({ stack }: OfStack) {
  const load = (signal: AbortSignal) => ask<Report>("GET", ["stacks", stack.name, "drift"], { signal, patienceS: 300 });
  const found = useLoad(["drift", stack.id, stack.operation.id], load, { follows: "key" });
  const resources = found.data?.resources ?? [];
  const unread = resources.filter((each) => each.state === "unknown").length;
  // A resource whose change has failed is not compared, but a repair tries that change again.
  const mayHide = Boolean(stack.failure && found.data?.not_compared.length);
  return (
    <div class="sections">
      <div class="toolbar">
        <div class="spacer" role="status">
          {found.data && (found.isFetching ? <Working>Comparing with the cloud</Working> : (
            <>
              {resources.length > unread && (
                <strong>{counted(resources.length - unread, "resource")} drifted.{" "}</strong>
              )}
              {unread > 0 && <strong>{counted(unread, "resource")} could not be read.{" "}</strong>}
              <span class="muted">
                {counted(found.data.checked, "resource")} compared on {moment(found.dataUpdatedAt)}
              </span>
            </>
          ))}
        </div>
        <button type="button" onClick={() => found.refetch()}>Compare again</button>
        {mayChange() && (mayHide || resources.some(isRepairable)) && (
          <a class="button primary" href={linkTo(stack, "repair")}>Plan a repair</a>
        )}
      </div>
      <Loaded from={found} says="Comparing with the cloud">
        {(report) => <Findings stack={stack} report={report} />}
      </Loaded>
    </div>
  );
}

export function Drift({ stack }: OfStack) {
  if (!isBusy(stack.status)) return <Comparing stack={stack} />;
  return <Notice tone="warned">An operation is under way. The comparison follows when it ends.</Notice>;
}
