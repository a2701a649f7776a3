// What a stack's every tab says first: that its last change failed, or what it is waiting for.

import type { Wait } from "../api/types.ts";
import { lookOfFailure } from "../status.ts";
import { Notice, Prose, When, Wrapping } from "../widgets/basics.tsx";
import { ClearHook } from "./actions.tsx";
import { linkTo, type OfStack, ResourceLink } from "./links.tsx";

const MOST_WAITS = 3;

export function WaitsFor({ wait }: { wait: Wait }) {
  return (
    <>
      for <Prose text={wait.what} />
      {wait.until && (
        <>
          , until <When time={wait.until} /> at the latest
        </>
      )}
    </>
  );
}

export function Attention({ stack }: OfStack) {
  const { failure, waiting, waiting_total } = stack;
  const look = failure && lookOfFailure(failure);
  return (
    <>
      {failure && look && (
        <Notice tone={look.tone}>
          <div class="line">
            <span class="clamped">
              <strong>{look.label}.</strong> {failure.address && (
                <>
                  <code>
                    <Wrapping text={failure.address} />
                  </code>
                  {": "}
                </>
              )}
              <Prose text={failure.message} />
            </span>
            <a href={linkTo(stack, "why")}>
              {failure.kind === "cancelled" ? "See where it stopped" : "Find the cause"}
            </a>
          </div>
        </Notice>
      )}
      {stack.operation.is_stop && !stack.operation.is_done && (
        <Notice tone="warned">
          <p>
            <strong>Stopping.</strong> The steps that had begun are finishing, and no other will start.
          </p>
        </Notice>
      )}
      {waiting.length > 0 && (
        <Notice tone="busy">
          {waiting.slice(0, MOST_WAITS).map((wait) => (
            <div class="line" key={wait.address}>
              <span>
                <ResourceLink stack={stack} address={wait.address} /> waits <WaitsFor wait={wait} />
              </span>
              {wait.hook && <ClearHook stack={stack} address={wait.address} hook={wait.hook} />}
            </div>
          ))}
          <a href={linkTo(stack, "why")}>
            {waiting_total > MOST_WAITS ? `See why ${waiting_total - MOST_WAITS} more are waiting` : "See why"}
          </a>
        </Notice>
      )}
    </>
  );
}
