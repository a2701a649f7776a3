// Reading from the server. Pages declare what they need here, and `live.ts` keeps it current.

import { keepPreviousData, QueryClient, useQuery, type UseQueryResult } from "@tanstack/preact-query";
import { session } from "../session/session.ts";
import { ask, type ProjectOptions } from "./project.ts";

export const client = new QueryClient({
  defaultOptions: {
    queries: {
      // An answer is dropped with the page that showed it, so no page opens on old data and no secret lingers.
      gcTime: 0,
      staleTime: Infinity,
      retry: false,
      networkMode: "always",
      // It would lose a user's key that is named `__proto__`.
      structuralSharing: false,
    },
  },
});

export interface Reading {
  /**
   * When it is read again: whenever the server reports a change; also every few seconds, for what the cloud changes by
   * itself; or only when its key changes, for what costs many calls to the cloud.
   */
  follows?: "changes" | "time" | "key";
  /** A further part of the key. */
  version?: string;
  enabled?: boolean;
  /** Shows the last answer while the one for a new key is on its way. */
  keepsLast?: boolean;
}

export type Loading<T> = UseQueryResult<T, Error>;

const keyOf = (
  key: unknown[],
  version?: string,
) => [session.value?.user_id, session.value?.project.id, version, ...key];

export function useLoad<T>(
  key: unknown[],
  load: (signal: AbortSignal, last: T | undefined) => Promise<T>,
  { follows = "changes", version, enabled = true, keepsLast = false }: Reading = {},
): Loading<T> {
  const queryKey = keyOf(key, version);
  return useQuery<T>({
    queryKey,
    queryFn: ({ signal }) => load(signal, client.getQueryData<T>(queryKey)),
    meta: { follows },
    enabled,
    placeholderData: keepsLast ? keepPreviousData : undefined,
  });
}

export function useGet<T>(steps: string[], query?: ProjectOptions["query"], reading?: Reading): Loading<T> {
  return useLoad([steps, query], (signal) => ask<T>("GET", steps, { query, signal }), reading);
}

/** Renews what `useGet(steps)` shows, without waiting for the server to report a change. */
export const getAgain = (steps: string[]): Promise<void> => client.refetchQueries({ queryKey: keyOf([steps]) });
