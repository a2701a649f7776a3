// A stack's outputs. A secret one is not sent to the browser until it is asked for.

import { useState } from "preact/hooks";
import { ask } from "../api/project.ts";
import { useLoad } from "../api/queries.ts";
import type { Details, Output } from "../api/types.ts";
import { asText } from "../format.ts";
import { mayChange } from "../session/session.ts";
import type { OfStack } from "../stack/links.tsx";
import { isBusy } from "../status.ts";
import { Empty, Notice, Prose, Wrapping } from "../widgets/basics.tsx";
import { Loaded, Refused } from "../widgets/errors.tsx";
import { type Column, Listing } from "../widgets/Listing.tsx";
import { Copy, Copyable, hasSecret, Value } from "../widgets/values.tsx";

type Row = [string, Output];

const following = ({ stack }: OfStack) => ({ follows: stack.has_live_outputs ? "time" : "changes" } as const);

function SecretOutput({ stack, row: [name, masked] }: OfStack & { row: Row }) {
  const [isRevealed, setRevealed] = useState(false);
  async function fetch(signal?: AbortSignal) {
    const { outputs } = await ask<Pick<Details, "outputs">>("GET", ["stacks", stack.name, "outputs"], { signal });
    return outputs[name]?.value ?? null;
  }
  // The key changes with the operation, so a value from before it is masked again until the new one has come.
  const key = ["revealed", stack.name, name, isRevealed, stack.operation.id, stack.status];
  const { data, error } = useLoad(key, fetch, { enabled: isRevealed, ...following({ stack }) });
  return (
    <>
      <div class="copyable">
        <Value of={data === undefined || error ? masked.value : data} />
        <button type="button" class="small" onClick={() => setRevealed(!isRevealed)}>
          {isRevealed ? "Hide" : "Reveal"}
        </button>
        <Copy what={name} fetch={fetch} />
      </div>
      {error && <Refused error={error} />}
    </>
  );
}

function OutputValue({ stack, row }: OfStack & { row: Row }) {
  const [name, { value, error, pending }] = row;
  if (error) {
    return (
      <Notice tone="warned">
        <p>
          <Prose text={error} />
        </p>
      </Notice>
    );
  }
  if (pending) return <span class="muted">{isBusy(stack.status) ? "not known yet" : "not known"}</span>;
  // A reader would only be sent the mask again.
  return hasSecret(value) && mayChange()
    ? <SecretOutput stack={stack} row={row} />
    : <Copyable what={name} value={value} />;
}

export function Outputs({ stack }: OfStack) {
  const load = (signal: AbortSignal) => ask<{ stack: Details }>("GET", ["stacks", stack.name], { signal });
  const columns: Column<Row>[] = [
    {
      title: "Output",
      sortBy: ([name]) => name,
      cell: ([name, { description }]) => (
        <>
          <strong>
            <Wrapping text={name} />
          </strong>
          {description != null && <p class="muted">{asText(description)}</p>}
        </>
      ),
    },
    { title: "Value", cell: (row) => <OutputValue stack={stack} row={row} /> },
  ];
  return (
    <Loaded from={useLoad(["outputs", stack.name], load, following({ stack }))}>
      {({ stack: { outputs } }) =>
        Object.keys(outputs).length
          ? (
            <Listing
              noun="output"
              items={Object.entries(outputs)}
              keyOf={([name]) => name}
              text={([name, { value, description }]) => `${name} ${asText(value)} ${description ?? ""}`}
              columns={columns}
            />
          )
          : <Empty title="No outputs" />}
    </Loaded>
  );
}
