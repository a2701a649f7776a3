// A stack's revisions, newest first.

import type { ComponentChildren } from "preact";
import { amendAddress, queryValue } from "../address.ts";
import { ask } from "../api/project.ts";
import { useGet, useLoad } from "../api/queries.ts";
import type { Changed } from "../api/types.ts";
import { sentence } from "../format.ts";
import { mayChange } from "../session/session.ts";
import { linkTo, type OfStack } from "../stack/links.tsx";
import type { TabProps } from "../stack/StackPage.tsx";
import { type Look, lookOf } from "../status.ts";
import { Badge, chips, Facts, Prose, Status, When, Wrapping } from "../widgets/basics.tsx";
import { Comparison, Diff } from "../widgets/Diff.tsx";
import { Loaded } from "../widgets/errors.tsx";
import { Listing } from "../widgets/Listing.tsx";

export interface Revision {
  number: number;
  user: string | null;
  time: string;
  status: string;
  reason: string;
  rollback: string | null;
  returns_to: number | null;
  partial: boolean;
  only: string[];
  current: boolean;
  parameters: Changed[];
  settings: Changed[];
  tags: { added: string[]; removed: string[] };
  files: string[];
  resources: { address: string; action: string }[];
}

interface ChangedFile {
  name: string;
  old_name: string | null;
  old: string | null;
  new: string | null;
  has_hidden_change?: boolean;
}

const PAGE_SIZE = 20;
const MOST_IN_A_REQUEST = 100;

function lookOfRevision({ status, rollback }: Revision): Look {
  const { tone, label } = lookOf({ status });
  return { tone, label: rollback ? `${label}; ${sentence(rollback).toLowerCase()}` : label };
}

function FileChanges({ stack, number }: OfStack & { number: number }) {
  const found = useGet<{ files: ChangedFile[] }>(["stacks", stack.name, "diff"], { revision: number }, {
    follows: "key",
  });
  const draw = (file: ChangedFile, index: number) => (
    <div key={index} class="cards">
      <p>
        <code>
          <Wrapping text={file.name} />
        </code>{" "}
        {file.old === null
          ? <Badge tone="good">added</Badge>
          : file.new === null && <Badge tone="failed">removed</Badge>}
        {file.has_hidden_change && <Badge tone="idle">a hidden value changed</Badge>}
      </p>
      <Diff old={file.old ?? ""} now={file.new ?? ""} label={file.name} />
    </div>
  );
  return <Loaded from={found}>{({ files }) => files.map(draw)}</Loaded>;
}

/** What a revision changed in what the stack is made from. */
export function inputsOf({ parameters, settings, tags, files }: Revision): [string, ComponentChildren][] {
  const compared = (rows: Changed[]) =>
    rows.length > 0 && <Comparison rows={rows.map((row) => ({ ...row, isNew: row.old == null }))} />;
  return [
    ["Parameters", compared(parameters)],
    ["Settings", compared(settings)],
    ["Tags added", chips(tags.added)],
    ["Tags removed", chips(tags.removed)],
    ["Files", chips(files)],
  ];
}

function Card({ stack, revision, isOpen }: OfStack & { revision: Revision; isOpen: boolean }) {
  const [{ number }, look] = [revision, lookOfRevision(revision)];
  const byAction = Map.groupBy(revision.resources, (each) => sentence(each.action));
  const pairs: [string, ComponentChildren][] = [
    ["Reason", look.tone === "failed" && <Prose text={revision.reason} />],
    ["Returns to", revision.returns_to && `Revision ${revision.returns_to}`],
    ["Applied only to", revision.partial && chips(revision.only)],
    ...inputsOf(revision),
  ];
  for (const [action, members] of byAction) pairs.push([action, chips(members.map((each) => each.address))]);
  const toggle = () => amendAddress({}, ["stacks", stack.name, "history", `${isOpen ? 0 : number}`]);
  return (
    <article class="card entry">
      <header>
        <h2>Revision {number}</h2>
        <Status look={look} />
        <span class="muted">
          {revision.user && `by ${revision.user}, `}
          <When time={revision.time} />
        </span>
        <span class="spacer" />
        {revision.current
          ? <Badge tone="accent">current</Badge>
          : mayChange() && (
            <a class="button small" href={linkTo(stack, "rollback", number)}>Roll back to revision {number}</a>
          )}
      </header>
      {pairs.some(([, shown]) => shown) ? <Facts pairs={pairs} /> : <p class="muted">Nothing changed.</p>}
      {revision.files.length > 0 && (
        <div>
          <button type="button" class="small" aria-expanded={isOpen} onClick={toggle}>Changes to the files</button>
        </div>
      )}
      {isOpen && revision.files.length > 0 && <FileChanges stack={stack} number={number} />}
    </article>
  );
}

/** The revisions from `oldest` on, newest first; by default, one page of them. */
export function useRevisions({ stack }: OfStack, oldest?: number) {
  return useLoad(["history", stack.name, oldest], async (signal) => {
    const found: Revision[] = [];
    let before: number | undefined;
    while (true) {
      const limit = oldest
        ? Math.min(Math.max((before ?? stack.revision + 1) - oldest, 1), MOST_IN_A_REQUEST)
        : PAGE_SIZE;
      const options = { query: { limit, before }, signal };
      found.push(
        ...(await ask<{ revisions: Revision[] }>("GET", ["stacks", stack.name, "history"], options)).revisions
          .reverse(),
      );
      before = found.at(-1)?.number ?? 0;
      if (!oldest || before <= oldest) return found;
    }
  }, { keepsLast: true });
}

export function History({ stack, detail }: TabProps) {
  const found = useRevisions({ stack }, Math.max(Math.trunc(Number(queryValue("from"))), 0) || undefined);
  return (
    <Loaded from={found}>
      {(revisions) => {
        const oldest = revisions.at(-1)?.number ?? 1;
        const open = detail === undefined ? revisions[0]?.number > 1 && revisions[0].number : Number(detail);
        return (
          <div class="listing">
            <Listing
              noun="revision"
              items={revisions}
              keyOf={(revision) => `${revision.number}`}
              text={(revision) => `revision ${revision.number} ${JSON.stringify(Object.values(revision))}`}
              look={lookOfRevision}
              card={(revision) => <Card stack={stack} revision={revision} isOpen={revision.number === open} />}
            />
            {oldest > 1 && (
              <button
                type="button"
                class="more"
                onClick={() => amendAddress({ from: `${Math.max(oldest - PAGE_SIZE, 1)}` })}
              >
                Show older revisions
              </button>
            )}
          </div>
        );
      }}
    </Loaded>
  );
}
