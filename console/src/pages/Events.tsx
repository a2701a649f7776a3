// A stack's events. Each refresh asks only for those that are new.

import { useMemo } from "preact/hooks";
import { ask } from "../api/project.ts";
import { useLoad } from "../api/queries.ts";
import type { StackEvent } from "../api/types.ts";
import { duration } from "../format.ts";
import { type OfStack, ResourceLink } from "../stack/links.tsx";
import { isBusy, lookOf } from "../status.ts";
import { Prose, Status, When, Wrapping } from "../widgets/basics.tsx";
import { Loaded } from "../widgets/errors.tsx";
import { type Column, Listing } from "../widgets/Listing.tsx";

interface Progress {
  marker: string;
  events: StackEvent[];
}

const TWIN_WITHIN_MS = 2000;

/** A nested stack reports each change of status twice: as a stack, and as a resource of its parent. */
function withoutTwins(events: StackEvent[]): StackEvent[] {
  const keyOf = (event: StackEvent) => `${event.status} ${event.address}`;
  const ofResources = Map.groupBy(events.filter((event) => !event.of_stack), keyOf);
  const isTwin = (event: StackEvent) =>
    ofResources.get(keyOf(event))?.some(({ time }) =>
      Math.abs(Date.parse(time) - Date.parse(event.time)) <= TWIN_WITHIN_MS
    );
  return events.filter((event) => !event.of_stack || !isTwin(event));
}

/** Rewords the events whose reason only repeats their status. `events` are in the order in which they happened. */
export function worded(events: StackEvent[]): StackEvent[] {
  const began = new Map<string, number>();
  return withoutTwins(events).map((event) => {
    if (event.reason_kind !== "transition") return event;
    const [action, time] = [event.status.split("_")[0].toLowerCase(), Date.parse(event.time)];
    const key = `${action} ${event.address}`;
    if (isBusy(event.status)) {
      began.set(key, time);
      return {
        ...event,
        reason: `Began to ${action.replace("rollback", "roll back")} ${event.address ? "it" : "the stack"}`,
      };
    }
    const seconds = (time - (began.get(key) ?? NaN)) / 1000;
    const took = seconds < 60 ? `about ${seconds} s` : duration(seconds);
    return { ...event, reason: Number.isNaN(seconds) ? "Done" : `Done in ${seconds ? took : "under a second"}` };
  });
}

export function Events({ stack }: OfStack) {
  const found = useLoad<Progress>(["events", stack.id], async (signal, last) => {
    const query = { marker: last?.marker };
    const news = await ask<Progress>("GET", ["stacks", stack.name, stack.id, "progress"], { query, signal });
    return { marker: news.marker, events: [...last?.events ?? [], ...news.events] };
  });
  const events = useMemo(() => worded(found.data?.events ?? []), [found.data?.marker]);
  const columns: Column<StackEvent>[] = [
    { title: "Time", sortBy: (event) => Date.parse(event.time), cell: (event) => <When time={event.time} /> },
    {
      title: "Resource",
      sortBy: (event) => event.address,
      cell: ({ address }) => <ResourceLink stack={stack} address={address} />,
    },
    {
      title: "Type",
      sortBy: (event) => event.type,
      cell: (event) => (
        <span class="muted">
          <Wrapping text={event.type} />
        </span>
      ),
    },
    { title: "Status", sortBy: (event) => event.status, cell: (event) => <Status look={lookOf(event)} /> },
    {
      title: "Reason",
      cell: (event) => (
        <span class="muted anywhere">
          <Prose text={event.reason} />
        </span>
      ),
    },
  ];
  return (
    <Loaded from={found}>
      {() => (
        <Listing
          noun="event"
          items={events}
          keyOf={(event) => event.id}
          text={(event) => `${event.address} ${event.type} ${event.reason}`}
          look={lookOf}
          columns={columns}
          usualOrder="-Time"
        />
      )}
    </Loaded>
  );
}
