// The first causes of a failure or a wait.

import { useGet } from "../api/queries.ts";
import type { Position } from "../api/types.ts";
import { ClearHook } from "../stack/actions.tsx";
import { linkToLine, type OfStack, ResourceLink } from "../stack/links.tsx";
import { lookOf, lookOfFailure } from "../status.ts";
import { Empty, Facts, Notice, Prose, Status, When } from "../widgets/basics.tsx";
import { Loaded, Place } from "../widgets/errors.tsx";
import { Copyable } from "../widgets/values.tsx";

interface Cause extends Position {
  address: string;
  type: string;
  status: string;
  kind: string;
  waiting: boolean;
  since: string;
  until: string | null;
  hook: string | null;
  message: string;
  request_id: string | null;
  exit_code: number | null;
  stderr: string | null;
  via: (Position & { address: string })[];
}

interface Report {
  causes: Cause[];
  more: number;
  service: string[];
}

function Card({ stack, cause }: OfStack & { cause: Cause }) {
  const look = lookOf({ status: cause.status, reason_kind: cause.kind, waiting: cause.waiting ? cause : null });
  // After a rollback, the stack's template is no longer the one that has this line.
  const href = stack.failure?.rollback ? undefined : linkToLine(stack, cause);
  const via = cause.via.map(({ address, file, line }) => (
    <p key={address}>
      <code>{address}</code> <span class="muted">{[file, line].filter(Boolean).join(":")}</span>
    </p>
  ));
  return (
    <article class={`card entry cause ${look.tone}`}>
      <header>
        <h2>
          <ResourceLink stack={stack} address={cause.address} />
        </h2>
        <span class="muted anywhere">{cause.type}</span>
        <span class="spacer" />
        <Status look={look} />
        {cause.waiting && cause.hook && <ClearHook stack={stack} address={cause.address} hook={cause.hook} />}
      </header>
      <p class="message">
        <Prose text={cause.message} />
      </p>
      <Facts
        pairs={[
          [cause.waiting ? "Waiting since" : "Began", cause.since && <When time={cause.since} />],
          ["Gives up", cause.waiting && cause.until && <When time={cause.until} />],
          ["Written at", (cause.file || cause.path) && <Place at={cause} href={href} />],
          ["Reached through", via],
          ["Request id", cause.request_id && <Copyable what="the request id" value={cause.request_id} />],
          ["Exit code", cause.exit_code?.toString()],
          ["Standard error", cause.stderr && <pre class="terminal" tabIndex={0}>{cause.stderr}</pre>],
        ]}
      />
    </article>
  );
}

export function Why({ stack }: OfStack) {
  const { failure } = stack;
  return (
    <Loaded from={useGet<Report>(["stacks", stack.name, "why"])}>
      {({ causes, more, service }) => (
        <div class="cards">
          {service.map((line) => (
            <Notice key={line} tone="idle">
              <p>
                <Prose text={line} />
              </p>
            </Notice>
          ))}
          {causes.map((cause) => <Card key={`${cause.address} ${cause.status}`} stack={stack} cause={cause} />)}
          {more > 0 && <p class="muted">And {more} more.</p>}
          {!causes.length && (
            <Empty title={failure ? lookOfFailure(failure).label : "Nothing is wrong"}>
              <p>
                <Prose text={failure?.message ?? "No resource has failed, and none is waiting."} />
              </p>
            </Empty>
          )}
        </div>
      )}
    </Loaded>
  );
}
