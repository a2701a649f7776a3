// The parts of the side panel that are read from the cloud.

import { useState } from "preact/hooks";
import { type Loading, useGet } from "../api/queries.ts";
import type { Observation } from "../api/types.ts";
import { moment } from "../format.ts";
import { Differences, DriftBadge } from "../pages/Drift.tsx";
import { mayChange } from "../session/session.ts";
import type { OfStack } from "../stack/links.tsx";
import { Notice, Prose, Working, Wrapping } from "../widgets/basics.tsx";
import { Loaded } from "../widgets/errors.tsx";
import { Copyable, hasSecret } from "../widgets/values.tsx";
import { Part, Values } from "./parts.tsx";

const NO_DRIFT = {
  properties: "It is as the records say.",
  existence: "It exists. Its properties are not compared.",
  no: "It is not compared.",
};

interface Subject extends OfStack {
  address: string;
  /** The cloud is read again when this changes. */
  version: string;
}

/** A secret is masked again as soon as it may be out of date, so only a masked answer is kept for the meantime. */
export function useObservation({ stack, address, version }: Subject, reveal: boolean, enabled: boolean) {
  const reading = { follows: "key", version: `${version} ${enabled}`, enabled, keepsLast: !reveal } as const;
  return useGet<Observation>(["stacks", stack.name, "observation"], { address, reveal }, reading);
}

const warning = (text?: string | null) =>
  text && (
    <Notice tone="warned">
      <p>
        <Prose text={text} />
      </p>
    </Notice>
  );

function Attributes({ subject, masked }: { subject: Subject; masked: Observation }) {
  const [isRevealed, setRevealed] = useState(false);
  const revealed = useObservation(subject, true, isRevealed);
  const { attributes, attributes_error } = revealed.data ?? masked;
  const entries = Object.entries(attributes);
  return (
    <>
      {warning(revealed.error?.message ?? attributes_error)}
      {mayChange() && hasSecret(masked.attributes) && (
        <div>
          <button type="button" class="small" onClick={() => setRevealed(!isRevealed)}>
            {isRevealed ? "Hide secrets" : "Reveal secrets"}
          </button>
        </div>
      )}
      {(entries.length > 0 || !attributes_error) && <Values of={entries} />}
    </>
  );
}

export function Observed({ found, subject }: { found: Loading<Observation>; subject: Subject }) {
  return (
    <Loaded from={found} says="Reading the cloud">
      {(observed) => {
        const { addresses, drift } = observed;
        return (
          <>
            {addresses.length > 0 && (
              <Part title="Addresses">
                {addresses.map(({ label, address }) => (
                  <div class="line" key={`${label} ${address}`}>
                    <Copyable what={address} value={address} />
                    <span class="muted">
                      <Wrapping text={label} />
                    </span>
                  </div>
                ))}
              </Part>
            )}
            <Part title="Drift">
              {drift && (
                <div>
                  <DriftBadge state={drift.state} />
                </div>
              )}
              {drift
                ? <Differences of={drift} />
                : warning(observed.drift_error) || <p>{NO_DRIFT[observed.drift_checked]}</p>}
            </Part>
            <Part title="Attributes" isFolded={addresses.length > 0 && !observed.attributes_error}>
              <Attributes subject={{ ...subject, version: `${found.dataUpdatedAt}` }} masked={observed} />
            </Part>
            <div class="line">
              {found.isFetching
                ? <Working>Reading the cloud</Working>
                : <small>Read from the cloud on {moment(found.dataUpdatedAt)}</small>}
              <button type="button" class="small" onClick={() => found.refetch()}>Read again</button>
            </div>
          </>
        );
      }}
    </Loaded>
  );
}
