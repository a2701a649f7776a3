// What stands around every page: the login, the project, and following the server.

import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { address, amendAddress, link, queryValue } from "../address.ts";
import { follow } from "../api/live.ts";
import type { Session } from "../api/types.ts";
import { Login } from "../session/Login.tsx";
import { enterProject, session, sessionNote } from "../session/session.ts";
import { Empty, Notice, Working } from "../widgets/basics.tsx";
import { Bar, ConnectionTrouble } from "./Bar.tsx";
import { Routes } from "./Routes.tsx";

function Following({ stack, children }: { stack?: string; children: ComponentChildren }) {
  const [isReady, setReady] = useState(false);
  useLayoutEffect(() => {
    const visit = new AbortController();
    follow(stack, visit.signal, () => setReady(true));
    return () => visit.abort();
  }, []);
  return isReady ? children : <Working>Loading</Working>;
}

/** Shown while the address names another project than the session's. */
function Entering({ project, from }: { project: string; from: Session }) {
  const [failure, setFailure] = useState("");
  useEffect(() => {
    if (project) enterProject(project).catch((error) => setFailure(error.message));
    else amendAddress({ project: from.project.id });
  }, []);
  if (!failure) return <Working>Loading</Working>;
  return (
    <Empty title="This address is in a project that you cannot open" level={1}>
      <p>{failure}</p>
      <a href={link([], { project: from.project.id })}>See the stacks of {from.project.name}</a>
    </Empty>
  );
}

function Frame({ current }: { current: Session }) {
  const main = useRef<HTMLElement>(null);
  const [project, { steps }] = [queryValue("project"), address.value];
  const stack = steps[0] === "stacks" ? steps[1] : undefined;
  // Selecting a resource changes only the fourth step, and must not move the focus.
  const page = [project, steps[0], steps[1], steps[2] ?? "graph", steps[2] === "change" && steps[3]].join("/");
  useEffect(() => {
    if (!document.activeElement?.closest(".tabs")) main.current!.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page]);
  return (
    <>
      <Bar current={current} onSkip={() => main.current!.focus()} />
      <main tabIndex={-1} ref={main}>
        {project === current.project.id && <ConnectionTrouble />}
        {project === current.project.id
          ? (
            <Following stack={stack} key={`${project}/${stack}`}>
              <Routes />
            </Following>
          )
          : <Entering project={project} from={current} key={project} />}
      </main>
    </>
  );
}

export function App() {
  if (session.value) return <Frame current={session.value} key={session.value.user_id} />;
  if (session.value === null) return <Login />;
  return (
    <main class="login">
      {sessionNote.value && <Notice tone="failed">{sessionNote.value} Trying again.</Notice>}
      <Working>Loading</Working>
    </main>
  );
}
