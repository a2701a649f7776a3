// Showing errors, and answers that have not come yet.

import type { ComponentChildren } from "preact";
import { Refusal } from "../api/http.ts";
import { connection } from "../api/live.ts";
import type { Loading } from "../api/queries.ts";
import type { Diagnostic, Position } from "../api/types.ts";
import { anOperation, counted } from "../format.ts";
import { Notice, Prose, When, Working } from "./basics.tsx";

const MOST_ERRORS = 50;

/** Where in a template something is written, with the line itself if it is known. `href` opens the file there. */
export function Place({ at: { file, line, column, path, text }, href }: { at: Position; href?: string }) {
  const where = [file, line, column].filter(Boolean).join(":");
  if (!where && !path) return null;
  const caret = column ? `\n${" ".repeat(`${line}`.length + 1 + column)}^` : "";
  return (
    <div class="place">
      <p>{href ? <a href={href}>{where}</a> : where}{path && `${where && ", "}in ${path}`}</p>
      {text && <pre tabIndex={0}><span class="muted">{`${line}  `}</span>{text}<b>{caret}</b></pre>}
    </div>
  );
}

interface FindingsProps {
  all: Diagnostic[];
  lineOf?: (found: Diagnostic) => string | undefined;
}

/** Each error is shown with its line. Warnings share one short list, so that they do not bury what follows. */
export function Findings({ all, lineOf }: FindingsProps) {
  const [errors, warnings] = ["error", "warning"].map((severity) => all.filter((each) => each.severity === severity));
  const warning = (found: Diagnostic, index: number) => (
    <li key={index}>
      <Prose text={found.message} />
      {found.plain_hint && (
        <>
          ; <Prose text={found.plain_hint} />
        </>
      )}
      <Place at={{ file: found.file, line: found.line }} href={lineOf?.(found)} />
    </li>
  );
  return (
    <>
      {errors.slice(0, MOST_ERRORS).map((found, index) => (
        <Notice key={index} tone="failed">
          <p>
            <strong>
              <Prose text={found.message} />
            </strong>{" "}
            <code class="muted">{found.code}</code>
          </p>
          <Place at={found} href={lineOf?.(found)} />
          {found.plain_hint && (
            <p>
              Hint: <Prose text={found.plain_hint} />
            </p>
          )}
        </Notice>
      ))}
      {errors.length > MOST_ERRORS && (
        <Notice tone="failed">And {counted(errors.length - MOST_ERRORS, "more error")}.</Notice>
      )}
      {warnings.length > 0 && (
        <Notice tone="warned">
          <strong>{counted(warnings.length, "warning")}</strong>
          <ul class="warnings">{warnings.map(warning)}</ul>
        </Notice>
      )}
    </>
  );
}

interface Deed {
  user: string | null;
  action: string;
  time: string;
  is_stop?: boolean;
}

export function Overtaken({ user, action, time, is_stop }: Deed) {
  const deed = is_stop ? "stopped an operation" : `began ${anOperation(action)}`;
  return (
    <>
      {user ?? "calor"} {deed} on <When time={time} />.
    </>
  );
}

export function Refused({ error, children }: { error: Error; children?: ComponentChildren }) {
  const { diagnostics = [], changed_by } = error instanceof Refusal ? error.details : {};
  if (diagnostics.length) {
    return (
      <>
        <Findings all={diagnostics} />
        {children}
      </>
    );
  }
  return (
    <Notice tone="failed">
      <p>
        {changed_by
          ? (
            <>
              Nothing was done, because the stack has changed. <Overtaken {...changed_by} />
            </>
          )
          : <Prose text={error.message} />}
      </p>
      {children}
    </Notice>
  );
}

interface Props<T> {
  from: Loading<T>;
  says?: string;
  children: (data: T) => ComponentChildren;
}

/** If reading something again fails, the last answer stays, beneath the error. */
export function Loaded<T>({ from, says = "Loading", children }: Props<T>) {
  const hasData = from.data !== undefined;
  const isExplained = hasData && connection.value.trouble;
  return (
    <>
      {from.error && !isExplained && (
        <Refused error={from.error}>
          <div class="toolbar">
            {hasData && <span>What follows may be out of date.</span>}
            <button type="button" class="small" onClick={() => from.refetch()} aria-busy={from.isFetching}>
              Try again
            </button>
          </div>
        </Refused>
      )}
      {hasData ? children(from.data!) : !from.error && <Working>{says}</Working>}
    </>
  );
}
