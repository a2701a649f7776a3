// The template's parameters as fields.

import type { TargetedEvent } from "preact";
import { useId, useRef } from "preact/hooks";
import { useGet } from "../api/queries.ts";
import { Notice, Prose, Wrapping } from "../widgets/basics.tsx";
import { Value } from "../widgets/values.tsx";
import type { DraftStore } from "./draft.ts";
import type { Form, Given, ParameterField } from "./fields.ts";

interface Choices {
  choices: { value: string; detail: string }[];
  is_complete: boolean;
}

interface ControlProps {
  field: ParameterField;
  text: string;
  hasValue: boolean;
  /** Whether it would have no value if none were typed. */
  isRequired: boolean;
  onType: (text: string) => void;
  attributes: { id: string; "aria-describedby": string; "aria-invalid": boolean };
}

/** A menu that fills the field beside it. The field stays free to type in, for an id or for what is not made yet. */
function CloudChoices({ field, text, onType }: Pick<ControlProps, "field" | "text" | "onType">) {
  const { data, error, isFetching, refetch } = useGet<Choices>(["choices"], { kind: field.choices! }, {
    follows: "key",
  });
  if (error || (data && !data.is_complete && !data.choices.length)) {
    return (
      <small class="error">
        The cloud gave no choices{error ? `: ${error.message}` : "."} Type a name or an id.{" "}
        <button type="button" class="plain" onClick={() => refetch()} aria-busy={isFetching}>Ask again</button>
      </small>
    );
  }
  function choose({ currentTarget: menu }: TargetedEvent<HTMLSelectElement>) {
    if (menu.value) onType(field.type === "comma_delimited_list" ? withItem(text, menu.value) : menu.value);
  }
  const chosen = data?.choices.find(({ value }) => value === text)?.value ?? "";
  return (
    <select aria-label={`Choices for ${field.label ?? field.name}`} value={chosen} onChange={choose}>
      <option value="">
        {!data
          ? "Asking the cloud…"
          : data.is_complete
          ? "Choose…"
          : `Choose from the first ${data.choices.length.toLocaleString("en")}…`}
      </option>
      {data?.choices.map(({ value, detail }) => (
        <option key={value} value={value}>{value}{detail && ` (${detail})`}</option>
      ))}
    </select>
  );
}

function withItem(list: string, item: string): string {
  const open = list.trim().match(/^(\[.*)\]$/s)?.[1].trim();
  if (open) return `${open}${open === "[" ? "" : ", "}${JSON.stringify(item)}]`;
  return list.trim() ? `${list},${item}` : item;
}

function submitOnEnter(event: KeyboardEvent) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  (event.target as HTMLTextAreaElement).form!.requestSubmit();
}

function Control({ field, text, hasValue, isRequired, onType, attributes }: ControlProps) {
  const onInput = (event: TargetedEvent<HTMLSelectElement | HTMLTextAreaElement>) => onType(event.currentTarget.value);
  const isSecret = field.hidden || field.value?.text === null;
  if (field.type === "boolean" && !isRequired && !isSecret) {
    const isOn = /^(true|t|yes|y|on|1)$/i.test(text);
    return <input {...attributes} type="checkbox" role="switch" checked={isOn} onChange={() => onType(`${!isOn}`)} />;
  }
  const allowed = field.type === "boolean" ? ["true", "false"] : field.type !== "comma_delimited_list" && field.allowed;
  if (allowed && !isSecret) {
    return (
      <select {...attributes} value={text} onInput={onInput}>
        {!(hasValue && allowed.includes(text)) && <option value={text}>{hasValue ? text : "Choose…"}</option>}
        {allowed.map((value) => <option key={value} value={value}>{value}</option>)}
      </select>
    );
  }
  // An <input>, even for a password, would drop the line breaks of a key or a script.
  return (
    <>
      <textarea
        {...attributes}
        class={isSecret ? "secret" : undefined}
        rows={1}
        value={text}
        placeholder={isSecret && hasValue && !isRequired ? "Set, and hidden. Type to change it." : undefined}
        inputmode={field.type === "number" ? "decimal" : undefined}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        onInput={onInput}
        onCopy={(event) => isSecret && event.preventDefault()}
        onKeyDown={field.type === "json" ? undefined : submitOnEnter}
      />
      {field.choices && !isSecret && <CloudChoices {...{ field, text, onType }} />}
    </>
  );
}

function Parameter({ field, store, isChecked }: { field: ParameterField; store: DraftStore; isChecked: boolean }) {
  const [id, { values, cleared }, { name }] = [useId(), store.draft.value, field];
  const typed = values.find((each) => each.name === name);
  // The server's answer lags a little behind a reset.
  const isDropped = field.value?.kind === "typed" || (field.value?.kind === "given" && cleared.includes(name));
  const standing = isDropped ? field.fallback : field.value;
  // An answer about a typed value does not say whether the stack has one of its own, so the last other answer counts.
  const isRequired = useRef(false);
  if (field.value?.kind !== "typed") isRequired.current = !field.value;
  const isSecret = field.hidden || field.value?.text === null;
  const isLost = typed?.text === null;
  const isLacking = !typed && !standing && isChecked;
  const error = isLost
    ? "Type it again: the browser does not keep secrets."
    : isLacking
    ? "This needs a value."
    : field.error;

  function onType(text: string) {
    const isTakenBack = text === "" && (isSecret || isRequired.current);
    store.type(name, isTakenBack ? undefined : text, isSecret);
  }

  function reset() {
    if (typed) store.type(name, undefined);
    else {store.change({
        cleared: cleared.includes(name) ? cleared.filter((each) => each !== name) : [...cleared, name],
      });}
    document.getElementById(id)!.focus();
  }

  function empty() {
    store.type(name, "");
    document.getElementById(id)!.focus();
  }

  const offer = (given: Given) => (
    <>Use {given.text !== null && <Value of={given.text.split("\n")[0].slice(0, 24)} />} from {given.origin}</>
  );
  const canBeEmpty = !typed && !standing && !field.allowed && ["string", "comma_delimited_list"].includes(field.type);
  const canFallBack = standing?.kind === "given" && field.fallback;
  return (
    <div class="parameter">
      <div>
        <label for={id}>
          <Wrapping text={field.label || name} />
        </label>
        {field.label && field.label !== name && (
          <code class="muted">
            <Wrapping text={name} />
          </code>
        )}
      </div>
      <div class="cards">
        <div class="control">
          <Control
            field={field}
            text={typed ? typed.text ?? "" : standing?.text ?? ""}
            hasValue={typed ? !isLost : Boolean(standing)}
            isRequired={isRequired.current}
            onType={onType}
            attributes={{ id, "aria-describedby": `${id}-about`, "aria-invalid": Boolean(error) }}
          />
        </div>
        <div id={`${id}-about`} class="about">
          {error && (
            <p class="error">
              <Prose text={error} />
            </p>
          )}
          {field.description && <p>{field.description}</p>}
          <small>
            {[...field.constraints, field.immutable && "It cannot be changed later."].filter(Boolean).map((text) =>
              `${text} `
            )}
            {typed ? "Typed here." : standing ? `From ${standing.origin}.` : "Required."}
          </small>{" "}
          {(typed || cleared.includes(name) || canFallBack) && (
            <button type="button" class="plain" onClick={reset}>
              {typed || cleared.includes(name) ? "Undo" : offer(field.fallback!)}
              <span class="unseen">{` for ${name}`}</span>
            </button>
          )}
          {canBeEmpty && (
            <button type="button" class="plain" onClick={empty}>
              Use an empty value<span class="unseen">{` for ${name}`}</span>
            </button>
          )}
        </div>
      </div>
    </div>
  );
}

/** With `isChecked`, a required field that has no value is marked as an error. */
export function Parameters({ form, store, isChecked }: { form: Form; store: DraftStore; isChecked: boolean }) {
  if (!form.is_readable) {
    return <p class="card padded muted">The fields appear once the template can be read. What you typed is kept.</p>;
  }
  const grouped = new Set(form.groups.flatMap((group) => group.parameters));
  const rest = form.parameters.map(({ name }) => name).filter((name) => !grouped.has(name));
  const groups = [...form.groups, {
    label: grouped.size ? "Other parameters" : null,
    description: null,
    parameters: rest,
  }];
  const fields = new Map(form.parameters.map((field) => [field.name, field]));
  const strays = store.draft.value.values.filter(({ name }) => !fields.has(name));
  return (
    <div class="cards">
      {strays.map(({ name }) => (
        <Notice key={name} tone="warned">
          <div class="line">
            <span>
              You typed a value for <code>{name}</code>, which this template does not have.
            </span>
            <button type="button" class="small" onClick={() => store.type(name, undefined)}>Drop it</button>
          </div>
        </Notice>
      ))}
      {!fields.size && <p class="card padded muted">The template has no parameters.</p>}
      {groups.filter((group) => group.parameters.length).map(({ label, description, parameters }, index) => (
        <div key={index} class="card padded parameters" role="group" aria-label={label ?? "Parameters"}>
          {label && <h3>{label}</h3>}
          {description && <p class="muted">{description}</p>}
          {parameters.filter((name) =>
            fields.has(name)
          ).map((name) => <Parameter key={name} field={fields.get(name)!} store={store} isChecked={isChecked} />)}
        </div>
      ))}
    </div>
  );
}
