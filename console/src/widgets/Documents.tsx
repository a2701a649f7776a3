// A stack's template, environments and files: a list of them beside the one that is open.

import type { ComponentChildren } from "preact";
import { amendAddress, type Query, queryValue } from "../address.ts";
import type { Doc, Position, Sources } from "../api/types.ts";
import { Wrapping } from "./basics.tsx";

export type Kind = "template" | "environment" | "file";

export interface Document extends Doc {
  kind: Kind;
}

const TITLES: Record<Kind, string> = { template: "Template", environment: "Environments", file: "Files" };

export function documentsOf(sources: Sources): Document[] {
  const of = (kind: Kind) => (doc: Doc): Document => ({ ...doc, kind });
  return [
    of("template")(sources.template),
    ...sources.environments.map(of("environment")),
    ...sources.files.map(of("file")),
  ];
}

/** The query that opens a document at a line. */
export const queryFor = ({ file, line }: Position): Query => ({ file, line: line ? `${line}` : null });
export const wantedLine = (): number | undefined => Number(queryValue("line")) || undefined;

interface Props<T> {
  documents: T[];
  mark?: (document: T) => ComponentChildren;
  children: (open: T) => ComponentChildren;
}

export function Documents<T extends Document>({ documents, mark, children }: Props<T>) {
  const named = documents.filter((each) => each.name === queryValue("file"));
  const open = named.find((each) => each.kind === queryValue("kind")) ?? named[0] ?? documents[0];
  const entry = (each: T) => (
    <li key={each.name}>
      <button
        type="button"
        aria-current={each === open}
        onClick={() => amendAddress({ file: each.name, kind: each.kind, line: null })}
      >
        <code>
          <Wrapping text={each.name} />
        </code>
        {mark?.(each)}
      </button>
    </li>
  );
  return (
    <div class="card documents">
      <nav aria-label="Template and files">
        {[...Map.groupBy(documents, (each) => each.kind)].map(([kind, members]) => (
          <div key={kind}>
            <p class="caption">{TITLES[kind]}{kind === "environment" && members.length > 1 && ", the last wins"}</p>
            <ul>{members.map(entry)}</ul>
          </div>
        ))}
      </nav>
      <div class="open-document">{children(open)}</div>
    </div>
  );
}
