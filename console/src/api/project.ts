// Requests to calor's own API, in the project that the page shows.

import { endSession, reenter, reviewSession, session } from "../session/session.ts";
import { type Options, Refusal, send, sleep } from "./http.ts";

export interface ProjectOptions extends Options {
  query?: Record<string, string | number | boolean | undefined>;
}

export async function ask<T>(method: string, steps: string[], options: ProjectOptions = {}): Promise<T> {
  const asker = session.peek();
  if (!asker) throw new Refusal(401, { message: "Your session has ended. Log in again." });
  const given = Object.entries(options.query ?? {}).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([name, value]) => [name, `${value}`]));
  const path = `api/${[asker.project.id, ...steps].map(encodeURIComponent).join("/")}?${search}`.replace(/\?$/, "");
  try {
    return await send<T>(method, path, options).catch(async (error) => {
      if (error.details?.type !== "ProjectNotEntered") throw error;
      await reenter(asker);
      return send<T>(method, path, options);
    });
  } catch (error) {
    if (error instanceof Refusal && error.status === 401) endSession(asker, error.message);
    if (error instanceof Refusal && error.status === 403) await reviewSession(asker);
    throw error;
  }
}

/** `crypto.randomUUID` is missing from pages that came by plain HTTP. */
function newRequestId(): string {
  const digit = () => (crypto.getRandomValues(new Uint8Array(1))[0] % 16).toString(16);
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, digit);
}

/**
 * Sends a request that changes a stack, and repeats it until its outcome is known. The server knows a repeat by its
 * `request_id`, and answers it without starting anything twice.
 */
export async function submit<T>(steps: string[], body: object, signal: AbortSignal, onLost: () => void): Promise<T> {
  const request = { ...body, request_id: newRequestId() };
  for (let attempt = 1;; attempt++) {
    try {
      return await ask<T>("POST", steps, { body: request, signal, patienceS: 30 * attempt });
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      // If a repeat finds the server busy or Keystone away, the first request's outcome is still unknown.
      const isUnknown = error.status === 0 || (attempt > 1 && (error.status >= 500 || error.status === 429));
      if (!isUnknown) throw error;
      onLost();
      await sleep(Math.min(500 * attempt, 5000));
    }
  }
}
