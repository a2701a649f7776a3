// The form's template, environments and files: choosing them, and editing them in place.

import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { address, amendAddress, link } from "../address.ts";
import type { Sources } from "../api/types.ts";
import { Badge, Notice, Wrapping } from "../widgets/basics.tsx";
import { Diff } from "../widgets/Diff.tsx";
import { type Document, Documents, queryFor, wantedLine } from "../widgets/Documents.tsx";
import { Editor } from "../widgets/Editor.tsx";
import { Findings } from "../widgets/errors.tsx";
import { replace, setTemplate, sourceOf, supply, take } from "./choosing.ts";
import { documentsWith, type DraftStore, isOvertaken, type Shown } from "./draft.ts";
import type { Form } from "./fields.ts";

interface Props {
  store: DraftStore;
  sources: Sources | null;
  form: Form | undefined;
}

interface PickerProps {
  onPick: (files: File[]) => void;
  takes: "file" | "files" | "folder";
  children: ComponentChildren;
}

function Picker({ onPick, takes, children }: PickerProps) {
  return (
    <label class={takes === "file" ? "button small" : "button"}>
      <input
        class="unseen"
        type="file"
        multiple={takes !== "file"}
        {...{ webkitdirectory: takes === "folder" }}
        onChange={({ currentTarget: input }) => {
          if (input.files!.length) onPick([...input.files!]);
          input.value = ""; // So that the same file can be chosen again after an edit.
        }}
      />
      {children}
    </label>
  );
}

function Conflict({ store, document }: { store: DraftStore; document: Shown }) {
  const [{ edits }, { edit, stored = null }] = [store.draft.value, document];
  const keepMine = () => store.change({ edits: edits.map((each) => each === edit ? { ...each, base: stored } : each) });
  return (
    <Notice tone="failed">
      <p>
        Someone has changed <code>{document.name}</code> since you began to edit it. Your text would undo this:
      </p>
      <Diff old={edit!.base ?? ""} now={stored ?? ""} label={document.name} />
      <div class="actions">
        <button type="button" class="small" onClick={keepMine}>Keep my text</button>
        <button
          type="button"
          class="small"
          onClick={() => store.change({ edits: edits.filter((each) => each !== edit) })}
        >
          Use theirs
        </button>
      </div>
    </Notice>
  );
}

function OpenDocument(
  { store, sources, form, document, onReplace }: Props & { document: Shown; onReplace: (file: File) => void },
) {
  const { name, kind, text, edit, stored } = document;
  const undo = () => store.change({ edits: store.draft.value.edits.filter((each) => each !== edit) });
  const isRemoved = edit?.text === null;
  return (
    <>
      <div class="toolbar">
        <span class="muted spacer">{isRemoved && "The stack will no longer have this."}</span>
        {edit && stored !== undefined && <button type="button" class="small" onClick={undo}>Undo my changes</button>}
        <Picker takes="file" onPick={([file]) => onReplace(file)}>
          Replace
        </Picker>
        {!isRemoved && (kind !== "template" || !sources) && (
          <button
            type="button"
            class="small"
            onClick={() => store.edit(document, null, sources)}
          >
            Remove
          </button>
        )}
      </div>
      {!isRemoved && (
        <Editor
          key={`${kind} ${name}`}
          name={name}
          text={text}
          onChange={(typed) => store.edit(document, typed, sources)}
          diagnostics={form?.diagnostics}
          line={wantedLine()}
        />
      )}
    </>
  );
}

function Offered({ store, sources }: Props) {
  const offered = store.draft.value.offered.filter(({ kind }) => kind !== "file");
  if (!offered.length) return null;

  function use(document: Document) {
    if (document.kind === "template") return setTemplate(store, sources, document);
    store.edit(document, document.text, sources);
    store.change({ offered: store.draft.value.offered.filter((each) => each !== document) });
  }

  return (
    <div class="offered">
      <p class="caption">Also among the chosen files</p>
      {offered.map((document) => (
        <button key={document.name} type="button" class="small" onClick={() => use(document)}>
          {document.kind === "template" ? "Use the template" : "Add the environment"}{" "}
          <code>
            <Wrapping text={document.name} />
          </code>
        </button>
      ))}
    </div>
  );
}

function freeName(stem: string, documents: Shown[]): string {
  for (let number = 1;; number++) {
    const name = `${stem}${number > 1 ? `-${number}` : ""}.yaml`;
    if (!documents.some((each) => each.name === name)) return name;
  }
}

interface EditorProps extends Props {
  /** Whether `form` is about the draft as it is now. */
  isCurrent: boolean;
  /** It is told while chosen files are being read. */
  onBusy: (isBusy: boolean) => void;
}

export function SourceEditor({ store, sources, form, isCurrent, onBusy }: EditorProps) {
  const [problem, setProblem] = useState("");
  const onError = (error: Error) => setProblem(error.message);
  const documents = documentsWith(store.draft.value.edits, sources);
  const missing = form?.missing_files ?? [];
  const wanted = missing.filter(({ name }) => !documents.some((each) => each.kind === "file" && each.name === name));
  const lacking = wanted.filter(({ name }) => !sourceOf(store, name));
  const listed = new Set([...documents, ...store.draft.value.offered].map(({ name }) => name));
  const loose = [...store.spare.value].filter(([name, file]) => !file.webkitRelativePath && !listed.has(name));
  const idle = wanted.length || form?.is_readable === false ? [] : loose.map(([, file]) => file);
  // A typed value that the template lacks has a notice of its own among the fields.
  const findings = form?.diagnostics.filter(({ code, file }) => code !== "undeclared-parameter" || file) ?? [];
  useEffect(() => void (isCurrent && supply(store, wanted).catch(onError)), [form, isCurrent]);

  function watch(reading: Promise<void>) {
    setProblem("");
    onBusy(true);
    reading.catch(onError).finally(() => onBusy(false));
  }

  const onPick = (files: File[]) => watch(take(store, sources, files, missing));

  function write(kind: Document["kind"], name: string, text: string) {
    store.edit({ kind, name }, text, sources);
    amendAddress({ file: name, kind, line: "1" });
  }

  function mark({ name, kind, edit, stored }: Shown) {
    const hasErrors = form?.diagnostics.some((each) => each.file === name && each.severity === "error");
    const state = edit?.text === null ? "removed" : edit && sources && (stored === undefined ? "new" : "edited");
    return (
      <>
        {hasErrors && <Badge tone="failed">errors</Badge>}
        {state && <Badge tone="accent">{state}</Badge>}
        {kind === "file" && form?.unused_files.includes(name) && <Badge tone="idle">unused</Badge>}
      </>
    );
  }

  return (
    <div class="cards">
      <div class="toolbar">
        <Picker takes="files" onPick={onPick}>Choose files</Picker>
        <Picker takes="folder" onPick={onPick}>Choose a folder</Picker>
        {documents[0]?.kind === "template"
          ? (
            <button
              type="button"
              onClick={() => write("environment", freeName("environment", documents), "parameters:\n")}
            >
              Write an environment
            </button>
          )
          : (
            <button type="button" onClick={() => write("template", "template.yaml", "")}>
              Write or paste a template
            </button>
          )}
        <span class="muted">Only the files that the template and its environments mention are sent.</span>
      </div>
      {problem && <Notice tone="failed">{problem}</Notice>}
      {documents.filter(isOvertaken).map((each) => <Conflict key={each.name} store={store} document={each} />)}
      {documents.length > 0 && (
        <Documents documents={documents} mark={mark}>
          {(document) => (
            <OpenDocument
              {...{ store, sources, form, document }}
              onReplace={(file) => watch(replace(store, sources, document, file))}
            />
          )}
        </Documents>
      )}
      <Offered {...{ store, sources, form }} />
      {lacking.map(({ name }) => (
        <Notice key={name} tone="warned">
          <div class="line">
            <span>
              <code>{name}</code> is mentioned, and is missing. Choose it, or its folder.
            </span>
            <button type="button" class="small" onClick={() => write("file", name, "")}>Write it</button>
          </div>
        </Notice>
      ))}
      {idle.length > 0 && (
        <Notice tone="warned">
          <div class="line">
            <span>Nothing uses {idle.map((file) => file.name).join(", ")}.</span>
            <button
              type="button"
              class="small"
              onClick={() =>
                store.spare.value = new Map([...store.spare.value].filter(([, file]) => !idle.includes(file)))}
            >
              Drop
            </button>
          </div>
        </Notice>
      )}
      <Findings
        all={findings}
        lineOf={(found) => found.file ? link(address.value.steps, queryFor(found)) : undefined}
      />
    </div>
  );
}
