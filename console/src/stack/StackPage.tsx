// A stack's page: its heading, what needs attention, and its tabs.

import type { ComponentType } from "preact";
import { Page } from "../frame/Page.tsx";
import { GraphTab } from "../graph/GraphTab.tsx";
import { Details } from "../pages/Details.tsx";
import { Drift } from "../pages/Drift.tsx";
import { Events } from "../pages/Events.tsx";
import { History } from "../pages/History.tsx";
import { Outputs } from "../pages/Outputs.tsx";
import { Template } from "../pages/Template.tsx";
import { Timeline } from "../pages/Timeline.tsx";
import { Why } from "../pages/Why.tsx";
import { mayChange } from "../session/session.ts";
import { lookOfStack } from "../status.ts";
import { Status, Tags } from "../widgets/basics.tsx";
import { StackActions } from "./actions.tsx";
import { Attention } from "./Attention.tsx";
import { linkTo, type OfStack } from "./links.tsx";

export interface TabProps extends OfStack {
  /** The step of the address after the tab's, such as the selected resource. */
  detail?: string;
}

export const TABS = new Map<string, [string, ComponentType<TabProps>]>([
  ["graph", ["Graph", GraphTab]],
  ["details", ["Details", Details]],
  ["events", ["Events", Events]],
  ["timeline", ["Timeline", Timeline]],
  ["outputs", ["Outputs", Outputs]],
  ["template", ["Template", Template]],
  ["history", ["History", History]],
  ["drift", ["Drift", Drift]],
  ["why", ["Why", Why]],
]);

export function StackPage({ stack, part, detail }: TabProps & { part: string }) {
  const [, Tab] = TABS.get(part)!;
  const beside = (
    <>
      <div class="state" role="status">
        <Status look={lookOfStack(stack)} />
        <Tags tags={stack.tags} />
      </div>
      {mayChange() && <StackActions stack={stack} />}
    </>
  );
  return (
    <Page title={stack.name} under="" beside={beside} class={`${part}-page`}>
      <nav class="tabs" aria-label="Views of the stack">
        {[...TABS].map(([key, [label]]) => (
          <a key={key} href={linkTo(stack, key)} aria-current={key === part ? "page" : undefined}>{label}</a>
        ))}
      </nav>
      {part !== "why" && <Attention stack={stack} />}
      <div class="content">
        <Tab stack={stack} detail={detail} />
      </div>
    </Page>
  );
}
