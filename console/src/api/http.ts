// Requests to the server. The token is in a cookie that scripts cannot read.

import type { ErrorDetails, SecondFactor } from "./types.ts";

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

export class Refusal extends Error {
  /** `status` is 0 if no reply of calor's arrived, so the request may or may not have had its effect. */
  constructor(readonly status: number, readonly details: ErrorDetails, readonly secondFactor?: SecondFactor) {
    super(details.message);
  }
}

export interface Options {
  body?: unknown;
  signal?: AbortSignal;
  patienceS?: number;
}

// The version of calor that served this page. After an upgrade, the server refuses it and asks for a reload.
let version = "";

/** Keeps the digits of an integer that a JavaScript number would round. */
function exactly(_key: string, value: unknown, context?: { source?: string }): unknown {
  const isRounded = Number.isInteger(value) && !Number.isSafeInteger(value);
  return isRounded ? JSON.rawJSON(context!.source!) : value;
}

// A reviver slows parsing severalfold, and only an integer of 16 digits or more needs it.
const parse = (text: string) => JSON.parse(text, /\d{16}/.test(text) ? exactly : undefined);

export async function send<T>(
  method: string,
  path: string,
  { body, signal, patienceS = 30 }: Options = {},
): Promise<T> {
  const headers = { "X-Calor-Console": "1", "X-Calor-Version": version, "Content-Type": "application/json" };
  const limit = AbortSignal.timeout(1000 * patienceS);
  let reply: Response | undefined, answer;
  try {
    const signals = signal ? [signal, limit] : [limit];
    reply = await fetch(path, { method, headers, signal: AbortSignal.any(signals), body: JSON.stringify(body) });
    version ||= reply.headers.get("X-Calor-Version") ?? "";
    answer = parse(await reply.text());
  } catch {
    signal?.throwIfAborted();
  }
  if (reply?.ok && answer) return answer;
  if (reply && answer?.error?.message) throw new Refusal(reply.status, answer.error, answer.second_factor);
  if (reply && !reply.ok) {
    // The reply is a proxy's. After a 5xx, calor may have received the request all the same.
    throw new Refusal(reply.status < 500 ? reply.status : 0, { message: `A proxy answered HTTP ${reply.status}.` });
  }
  const message = limit.aborted ? `The server has not answered in ${patienceS} s.` : "The server does not answer.";
  throw new Refusal(0, { message });
}

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));
