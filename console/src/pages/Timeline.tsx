// The steps of one operation as bars, with the chain of steps that decided how long it took.

import { amendAddress, queryValue } from "../address.ts";
import { useGet } from "../api/queries.ts";
import { counted, duration, moment, sentence } from "../format.ts";
import { type OfStack, ResourceLink } from "../stack/links.tsx";
import type { TabProps } from "../stack/StackPage.tsx";
import { isBusy, lookOf } from "../status.ts";
import { Status } from "../widgets/basics.tsx";
import { Loaded } from "../widgets/errors.tsx";
import { type Column, Listing, PAGE_SIZE } from "../widgets/Listing.tsx";

interface Step {
  address: string;
  type: string;
  action: string;
  status: string;
  reason_kind?: string;
  nested?: boolean;
  start_s: number;
  end_s: number | null;
  critical: boolean;
  /** Set for a stretch of the critical path in which no step ran. */
  cause?: string;
}

interface Report {
  operation: { id: string; status: string; elapsed_s: number };
  operations: { id: string; action: string; began: string }[];
  steps: Step[];
  gaps: { start_s: number; end_s: number; cause: string | null }[];
}

// A gap is listed if it is at least this share of the operation's time.
const SMALLEST_GAP = 0.02;

function columnsOf({ stack }: OfStack, total: number): Column<Step>[] {
  const length = (step: Step) => (step.end_s ?? total) - step.start_s;
  const share = (seconds: number) => `${(100 * seconds) / (total || 1)}%`;

  function bar(step: Step) {
    const { tone, label } = lookOf(step);
    const said = `${step.cause ?? label}, from ${duration(step.start_s)}${
      step.critical ? ", on the critical path" : ""
    }`;
    const kinds = ["step", tone, step.critical && "critical", (step.nested || step.cause) && "thin"];
    return (
      <div class="track" role="img" aria-label={said} title={said}>
        <div
          class={kinds.filter(Boolean).join(" ")}
          style={{ left: share(step.start_s), width: share(length(step)) }}
        />
      </div>
    );
  }

  return [
    {
      title: "Resource",
      sortBy: (step) => step.address,
      cell: (step) =>
        step.cause ? <em class="muted">{step.cause}</em> : <ResourceLink stack={stack} address={step.address} />,
    },
    { title: "Status", cell: (step) => !step.cause && <Status look={lookOf(step)} /> },
    {
      title: "Began",
      sortBy: (step) => step.start_s,
      cell: (step) => <span class="muted">{duration(step.start_s)}</span>,
    },
    {
      title: "When",
      heading: <div class="axis">{[0, 0.5, 1].map((part) => <span key={part}>{duration(part * total)}</span>)}</div>,
      cell: bar,
    },
    {
      title: "Took",
      sortBy: length,
      cell: (step) => step.critical ? <strong>{duration(length(step))}</strong> : duration(length(step)),
    },
  ];
}

function Steps({ stack, report: { operation, operations, steps, gaps } }: OfStack & { report: Report }) {
  const total = steps.reduce((most, step) => Math.max(most, step.end_s ?? step.start_s), operation.elapsed_s);
  const pauses = gaps.filter((gap) => gap.end_s - gap.start_s >= SMALLEST_GAP * total).map((gap): Step => (
    {
      ...gap,
      cause: gap.cause ?? "between steps",
      address: "",
      type: "",
      action: "",
      status: "WAIT_COMPLETE",
      critical: true,
    }
  ));
  const [all, isOnlyCritical] = [[...steps, ...pauses], Boolean(queryValue("critical"))];
  const shown = isOnlyCritical ? all.filter((step) => step.critical) : all;
  const critical = steps.filter((step) => step.critical).length;
  const tools = (
    <>
      <select
        aria-label="Operation"
        value={operation.id}
        onChange={(event) => amendAddress({}, ["stacks", stack.name, "timeline", event.currentTarget.value])}
      >
        {operations.map((each) => (
          <option key={each.id} value={each.id}>{sentence(each.action)}, {moment(each.began)}</option>
        ))}
      </select>
      <label class="check">
        <input
          type="checkbox"
          checked={isOnlyCritical}
          onChange={() => amendAddress({ critical: isOnlyCritical ? "" : "1" })}
        />
        Only the critical path
      </label>
    </>
  );
  return (
    <div class="timeline">
      <p class="summary">
        <Status look={lookOf(operation)} />
        <strong>{duration(total)}</strong>
        {critical > 0 && (
          <span>
            <span class="swatch" />The critical path: {counted(critical, "step")} that decided how long it took
          </span>
        )}
      </p>
      <Listing
        noun="step"
        items={shown}
        keyOf={(step) => `${step.address} ${step.action} ${step.start_s}`}
        text={(step) => `${step.address} ${step.type} ${step.action}`}
        columns={columnsOf({ stack }, total)}
        // If the steps do not fit on one page, the slow ones must be on the first.
        usualOrder={shown.length > PAGE_SIZE ? "-Took" : "Began"}
        tools={tools}
      />
    </div>
  );
}

export function Timeline({ stack, detail }: TabProps) {
  const follows = isBusy(stack.status) ? "time" : "changes";
  const found = useGet<Report>(["stacks", stack.name, "timeline"], { operation: detail }, { follows, keepsLast: true });
  return <Loaded from={found}>{(report) => <Steps stack={stack} report={report} />}</Loaded>;
}
