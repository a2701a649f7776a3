// The side panel that describes the selected resource.

import { X } from "lucide-preact";
import { useGet } from "../api/queries.ts";
import type { Resource } from "../api/types.ts";
import { counted } from "../format.ts";
import { worded } from "../pages/Events.tsx";
import { mayChange } from "../session/session.ts";
import { ClearHook, ResourceAction } from "../stack/actions.tsx";
import { WaitsFor } from "../stack/Attention.tsx";
import { linkTo, linkToLine, type OfStack } from "../stack/links.tsx";
import { isBusy, lookOf } from "../status.ts";
import { Facts, Prose, Status, When, Wrapping } from "../widgets/basics.tsx";
import { Rules } from "../widgets/Diff.tsx";
import { Loaded, Place } from "../widgets/errors.tsx";
import { Copyable } from "../widgets/values.tsx";
import { TypeIcon } from "./icons.tsx";
import { Observed, useObservation } from "./Observed.tsx";
import { Part, Values } from "./parts.tsx";
import type { Node } from "./tree.ts";

const MOST_NEIGHBOURS = 20;

function Actions({ stack, resource: { address, ...resource } }: OfStack & { resource: Resource }) {
  const mark = resource.unhealthy ? "healthy" : "unhealthy";
  const isMade = Boolean(resource.created) && !isBusy(resource.status);
  return (
    <div class="actions">
      {resource.waiting?.hook && <ClearHook stack={stack} address={address} hook={resource.waiting.hook} />}
      {mayChange() && resource.is_replaceable && (
        <a class="button small" href={linkTo(stack, "replace", address)}>Replace…</a>
      )}
      {isMade && <ResourceAction stack={stack} label={`Mark ${mark}`} body={{ action: `mark-${mark}`, address }} />}
    </div>
  );
}

function Stored({ resource }: { resource: Resource }) {
  const [given, defaulted] = [true, false].map((isGiven) =>
    Object.entries(resource.properties).filter(([name]) => resource.defaulted.includes(name) !== isGiven)
  );
  const metadata = Object.entries(resource.metadata ?? {});
  return (
    <>
      <Part title="Properties">
        <Values of={given} />
        <Rules rules={resource.security_rules} says="Rule" />
      </Part>
      {defaulted.length > 0 && (
        <Part title="Properties at their defaults" isFolded>
          <Values of={defaulted} />
        </Part>
      )}
      {metadata.length > 0 && (
        <Part title="Metadata" isFolded>
          <Values of={metadata} />
        </Part>
      )}
      <Part title="Events">
        {!resource.events.length && <p class="muted">None.</p>}
        {worded(resource.events.toReversed()).toReversed().map((event) => (
          <div key={event.id}>
            <Status look={lookOf(event)} /> <When time={event.time} />
            <p class="muted anywhere">
              <Prose text={event.reason} />
            </p>
          </div>
        ))}
      </Part>
    </>
  );
}

export function Panel({ stack, node, onSelect }: OfStack & { node: Node; onSelect: (node?: Node) => void }) {
  const { address, physical_id } = node;
  const stored = useGet<Resource>(["stacks", stack.name, "resource"], { address });
  // The cloud is read again when the resource or the operation moves on, and not at each of the stack's events.
  const moved = [node.status, physical_id, stored.data?.updated, stack.operation.id, stack.status].join();
  const subject = { stack, address, version: moved };
  const observed = useObservation(subject, false, Boolean(stored.data?.created));
  const neighbours = (nodes: Node[]) =>
    nodes.length > 0 && (
      <>
        {nodes.slice(0, MOST_NEIGHBOURS).map((each) => (
          <button
            key={each.address}
            type="button"
            class="chip"
            onClick={() => onSelect(each)}
          >
            {each.name}
          </button>
        ))}
        {nodes.length > MOST_NEIGHBOURS && <span class="muted">and {nodes.length - MOST_NEIGHBOURS} more</span>}
      </>
    );
  const place = stored.data?.place;
  return (
    <aside class="side" aria-label="Selected resource" onKeyDown={(event) => event.key === "Escape" && onSelect()}>
      <header>
        <TypeIcon of={node} />
        <h2>
          <Wrapping text={address} />
        </h2>
        <button type="button" class="quiet icon" onClick={() => onSelect()} aria-label="Close">
          <X size={16} />
        </button>
      </header>
      <Status look={node.look} />
      {node.waiting && (
        <p>
          It waits <WaitsFor wait={node.waiting} />. <a href={linkTo(stack, "why")}>See why</a>
        </p>
      )}
      {!node.waiting && node.reason_kind !== "transition" && node.reason && (
        <p class="anywhere">
          <Prose text={node.reason} /> {node.look.tone === "failed" && <a href={linkTo(stack, "why")}>See why</a>}
        </p>
      )}
      {stored.data && <Actions stack={stack} resource={stored.data} />}
      <Facts
        pairs={[
          ["Type", <Wrapping text={node.type} />],
          ["Name", observed.data?.name && <Copyable what="the name" value={observed.data.name} />],
          ["Id", physical_id && <Copyable what="the id" value={physical_id} />],
          [
            "Old copies",
            stored.data?.old_copies.map((old, at) => <Copyable key={at} what="the old id" value={old.physical_id} />),
          ],
          ["Managed", stored.data?.external && "Outside this stack"],
          ["Written at", place && <Place at={place} href={linkToLine(stack, place)} />],
          ["Holds", node.nested && counted(node.total, "resource")],
          ["Needs", neighbours(node.needs)],
          ["Needed by", neighbours(node.users)],
        ]}
      />
      <Loaded from={stored}>
        {(resource) => (
          <>
            {resource.created && <Observed found={observed} subject={subject} />}
            <Stored resource={resource} />
          </>
        )}
      </Loaded>
    </aside>
  );
}
