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
  // An answer that is on its way may be from before the change. Invalidating drops it, unless it is a query's first.
  await client.cancelQueries({ predicate: (query) => predicate(query) && query.state.data === undefined });
  await client.invalidateQueries({ predicate });
}

/** Gives the stamp once it differs from `seen`, or after a while. */
async function watch(stack: string | undefined, seen: string | undefined, signal: AbortSignal): Promise<string> {
  const options = { query: { stack, seen, wait: WAIT_S }, signal, patienceS: WAIT_S + SLACK_S };
  const { stamp } = await ask<{ stamp: string }>("GET", ["watch"], options);
  connection.value = { heardAt: Date.now(), trouble: null };
  return stamp;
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
  let [isFirst, wasHidden] = [true, false];
  while (!signal.aborted) {
    // After trouble or a time in the background, do not wait for a change before saying that the page is current.
    const known = connection.peek().trouble || wasHidden ? undefined : seen;
    try {
      const stamp = await (isFirst ? watch(stack, known, signal) : whileVisible(signal, (signal) =>
        watch(stack, known, signal)));
      wasHidden = stamp === null;
      if (stamp === null || signal.aborted) continue;
      const began = Date.now();
      const reading = isFirst || readAgain(stamp !== seen).then(() => true);
      // Reading may be slow because the cloud is, or because the server has stopped. Only asking tells which.
      while (!await Promise.race([reading, sleep(1000 * SLACK_S)])) await watch(stack, undefined, signal);
      seen = stamp;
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
