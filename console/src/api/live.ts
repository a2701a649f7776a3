// The one way in which pages follow the server: a long poll that ends when something changes, after which every open
// query is read again.

import { signal } from "@preact/signals";
import type { Query } from "@tanstack/preact-query";
import { sleep } from "./http.ts";
import { ask } from "./project.ts";
import { client } from "./queries.ts";

const WAIT_S = 10;
const SLACK_S = 5;
const RETRY_MS = 1500;

export const connection = signal<{ heardAt: number | null; trouble: Error | null }>({ heardAt: null, trouble: null });

async function readAgain(hasChanged: boolean): Promise<void> {
  const predicate = ({ meta, state }: Query) =>
    meta?.follows !== "key" && (hasChanged || meta?.follows === "time" || state.status === "error");
  // An answer that is on its way may be from before the change.
  await client.cancelQueries({ predicate });
  await client.invalidateQueries({ predicate });
}

/** Browsers allow six connections to a host, so a hidden tab gives up its own. */
function whileVisible<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T | null> {
  const turn = new AbortController();
  const both = AbortSignal.any([signal, turn.signal]);
  document.addEventListener("visibilitychange", () => turn.abort(), { signal: both });
  const ended = new Promise<null>((resolve) => both.addEventListener("abort", () => resolve(null)));
  return Promise.race(document.hidden ? [ended] : [ended, work(both)]).finally(() => turn.abort());
}

/**
 * Follows one stack, or else the project's list, until `signal` aborts. Pages read nothing before `onReady`, so that
 * no change falls between their first answers and the first stamp.
 */
export async function follow(stack: string | undefined, signal: AbortSignal, onReady: () => void): Promise<void> {
  let seen: string | undefined;
  let isFirst = true;
  while (!signal.aborted) {
    // After trouble, do not wait for a change before saying that the server is back.
    const query = { stack, wait: WAIT_S, seen: connection.peek().trouble ? undefined : seen };
    const poll = (signal: AbortSignal) =>
      ask<{ stamp: string }>("GET", ["watch"], { query, signal, patienceS: WAIT_S + SLACK_S });
    try {
      const reply = await (isFirst ? poll(signal) : whileVisible(signal, poll));
      if (!reply || signal.aborted) continue;
      const began = Date.now();
      connection.value = { heardAt: began, trouble: null };
      if (!isFirst) await readAgain(reply.stamp !== seen);
      seen = reply.stamp;
      onReady();
      // A large stack that changes all the time would otherwise be read without a break.
      await sleep(Math.min(200 + Date.now() - began, 1000));
    } catch (error) {
      if (signal.aborted) return;
      connection.value = { ...connection.peek(), trouble: error as Error };
      onReady();
      await sleep(RETRY_MS);
    }
    isFirst = false;
  }
}
