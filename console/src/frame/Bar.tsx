import { useState } from "preact/hooks";
import { link } from "../address.ts";
import { Refusal } from "../api/http.ts";
import { connection } from "../api/live.ts";
import type { Session } from "../api/types.ts";
import { moment, timeOfDay } from "../format.ts";
import { logOut } from "../session/session.ts";
import { Menu, Notice } from "../widgets/basics.tsx";
import { switchTheme } from "./theme.ts";

function Heard() {
  const { heardAt, trouble } = connection.value;
  if (!heardAt) return null;
  return (
    <span class={`heard status ${trouble ? "failed" : "good"}`}>
      {trouble ? "Last heard" : "Live, heard"} at {timeOfDay(heardAt)}
    </span>
  );
}

export function ConnectionTrouble() {
  const { heardAt, trouble } = connection.value;
  if (!trouble) return null;
  const isUnreachable = trouble instanceof Refusal && trouble.status === 0;
  return (
    <div class="trouble">
      <Notice tone="failed">
        <p>
          <strong>{isUnreachable ? "Cannot reach the server." : "Cannot follow the server."}</strong>{" "}
          {!isUnreachable && `${trouble.message} `}
          {heardAt && `This page shows how things were on ${moment(heardAt)}. `}Trying again.
        </p>
      </Notice>
    </div>
  );
}

function Projects({ current }: { current: Session }) {
  const others = current.projects.filter((each) => each.id !== current.project.id);
  const name = (
    <>
      <span class="muted">Project</span> <strong>{current.project.name}</strong>
    </>
  );
  if (!others.length) return <span>{name}</span>;
  return (
    <Menu label={name}>{others.map(({ id, name }) => <a key={id} href={link([], { project: id })}>{name}</a>)}</Menu>
  );
}

export function Bar({ current, onSkip }: { current: Session; onSkip: () => void }) {
  const [failure, setFailure] = useState("");
  return (
    <header class="bar">
      <button type="button" class="skip" onClick={onSkip}>Skip to the page</button>
      <a class="brand" href={link([], { project: current.project.id })}>
        <img src="static/icon.svg" alt="" />calor
      </a>
      <Projects current={current} />
      <span class="spacer" />
      <Heard />
      <span class="muted user">{current.user}{!current.may_change && " (read only)"}</span>
      <button type="button" class="quiet" onClick={switchTheme} aria-label="Switch between light and dark">
        <span class="half-moon" />
      </button>
      <button type="button" class="quiet" onClick={() => logOut().catch((error) => setFailure(error.message))}>
        Log out
      </button>
      {failure && <Notice tone="failed">You are still logged in. {failure}</Notice>}
    </header>
  );
}
