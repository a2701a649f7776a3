// Which page an address shows.

import type { ComponentChildren } from "preact";
import { address } from "../address.ts";
import type { Stack } from "../api/types.ts";
import { FormPage } from "../form/FormPage.tsx";
import { Stacks } from "../pages/Stacks.tsx";
import { DraftPlanPage, readyPlanOf, ReadyPlanPage } from "../plan/pages.tsx";
import { mayChange, session } from "../session/session.ts";
import { StackPage, TABS } from "../stack/StackPage.tsx";
import { WithStack } from "../stack/WithStack.tsx";
import { DeadEnd } from "./Page.tsx";

const NO_PAGE = <DeadEnd title="There is no such page" />;

function ReadOnly() {
  return (
    <DeadEnd title="You cannot change stacks here">
      <p>That needs the member role in the project {session.value?.project.name}.</p>
    </DeadEnd>
  );
}

function changePage(stack: Stack | null, detail?: string): ComponentChildren {
  if (!detail) return <FormPage stack={stack} />;
  return detail === "plan" ? <DraftPlanPage stack={stack} /> : NO_PAGE;
}

export function Routes() {
  const [first, name, part = "graph", detail] = address.value.steps;
  if (!first) return <Stacks />;
  if (first === "new") return mayChange() ? changePage(null, name) : <ReadOnly />;
  if (first !== "stacks" || !name) return NO_PAGE;
  if (TABS.has(part)) {
    return <WithStack name={name}>{(stack) => <StackPage stack={stack} part={part} detail={detail} />}</WithStack>;
  }
  const ready = readyPlanOf(part, detail);
  if (!ready && part !== "change") return NO_PAGE;
  if (!mayChange()) return <ReadOnly />;
  return (
    <WithStack name={name} isPinned>
      {(stack) => ready ? <ReadyPlanPage stack={stack} ready={ready} key={ready.title} /> : changePage(stack, detail)}
    </WithStack>
  );
}
