// The pages that show a plan: of a form's draft, or of a request that needs no form.

import { useRef } from "preact/hooks";
import { link } from "../address.ts";
import type { Diagnostic, Stack } from "../api/types.ts";
import { draftOf, requestOf, withoutSecrets } from "../form/draft.ts";
import { formSteps, obstacleTo, useSources } from "../form/FormPage.tsx";
import { Page } from "../frame/Page.tsx";
import { linkTo, linkToLine, type OfStack } from "../stack/links.tsx";
import { queryFor } from "../widgets/Documents.tsx";
import { Loaded } from "../widgets/errors.tsx";
import { Review } from "./Review.tsx";

interface ReadyPlan {
  title: string;
  request: object | null;
  /** The steps of the address that it is reached from. */
  from: string[];
}

export function readyPlanOf(part: string, detail = ""): ReadyPlan | null {
  if (part === "delete") return { title: "Delete", request: null, from: [] };
  if (part === "repair") return { title: "Repair drift", request: { existing: true, converge: true }, from: ["drift"] };
  if (part === "replace" && detail) {
    return { title: `Replace ${detail}`, request: { existing: true, replaces: [detail] }, from: ["graph", detail] };
  }
  if (part === "rollback" && /^[1-9]\d{0,8}$/.test(detail)) {
    return {
      title: `Roll back to revision ${detail}`,
      request: { existing: true, revision: Number(detail) },
      from: ["history"],
    };
  }
  return null;
}

export function ReadyPlanPage({ stack, ready: { title, request, from } }: OfStack & { ready: ReadyPlan }) {
  const back = <a class="button" href={linkTo(stack, ...from)}>Cancel</a>;
  const lineOf = from[0] === "history" ? undefined : (found: Diagnostic) => linkToLine(stack, found);
  return (
    <Page title={title} under={stack.name} class="narrow">
      <Review stack={stack} asked={{ name: stack.name, request }} back={back} lineOf={lineOf} />
    </Page>
  );
}

export function DraftPlanPage({ stack }: { stack: Stack | null }) {
  const [store, sources] = [draftOf(stack?.name ?? ""), useSources(stack)];
  const draft = useRef(store.draft.peek()).current;
  const back = <a class="button" href={link(formSteps(stack))}>Back</a>;
  const lineOf = (found: Diagnostic) => found.file ? link(formSteps(stack), queryFor(found)) : undefined;
  const asked = { name: stack?.name ?? draft.name.trim(), request: requestOf(draft, Boolean(stack)) };
  const obstacle = () => obstacleTo(draft, sources.data ?? null);

  function onApplied() {
    if (stack) store.applied = { draft: withoutSecrets(draft), stackId: stack.id, revision: stack.revision };
    store.discard();
  }

  const content = () => <Review {...{ stack, asked, back, lineOf, obstacle, onApplied }} />;
  return (
    <Page
      title={stack ? "Review the change" : `Review the new stack ${asked.name}`}
      under={stack?.name ?? ""}
      class="narrow"
    >
      {stack ? <Loaded from={sources}>{content}</Loaded> : content()}
    </Page>
  );
}
