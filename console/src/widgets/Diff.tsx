// Differences between two texts or two values.

import { structuredPatch } from "diff";
import { type ComponentChildren, Fragment } from "preact";
import { useMemo } from "preact/hooks";
import type { Changed, Rule } from "../api/types.ts";
import { asText } from "../format.ts";
import { Wrapping } from "./basics.tsx";
import { compactText, Value } from "./values.tsx";

const PATIENCE_MS = 500;
const TAGS = { "+": "ins", "-": "del" } as const;

interface Line {
  sign: string;
  text: string;
  old?: number;
  now?: number;
}

function hunksOf(old: string, now: string): Line[][] {
  const patch = structuredPatch("", "", old, now, "", "", { context: 3, timeout: PATIENCE_MS, stripTrailingCr: true });
  const signed = (sign: string, text: string) => text.split("\n").map((line) => sign + line);
  const hunks = patch?.hunks ?? [{ oldStart: 1, newStart: 1, lines: [...signed("-", old), ...signed("+", now)] }];
  return hunks.map(({ oldStart, newStart, lines }) =>
    lines.filter((line) => line[0] !== "\\").map((line) => ({
      sign: line[0],
      text: line.slice(1),
      old: line[0] === "+" ? undefined : oldStart++,
      now: line[0] === "-" ? undefined : newStart++,
    }))
  );
}

/** A unified diff. Lines far from any change are left out. */
export function Diff({ old, now, label }: { old: string; now: string; label: string }) {
  const hunks = useMemo(() => hunksOf(old, now), [old, now]);
  if (!hunks.length) {
    return <p class="muted">{old === now ? "No visible difference." : "Only the line endings differ."}</p>;
  }
  const draw = ({ sign, text, old, now }: Line, index: number) => {
    const Tag = TAGS[sign as keyof typeof TAGS] ?? "span";
    return (
      <div key={index} data-old={old} data-now={now}>
        <Tag data-sign={sign}>{text}</Tag>
      </div>
    );
  };
  return (
    <div class="diff" role="group" aria-label={`Changes to ${label}`} tabIndex={0}>
      {hunks.map((lines, index) => <Fragment key={index}>{index > 0 && <hr />}{lines.map(draw)}</Fragment>)}
    </div>
  );
}

const isLong = (value: unknown): boolean => value != null && compactText(value).includes("\n");
const asLines = (value: unknown): string => value == null ? "" : asText(value).replace(/\n?$/, "\n");

export function OldAndNew({ name, old, new: now }: Changed) {
  if (isLong(old) || isLong(now)) return <Diff old={asLines(old)} now={asLines(now)} label={name} />;
  return (
    <div class="old-new">
      <del>
        <Value of={old} />
      </del>
      <span class="muted">→</span>
      <ins>
        <Value of={now} />
      </ins>
    </div>
  );
}

export interface Compared extends Changed {
  remark?: ComponentChildren;
  /** There was no earlier value, so only the new one is shown. */
  isNew?: boolean;
}

export function Comparison({ rows }: { rows: Compared[] }) {
  if (!rows.length) return null;
  return (
    <dl class="comparison">
      {rows.map((row, index) => (
        <div key={index}>
          <dt>
            <code>
              <Wrapping text={row.name} />
            </code>
          </dt>
          <dd>{row.isNew ? <Value of={row.new} /> : <OldAndNew {...row} />}{row.remark}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Rules({ rules = [], says }: { rules?: Rule[]; says: string }) {
  return (
    <>
      {rules.map((rule, index) => (
        <p key={index} class="rule">
          <strong>{says}</strong> <code>{rule.text}</code>
        </p>
      ))}
    </>
  );
}
