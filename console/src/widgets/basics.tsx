// The small parts that pages share.

import { type ComponentChildren, Fragment } from "preact";
import { useId } from "preact/hooks";
import { moment } from "../format.ts";
import type { Look, Tone } from "../status.ts";

interface Parent {
  children?: ComponentChildren;
}

export const Badge = ({ tone, children }: Parent & { tone: Tone | "accent" }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const Tags = ({ tags }: { tags: string[] }) => (
  <>{tags.map((tag) => <Badge key={tag} tone="idle">{tag}</Badge>)}</>
);

export const Status = ({ look }: { look: Look }) => <span class={`status ${look.tone}`}>{look.label}</span>;

export const When = ({ time }: { time: string | null }) =>
  time ? <time dateTime={time} title={time}>{moment(time)}</time> : null;

export const Notice = ({ tone, children }: Parent & { tone: Tone }) => (
  <div class={`notice ${tone}`} role={tone === "failed" ? "alert" : "status"}>{children}</div>
);

export const Working = ({ children }: Parent) => <p class="working" role="status">{children}</p>;

export function Empty({ title, level = 2, children }: Parent & { title: string; level?: 1 | 2 }) {
  return <div class="card empty">{level === 1 ? <h1>{title}</h1> : <h2>{title}</h2>}{children}</div>;
}

export function Section({ title, children }: Parent & { title: string }) {
  return (
    <section>
      <h2>{title}</h2>
      {children}
    </section>
  );
}

/** The server's sentences put names in backticks. */
export function Prose({ text }: { text: string }) {
  return <>{text.split(/`([^`\n]+)`/).map((part, index) => index % 2 ? <code key={index}>{part}</code> : part)}</>;
}

const LONGEST_WORD = 24;

/** A name or a value that wraps after punctuation, and inside a word only if that word is very long. */
export function Wrapping({ text }: { text: string }) {
  if (text.length <= LONGEST_WORD) return <span class="whole">{text}</span>;
  const words = text.split(/(?<=[_/,&=]|::)/);
  const isUnbroken = words.some((word) => /\S{37}/.test(word));
  const parts = words.map((word, index) => (
    <Fragment key={index}>
      {word}
      <wbr />
    </Fragment>
  ));
  return <span class={isUnbroken ? "anywhere" : undefined}>{parts}</span>;
}

/** Pairs of a name and what to show for it. A pair with nothing to show is left out. */
export function Facts({ pairs }: { pairs: [string, ComponentChildren][] }) {
  const shown = pairs.filter(([, content]) => content && !(Array.isArray(content) && !content.length));
  return (
    <dl class="facts">
      {shown.map(([name, content]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>{content}</dd>
        </Fragment>
      ))}
    </dl>
  );
}

export interface FieldProps {
  id: string;
  "aria-describedby"?: string;
}

export function Field(
  { label, hint, children }: { label: string; hint?: string; children: (field: FieldProps) => ComponentChildren },
) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": hint && `${id}-hint` })}
      {hint && (
        <small id={`${id}-hint`}>
          <Prose text={hint} />
        </small>
      )}
    </div>
  );
}

export function Menu({ label, children }: Parent & { label: ComponentChildren }) {
  const close = (menu: HTMLDetailsElement) => {
    menu.querySelector("summary")!.focus();
    menu.open = false;
  };
  return (
    <details
      class="menu"
      onKeyDown={(event) => event.key === "Escape" && close(event.currentTarget)}
      onClick={(event) => (event.target as Element).closest("a, button") && close(event.currentTarget)}
      onFocusOut={({ currentTarget, relatedTarget }) => {
        if (relatedTarget && !currentTarget.contains(relatedTarget as Node)) currentTarget.open = false;
      }}
    >
      <summary>{label}</summary>
      <div class="card">{children}</div>
    </details>
  );
}

export function Chips({ names, most = 12 }: { names: string[]; most?: number }) {
  return (
    <>
      {names.slice(0, most).map((name) => <code key={name} class="chip">{name}</code>)}
      {names.length > most && (
        <details>
          <summary>and {names.length - most} more</summary>
          <code>{names.slice(most).join(", ")}</code>
        </details>
      )}
    </>
  );
}

export const chips = (names: string[] = []) => names.length > 0 && <Chips names={names} />;
