// Showing errors, and answers that have not come yet.

import type { ComponentChildren } from "preact";
import { Refusal } from "../api/http.ts";
import { connection } from "../api/live.ts";
import type { Loading } from "../api/queries.ts";
import type { Diagnostic, Position } from "../api/types.ts";
import { anOperation } from "../format.ts";
import { Notice, Prose, When, Working } from "./basics.tsx";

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

export function Finding({ found, href, children }: { found: Diagnostic; href?: string; children?: ComponentChildren }) {
  return (
    <Notice tone={found.severity === "error" ? "failed" : "warned"}>
      <p>
        <strong>
          <Prose text={found.message} />
        </strong>{" "}
        <code class="muted">{found.code}</code>
      </p>
      <Place at={found} href={href} />
      {found.plain_hint && (
        <p>
          Hint: <Prose text={found.plain_hint} />
        </p>
      )}
      {children}
    </Notice>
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
    return <>{diagnostics.map((found, index) => <Finding key={index} found={found} />)}{children}</>;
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
