// The form for a new stack or a change.

import { useEffect, useRef, useState } from "preact/hooks";
import { go, link } from "../address.ts";
import { useGet } from "../api/queries.ts";
import type { Sources, Stack } from "../api/types.ts";
import { Page } from "../frame/Page.tsx";
import { lookOfFailure } from "../status.ts";
import { Field, Notice, Section, Working } from "../widgets/basics.tsx";
import { Loaded, Overtaken } from "../widgets/errors.tsx";
import { sourceOf } from "./choosing.ts";
import { documentsWith, type Draft, draftOf, type DraftStore, isBlank, isOvertaken, isTimeoutValid } from "./draft.ts";
import { useForm } from "./fields.ts";
import { Parameters } from "./Parameters.tsx";
import { SourceEditor } from "./SourceEditor.tsx";

export const formSteps = (stack: Stack | null): string[] => stack ? ["stacks", stack.name, "change"] : ["new"];

/** Why a draft cannot be planned, as far as the page alone can tell. */
export function obstacleTo(draft: Draft, sources: Sources | null): string {
  const documents = documentsWith(draft.edits, sources);
  const [lost, contested] = [draft.values.find(({ text }) => text === null), documents.find(isOvertaken)];
  if (!sources && !draft.name.trim()) return "Give the stack a name.";
  if (documents[0]?.kind !== "template") return "Choose a template, or write one.";
  if (lost) return `Type ${lost.name} again: the browser does not keep secrets.`;
  if (contested) return `Someone else has changed ${contested.name}. Choose whose text to keep.`;
  return isTimeoutValid(draft) ? "" : "The timeout must be a whole number of minutes, or empty.";
}

function Settings({ store, sources }: { store: DraftStore; sources: Sources | null }) {
  const draft = store.draft.value;
  const {
    tags = sources?.tags.join(", ") ?? "",
    timeout = `${sources?.timeout_mins ?? ""}`,
    rollback = sources?.rollback,
  } = draft;
  return (
    <div class="card padded sections">
      <div class="pair">
        <Field label="Tags" hint="Separated by commas.">
          {(field) => (
            <input
              {...field}
              value={tags}
              onInput={(event) => store.change({ tags: event.currentTarget.value })}
            />
          )}
        </Field>
        <Field label="Timeout in minutes" hint="If empty, the server's own limit applies.">
          {(field) => (
            <input
              {...field}
              inputmode="numeric"
              value={timeout}
              aria-invalid={!isTimeoutValid(draft)}
              onInput={(event) => store.change({ timeout: event.currentTarget.value })}
            />
          )}
        </Field>
      </div>
      <label class="check">
        <input
          type="checkbox"
          role="switch"
          checked={Boolean(rollback)}
          onChange={() => store.change({ rollback: !rollback })}
        />
        Roll back if it fails
      </label>
    </div>
  );
}

function StackNotes({ stack: { id, revision, operation, failure }, store }: { stack: Stack; store: DraftStore }) {
  if (!operation.is_done) {
    return (
      <Notice tone="warned">
        <p>
          <Overtaken {...operation} time={operation.began} /> It is still running.
        </p>
      </Notice>
    );
  }
  if (!failure) return null;
  const shown = failure.rollback === "COMPLETE" && failure.action === "UPDATE"
    ? "what the stack went back to"
    : "what was last asked for";
  const { applied } = store;
  const isUndone = failure.rollback && applied?.stackId === id && applied.revision === revision;
  return (
    <Notice tone="warned">
      <div class="line">
        <span>
          {lookOfFailure(failure).label}.{" "}
          {isBlank(store.draft.value) ? "This form shows" : "Your changes here are made to"} {shown}.
        </span>
        {isUndone && isBlank(store.draft.value) && (
          <button
            type="button"
            class="small"
            onClick={() => store.change(applied.draft)}
          >
            Bring back my changes
          </button>
        )}
      </div>
    </Notice>
  );
}

function DraftForm({ stack, sources }: { stack: Stack | null; sources: Sources | null }) {
  const store = draftOf(stack?.name ?? "");
  const draft = store.draft.value;
  const { form, isCurrent } = useForm(store, stack?.name ?? "");
  const [isReading, setReading] = useState(false);
  const [phase, setPhase] = useState<"typing" | "submitted" | "refused">("typing");
  const element = useRef<HTMLFormElement>(null);

  const isSettled = isCurrent && !form.data?.missing_files.some(({ name }) => sourceOf(store, name));
  const isWaiting = isReading || (form.isEnabled && !form.error && !isSettled);
  const fault = form.data?.parameters.find((field) => field.error || !field.value);
  const obstacle = obstacleTo(draft, sources) ||
    (fault && isCurrent ? `Check the value of ${fault.label || fault.name}.` : "");

  // A plan is made only once the server has read the last keystroke, so that it uses what the form shows.
  useEffect(() => {
    if (phase === "refused") element.current!.querySelector<HTMLElement>("[aria-invalid=true]")?.focus();
  }, [phase]);
  useEffect(() => {
    if (phase !== "submitted" || isWaiting) return;
    if (obstacle) setPhase("refused");
    else go(link([...formSteps(stack), "plan"]));
  }, [phase, isWaiting]);

  const onSubmit = (event: Event) => {
    event.preventDefault();
    setPhase("submitted");
  };
  // A new stack begins with its template. Most changes are of a parameter, so those come first.
  const editor = (
    <Section title="Template">
      <SourceEditor store={store} sources={sources} form={form.data} isCurrent={isCurrent} onBusy={setReading} />
    </Section>
  );
  return (
    <form class="sections" onSubmit={onSubmit} ref={element} noValidate>
      {stack ? <StackNotes stack={stack} store={store} /> : (
        <div class="card padded">
          <Field label="Stack name" hint="Letters, digits and _ . -, starting with a letter.">
            {(field) => (
              <input
                {...field}
                value={draft.name}
                aria-invalid={phase === "refused" && !draft.name.trim()}
                autocomplete="off"
                autocapitalize="off"
                spellcheck={false}
                onInput={(event) => store.change({ name: event.currentTarget.value })}
              />
            )}
          </Field>
        </div>
      )}
      {!stack && editor}
      {form.isEnabled && (
        <Section title="Parameters">
          <Loaded from={form}>
            {(read) => (
              <div class="cards">
                {read.description && <p class="muted">{read.description}</p>}
                <Parameters form={read} store={store} isChecked={phase !== "typing"} />
              </div>
            )}
          </Loaded>
        </Section>
      )}
      {stack && editor}
      <Section title="Settings">
        <Settings store={store} sources={sources} />
      </Section>
      <div class="card decision">
        {phase === "refused" && obstacle && <Notice tone="failed">{obstacle}</Notice>}
        {!store.isKept.value && (
          <Notice tone="warned">This is too large for the browser to keep, so a reload would lose it.</Notice>
        )}
        <div class="toolbar">
          {phase === "submitted" ? <Working>Checking</Working> : <span class="muted">Planning changes nothing.</span>}
          <span class="spacer" />
          {!isBlank(draft) && (
            <button
              type="button"
              onClick={() => confirm("Discard what you have typed and chosen?") && store.discard()}
            >
              Discard
            </button>
          )}
          <button type="submit" class="primary">Review the plan</button>
        </div>
      </div>
    </form>
  );
}

export const useSources = (stack: Stack | null) =>
  useGet<Sources>(["stacks", stack?.name ?? "", "sources"], undefined, { enabled: Boolean(stack) });

export function FormPage({ stack }: { stack: Stack | null }) {
  const sources = useSources(stack);
  return (
    <Page title={stack ? "Change" : "New stack"} under={stack?.name ?? ""} class="narrow">
      {stack
        ? <Loaded from={sources}>{(found) => <DraftForm stack={stack} sources={found} />}</Loaded>
        : <DraftForm stack={null} sources={null} />}
    </Page>
  );
}
