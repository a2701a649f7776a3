// Who is logged in, and to which project.

import { batch, signal } from "@preact/signals";
import { address, link, replaceAddress } from "../address.ts";
import { Refusal, send } from "../api/http.ts";
import type { Session } from "../api/types.ts";
import { forgetDrafts } from "../form/storage.ts";

/** Undefined until the server has said whether there is a session. */
export const session = signal<Session | null | undefined>(undefined);
/** Why the user must log in, or why the session could not be read. */
export const sessionNote = signal("");

export const mayChange = (): boolean => Boolean(session.value?.may_change);
const wantedProject = (): string => address.peek().query.get("project") ?? "";

export async function resumeSession(): Promise<void> {
  try {
    session.value = await send<Session>("GET", `session?${new URLSearchParams({ project_id: wantedProject() })}`);
  } catch (error) {
    // If the server or Keystone is only away, the session may still be good.
    const isEnded = error instanceof Refusal && error.status === 401;
    sessionNote.value = isEnded ? "" : (error as Error).message;
    if (isEnded) session.value = null;
    else setTimeout(resumeSession, 2000);
  }
}

/** After a refusal: the user's roles may have changed since the session was read. */
export async function reviewSession(asker: Session): Promise<void> {
  try {
    const now = await send<Session>("GET", `session?${new URLSearchParams({ project_id: asker.project.id })}`);
    const differs = now.project.id !== asker.project.id || now.may_change !== asker.may_change;
    if (differs && session.peek() === asker) session.value = now;
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) endSession(asker, error.message);
  }
}

// All tabs share the cookies, so a login or a logout in one changes who the others act as.
const otherTabs = new BroadcastChannel("calor session");
otherTabs.onmessage = resumeSession;

/** Without a project in `proof`, this enters the one of the page's address. */
export async function logIn(proof: Record<string, string>): Promise<void> {
  const body = proof.project ? proof : { ...proof, project: wantedProject(), or_any: true };
  const begun = await send<Session>("POST", "session", { body });
  otherTabs.postMessage(null);
  batch(() => {
    const isElsewhere = proof.project && wantedProject() && wantedProject() !== begun.project.id;
    if (isElsewhere) replaceAddress(link([], { project: begun.project.id }));
    session.value = begun;
  });
}

export async function enterProject(project_id: string): Promise<void> {
  const asker = session.peek()!;
  try {
    const entered = await send<Session>("PUT", "session", { body: { project_id } });
    if (wantedProject() === project_id) session.value = entered;
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) endSession(asker, error.message);
    throw error;
  }
}

/** The cookie holds tokens for only a few projects, so other tabs can push this one's out. */
export const reenter = (asker: Session): Promise<void> => enterProject(asker.project.id);

/** `asker` is the session that a refused request was made in. A later login is left alone. */
export function endSession(asker: Session, note: string): void {
  if (session.peek() !== asker) return;
  batch(() => {
    sessionNote.value = note;
    session.value = null;
  });
}

export async function logOut(): Promise<void> {
  const { revoked } = await send<{ revoked: boolean }>("DELETE", "session");
  otherTabs.postMessage(null);
  batch(() => {
    session.value = null;
    sessionNote.value = revoked ? "" : "You are logged out. Keystone has not revoked your tokens yet.";
    replaceAddress("#/");
  });
  forgetDrafts();
}
