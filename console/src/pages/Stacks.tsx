// The project's stacks.

import { link } from "../address.ts";
import { useGet } from "../api/queries.ts";
import type { ListedStack } from "../api/types.ts";
import { Page } from "../frame/Page.tsx";
import { mayChange } from "../session/session.ts";
import { lookOfStack } from "../status.ts";
import { Empty, Prose, Status, Tags, When, Wrapping } from "../widgets/basics.tsx";
import { Loaded } from "../widgets/errors.tsx";
import { type Column, Listing } from "../widgets/Listing.tsx";

const changedAt = (stack: ListedStack): string => stack.updated ?? stack.created;

const COLUMNS: Column<ListedStack>[] = [
  {
    title: "Name",
    sortBy: (stack) => stack.name,
    cell: ({ name }) => (
      <a class="name" href={link(["stacks", name])}>
        <Wrapping text={name} />
      </a>
    ),
  },
  {
    title: "Status",
    sortBy: (stack) => lookOfStack(stack).label,
    cell: (stack) => (
      <>
        <Status look={lookOfStack(stack)} />
        {stack.failure && (
          <a class="reason" href={link(["stacks", stack.name, "why"])}>
            <Prose text={stack.failure.message || "Find the cause"} />
          </a>
        )}
      </>
    ),
  },
  { title: "Tags", cell: (stack) => <Tags tags={stack.tags} /> },
  { title: "Changed", sortBy: changedAt, cell: (stack) => <When time={changedAt(stack)} /> },
];

export function Stacks() {
  const found = useGet<{ stacks: ListedStack[] }>(["stacks"]);
  const create = mayChange() && <a class="button primary end" href={link(["new"])}>New stack</a>;
  return (
    <Page title="Stacks" beside={create}>
      <Loaded from={found}>
        {({ stacks }) =>
          stacks.length
            ? (
              <Listing
                noun="stack"
                items={stacks}
                keyOf={(stack) => stack.id}
                text={(stack) => `${stack.name} ${stack.id} ${stack.status} ${stack.tags.join(" ")}`}
                look={lookOfStack}
                columns={COLUMNS}
                usualOrder="-Changed"
              />
            )
            : (
              <Empty title="This project has no stacks yet">
                {mayChange() && <p>Choose a template, review its plan, and watch it go up.</p>}
              </Empty>
            )}
      </Loaded>
    </Page>
  );
}
