// A plan, for a person to approve.

import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { address, link, replaceAddress } from "../address.ts";
import { Refusal } from "../api/http.ts";
import { ask } from "../api/project.ts";
import { getAgain, useLoad } from "../api/queries.ts";
import type { Diagnostic, Stack, Waiver } from "../api/types.ts";
import { inputsOf, useRevisions } from "../pages/History.tsx";
import { Empty, Facts, Notice, Working } from "../widgets/basics.tsx";
import { Findings, Overtaken, Refused } from "../widgets/errors.tsx";
import { LostReply, useSubmission } from "../widgets/submitting.tsx";
import { Contents, Totals } from "./Contents.tsx";
import type { Asked, Planned } from "./types.ts";

const PATIENCE_S = 600;
const SLOW_MS = 5000;
const DESPITE: Record<string, string> = {
  "over-quota": "the quota",
  "in-use": "the other users",
  "already-exists": "the existing objects",
  "needs-admin": "the missing role",
};

interface Props {
  /** Null for a new stack. */
  stack: Stack | null;
  asked: Asked;
  /** The control that leaves without applying. */
  back: ComponentChildren;
  /** The address that opens a diagnostic's line. */
  lineOf?: (found: Diagnostic) => string | undefined;
  /** Why the request cannot be planned, if so. It is asked before each plan. */
  obstacle?: () => string;
  onApplied?: () => void;
}

const termsOf = (waiver: Waiver): string =>
  "ignore" in waiver
    ? `despite ${DESPITE[waiver.ignore] ?? "this"}`
    : `without protecting ${waiver.unprotect || "the stack"}`;

function Planning() {
  const [isSlow, setSlow] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setSlow(true), SLOW_MS);
    return () => clearTimeout(timer);
  }, []);
  return <Working>{isSlow ? "Still planning. A service of the cloud may be slow or away." : "Planning"}</Working>;
}

/** Who changed the stack after it was planned, and what they changed. */
function OutOfDate({ stack, since }: { stack: Stack; since: number }) {
  const newer = useRevisions({ stack }, since + 1).data?.filter(({ number }) => number > since) ?? [];
  return (
    <Notice tone="failed">
      <p>
        <strong>This plan is out of date, and was not applied.</strong>{" "}
        <Overtaken {...stack.operation} time={stack.operation.began} />
      </p>
      {newer.slice(0, 3).map((revision) => (
        <div key={revision.number}>
          <p class="caption">Revision {revision.number}, by {revision.user}</p>
          <Facts pairs={inputsOf(revision)} />
        </div>
      ))}
    </Notice>
  );
}

function Decision(
  { stack, asked, back, onApplied, planned, onPlanAgain }: Props & { planned: Planned; onPlanAgain: () => void },
) {
  const { plan, approval, abandons } = planned;
  const submission = useSubmission();
  const [isAccepted, setAccepted] = useState(false);
  // The stack may have moved on without the page having heard yet, so only a change since this moment outdates the plan.
  const seen = useRef(stack).current;
  const hasErrors = plan.diagnostics.some((each) => each.severity === "error");
  const isSending = submission.phase !== "idle" || isAccepted;
  const isOutdated = stack && !isSending && stack.operation.id !== approval.after &&
    stack.operation.id !== seen?.operation.id;
  const mustReplan = isOutdated || (submission.error instanceof Refusal && submission.error.details.plan_again);
  const isDeletion = plan.action === "delete";

  async function apply(event: Event) {
    event.preventDefault();
    // The approval binds the server to this plan, and is refused if the stack has changed since.
    if (isSending || !await submission.send(["changes"], { ...asked, abandon: abandons, approval })) return;
    setAccepted(true);
    onApplied?.();
    const here = address.peek().steps.join("/");
    // The stack's page must not open on the outcome of the operation before this one.
    await getAgain(["stacks", asked.name, "summary"]);
    if (address.peek().steps.join("/") === here) replaceAddress(link(["stacks", asked.name]));
  }

  function remark() {
    if (isSending) return <Working>Sending</Working>;
    if (mustReplan) return null;
    if (hasErrors) return <span class="muted">This plan has errors, and cannot be applied.</span>;
    if (plan.harm !== "destroys data") return <span class="muted">Applying does no more than this plan shows.</span>;
    return (
      <label class="check">
        <input type="checkbox" required /> I accept that data will be destroyed
      </label>
    );
  }

  return (
    <form class="card decision" onSubmit={apply}>
      <div>
        <LostReply of={submission} />
        {isOutdated
          ? <OutOfDate stack={stack} since={seen!.revision} />
          : submission.error && <Refused error={submission.error} />}
      </div>
      <div class="toolbar">
        {remark()}
        <span class="spacer" />
        {!isSending && back}
        {(mustReplan || hasErrors || submission.error) && (
          <button type="button" class={mustReplan ? "primary" : undefined} onClick={onPlanAgain}>Plan again</button>
        )}
        {!mustReplan && (
          <button
            type="submit"
            class={isDeletion ? "primary danger" : "primary"}
            disabled={hasErrors}
            aria-busy={isSending}
          >
            {isDeletion ? "Delete the stack" : "Apply"}
          </button>
        )}
      </div>
    </form>
  );
}

export function Review({ asked: given, ...props }: Props) {
  const { stack, back, lineOf, obstacle } = props;
  const [waivers, setWaivers] = useState<Waiver[]>([]);
  const [turn, setTurn] = useState(0);
  const asked = {
    ...given,
    ignore: waivers.flatMap((each) => "ignore" in each ? each.ignore : []),
    unprotect: waivers.flatMap((each) => "unprotect" in each ? each.unprotect : []),
  };

  async function load(signal: AbortSignal) {
    if (obstacle?.()) throw new Error(obstacle());
    return await ask<Planned>("POST", ["plans"], { body: asked, signal, patienceS: PATIENCE_S });
  }

  const { data: planned, error } = useLoad(["plan", useRef(Math.random()).current, turn], load, { follows: "key" });

  function planAgain(...more: Waiver[]) {
    document.querySelector("main")!.focus();
    setWaivers([...waivers, ...more]);
    setTurn(turn + 1);
  }

  const isNameTaken = planned && !stack && planned.plan.action !== "create";
  if (!planned || isNameTaken) {
    return (
      <div class="sections">
        {isNameTaken
          ? (
            <Notice tone="failed">
              <p>
                There is a stack <a href={link(["stacks", asked.name])}>{asked.name}</a>{" "}
                already. Choose another name, or change that stack.
              </p>
            </Notice>
          )
          : error
          ? (
            <div>
              <Refused error={error} />
            </div>
          )
          : <Planning />}
        <div class="actions">
          {back}
          {error && <button type="button" onClick={() => planAgain()}>Plan again</button>}
        </div>
      </div>
    );
  }

  const { plan } = planned;
  const errors = plan.diagnostics.filter((each) => each.severity === "error");
  const offers = new Map(
    errors.flatMap(({ waiver }) => waiver ? [[`Plan it ${termsOf(waiver)}`, waiver] as const] : []),
  );
  return (
    <div class="sections review">
      {!errors.length && <Totals plan={plan} />}
      {plan.interrupts && (
        <Notice tone="warned">
          <p>
            <Overtaken {...plan.interrupts} time={plan.interrupts.began} /> {stack?.operation.is_done
              ? "It has ended since this plan was made."
              : <strong>Applying this plan interrupts it.</strong>}
          </p>
        </Notice>
      )}
      {waivers.length > 0 && (
        <Notice tone="warned">As you asked, this is planned {waivers.map(termsOf).join(", and ")}.</Notice>
      )}
      {plan.diagnostics.length > 0 && (
        <div>
          <Findings all={plan.diagnostics} lineOf={lineOf} />
          <div class="actions">
            {[...offers].map(([label, waiver]) => (
              <button key={label} type="button" onClick={() => planAgain(waiver)}>{label}</button>
            ))}
          </div>
        </div>
      )}
      {!plan.has_changes && !errors.length && (
        <Empty title="No changes">
          <p>The stack is already as you ask.</p>
        </Empty>
      )}
      <Contents plan={plan} />
      <Decision {...props} asked={asked} planned={planned} onPlanAgain={() => planAgain()} key={turn} />
    </div>
  );
}
