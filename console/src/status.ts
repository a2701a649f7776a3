// How the statuses of stacks and resources are worded and coloured.

import type { Failure, Wait } from "./api/types.ts";
import { sentence } from "./format.ts";

export type Tone = "good" | "busy" | "warned" | "failed" | "idle";

export interface Look {
  tone: Tone;
  label: string;
}

export interface HasStatus {
  status: string;
  reason_kind?: string;
  waiting?: Pick<Wait, "hook"> | null;
  unhealthy?: boolean;
}

export const isBusy = (status: string): boolean => status.endsWith("_IN_PROGRESS");

export function lookOf({ status, reason_kind, waiting, unhealthy }: HasStatus): Look {
  const action = sentence(status.split("_")[0]);
  if (waiting) return { tone: "busy", label: waiting.hook ? `Held at ${waiting.hook}` : `${action} waiting` };
  if (unhealthy) return { tone: "failed", label: "Marked unhealthy" };
  if (status === "INIT_COMPLETE") return { tone: "idle", label: "Not made yet" };
  // A step that was stopped because of another's failure must not look like the cause.
  if (reason_kind === "aborted" || status.endsWith("_INTERRUPTED")) {
    return { tone: "warned", label: `${action} stopped` };
  }
  const label = sentence(status);
  if (status.endsWith("_FAILED")) return { tone: "failed", label };
  if (isBusy(status)) return { tone: "busy", label };
  return { tone: /^(DELETE|SUSPEND|ROLLBACK)_/.test(status) ? "idle" : "good", label };
}

const ENDINGS = { "failed": "failed", "timed-out": "timed out", "cancelled": "stopped" };
const ROLLBACKS = { IN_PROGRESS: ", rolling back", COMPLETE: ", rolled back", FAILED: ", and so did its rollback" };

/** A change that failed reads as failed, even once it has been rolled back. */
export function lookOfFailure({ action, kind, rollback }: Omit<Failure, "message" | "address">): Look {
  const isClean = kind === "cancelled" && rollback !== "FAILED";
  const sequel = kind !== "failed" && rollback === "FAILED"
    ? ", and its rollback failed"
    : rollback && ROLLBACKS[rollback];
  return { tone: isClean ? "warned" : "failed", label: `${sentence(action)} ${ENDINGS[kind]}${sequel ?? ""}` };
}

export const lookOfStack = (stack: { status: string; failure: Failure | null }): Look =>
  stack.failure ? lookOfFailure(stack.failure) : lookOf({ status: stack.status });

export const TONE_NAMES: Record<Tone, string> = {
  good: "complete",
  busy: "in progress",
  failed: "failed",
  warned: "stopped",
  idle: "not active",
};
