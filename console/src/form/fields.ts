// The server's reading of a draft: the fields that its template asks for, and the values that a plan would use.

import { useEffect, useRef, useState } from "preact/hooks";
import { ask } from "../api/project.ts";
import { type Loading, useLoad } from "../api/queries.ts";
import type { Diagnostic } from "../api/types.ts";
import type { Missing } from "./choosing.ts";
import { type DraftStore, requestOf } from "./draft.ts";

export interface Given {
  /** Null for a secret. */
  text: string | null;
  origin: string;
  kind: "typed" | "given" | "environment" | "default";
}

export interface ParameterField {
  name: string;
  label: string | null;
  description: string | null;
  type: "string" | "number" | "boolean" | "comma_delimited_list" | "json";
  hidden: boolean;
  immutable: boolean;
  value: Given | null;
  /** What applies without the values that were typed, now or earlier. */
  fallback: Given | null;
  allowed: string[] | null;
  constraints: string[];
  choices: string | null;
  error: string | null;
}

export interface Form {
  description: string | null;
  groups: { label: string | null; description: string | null; parameters: string[] }[];
  parameters: ParameterField[];
  missing_files: Missing[];
  unused_files: string[];
  stray_values: string[];
  diagnostics: Diagnostic[];
  is_readable: boolean;
}

const PAUSE_MS = 200;

/** `isCurrent` is false while the answer is about an earlier state of the draft. */
export function useForm(store: DraftStore, stackName: string): { form: Loading<Form>; isCurrent: boolean } {
  const version = store.version.value;
  const [settled, setSettled] = useState(version);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(version), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [version]);

  function load(signal: AbortSignal) {
    // The settings do not affect the fields, and one that is half typed must not hide them.
    const draft = { ...store.draft.peek(), tags: undefined, timeout: undefined };
    return ask<Form>("POST", ["forms"], {
      body: { name: stackName, request: requestOf(draft, Boolean(stackName)) },
      signal,
    });
  }

  const enabled = Boolean(stackName) || store.draft.value.edits.some((each) => each.kind === "template");
  const found = useLoad(["form", stackName, settled], load, { enabled, keepsLast: enabled });
  // If a request fails, the fields must not vanish from under the user's hands.
  const last = useRef(found.data);
  if (!found.error) last.current = found.data;
  const form = { ...found, data: found.data ?? last.current } as Loading<Form>;
  return { form, isCurrent: settled === version && !form.error && !form.isPlaceholderData && !form.isFetching };
}
