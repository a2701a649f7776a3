// What a user has typed and chosen in a form. A draft holds only the differences from the stack, so whatever was not
// touched follows the server, and undoes nobody else's change.

import { type Signal, signal } from "@preact/signals";
import type { Sources } from "../api/types.ts";
import { session } from "../session/session.ts";
import { type Document, documentsOf, type Kind } from "../widgets/Documents.tsx";
import { inMemory, keep, recall } from "./storage.ts";

export interface Edit {
  kind: Kind;
  name: string;
  /** Null removes the document. */
  text: string | null;
  /** The stack's text when the edit began, to notice if someone else changes it. Null for a new document. */
  base: string | null;
}

export interface Typed {
  name: string;
  /** Null for a secret that a reload has dropped. */
  text: string | null;
  isSecret: boolean;
}

export interface Draft {
  name: string;
  edits: Edit[];
  /** The templates and environments that were chosen and are not in use, and the files that were set aside. */
  offered: Document[];
  values: Typed[];
  cleared: string[];
  tags?: string;
  timeout?: string;
  rollback?: boolean;
}

export const BLANK: Draft = { name: "", edits: [], offered: [], values: [], cleared: [] };
export const isBlank = (draft: Draft): boolean => JSON.stringify(draft) === JSON.stringify(BLANK);

export const withoutSecrets = (draft: Draft): Draft => (
  { ...draft, values: draft.values.map((each) => each.isSecret ? { ...each, text: null } : each) }
);

export class DraftStore {
  readonly draft: Signal<Draft>;
  /** Rises with each change. It stands for the draft in the keys of queries. */
  readonly version = signal(0);
  readonly isKept = signal(true);
  /** The chosen files that nothing mentions yet, by the names that they would have. A reload drops them. */
  readonly spare = signal<ReadonlyMap<string, File>>(new Map());
  /** What was last applied, and the stack and revision that it was applied to, in case it is rolled back. */
  applied?: { draft: Draft; stackId: string; revision: number };

  constructor(private readonly id: string, private readonly key: string) {
    this.draft = signal(recall<Draft>(id, key) ?? BLANK);
  }

  change(changes: Partial<Draft>): void {
    const draft = this.draft.value = { ...this.draft.peek(), ...changes };
    this.isKept.value = keep(this.id, this.key, isBlank(draft) ? null : withoutSecrets(draft));
    this.version.value++;
  }

  discard(): void {
    this.spare.value = new Map();
    this.change({ ...BLANK, tags: undefined, timeout: undefined, rollback: undefined });
  }

  /** Sets a document's text or, with null, removes the document. A stack has one template, whatever its name. */
  edit({ kind, name }: Pick<Edit, "kind" | "name">, text: string | null, sources: Sources | null): void {
    const isSame = (other: Pick<Edit, "kind" | "name">) =>
      other.kind === kind && (kind === "template" || other.name === name);
    const [{ edits }, stored] = [this.draft.peek(), sources && documentsOf(sources).find(isSame)];
    const earlier = edits.find(isSame);
    const edit = { kind, name, text, base: earlier ? earlier.base : stored?.text ?? null };
    const isIdle = stored ? stored.text === text && stored.name === name : text === null;
    if (earlier ? !isIdle && earlier.text === text && earlier.name === name : isIdle) return;
    const placed = earlier ? edits.map((each) => each === earlier ? edit : each) : [...edits, edit];
    this.change({ edits: isIdle ? edits.filter((each) => each !== earlier) : placed });
  }

  /** Sets a parameter's value or, with undefined, takes back what was typed. */
  type(name: string, text: string | undefined, isSecret = false): void {
    const others = this.draft.peek().values.filter((each) => each.name !== name);
    this.change({ values: text === undefined ? others : [...others, { name, text, isSecret }] });
  }
}

/** The draft for a stack of the current project; with "", for a new stack. */
export function draftOf(stackName: string): DraftStore {
  const { user_id, project, draft_key } = session.peek()!;
  const id = JSON.stringify([user_id, project.id, stackName]);
  if (!inMemory.has(id)) inMemory.set(id, new DraftStore(id, draft_key));
  return inMemory.get(id) as DraftStore;
}

export interface Shown extends Document {
  edit?: Edit;
  /** The stack's own text now. */
  stored?: string;
}

/** The stack's documents with the draft's edits laid over them, in the order in which the server applies them. */
export function documentsWith(edits: Edit[], sources: Sources | null): Shown[] {
  const stored = sources ? documentsOf(sources) : [];
  const editOf = ({ kind, name }: Document) =>
    edits.find((each) => each.kind === kind && (kind === "template" || each.name === name));
  const kept = stored.map((each): Shown => {
    const edit = editOf(each);
    return { kind: each.kind, name: edit?.name ?? each.name, text: edit?.text ?? each.text, edit, stored: each.text };
  });
  const added = edits.filter((edit) => edit.text !== null && !kept.some((each) => each.edit === edit));
  const all = [...kept, ...added.map((edit): Shown => ({ ...edit, text: edit.text!, edit }))];
  return (["template", "environment", "file"] as const).flatMap((kind) => all.filter((each) => each.kind === kind));
}

/** Whether someone else has changed the document in another way since the user began to edit it. */
export const isOvertaken = ({ edit, stored }: Shown): boolean =>
  Boolean(edit) && ![edit!.base, edit!.text].includes(stored ?? null);

export const isTimeoutValid = ({ timeout }: Draft): boolean => /^\s*([1-9]\d{0,6})?\s*$/.test(timeout ?? "");

/** The `request` for `/forms`, `/plans` and `/changes`. The server parses the values. */
export function requestOf(draft: Draft, existing: boolean): object {
  const of = (kind: Kind) => draft.edits.filter((each) => each.kind === kind).map(({ name, text }) => ({ name, text }));
  const typed = draft.values.filter(({ text }) => text !== null);
  return {
    existing,
    edit: {
      template: of("template")[0],
      environments: of("environment"),
      files: Object.fromEntries(of("file").map(({ name, text }) => [name, text])),
      values: Object.fromEntries(typed.map(({ name, text }) => [name, text])),
      cleared: draft.cleared,
    },
    tags: draft.tags?.split(",").map((tag) => tag.trim()).filter(Boolean),
    timeout_mins: draft.timeout === undefined || !isTimeoutValid(draft) ? undefined : Number(draft.timeout),
    rollback: draft.rollback,
  };
}
