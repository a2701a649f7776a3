// Requests to the server. The token is in a cookie that scripts cannot read.

export const session = { user: "", project: null, projects: [], may_change: false };
// The names of the stacks that this window deleted, since a stack may be gone before its page first loads.
export const deletedHere = new Set();
// The calor version that served this page. After an upgrade, the server refuses it and asks for a reload.
let version = "";

export class Refusal extends Error {
  constructor(status, message, diagnostics = []) {
    super(message);
    Object.assign(this, { status, diagnostics });
  }
}

export async function send(method, path, { body, signal } = {}) {
  const headers = { "X-Calor-Console": "1", "X-Calor-Version": version, "Content-Type": "application/json" };
  let reply, answer;
  try {
    reply = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body) });
    version ||= reply.headers.get("X-Calor-Version") ?? "";
    answer = await reply.json();
  } catch {
    signal?.throwIfAborted();
    throw new Refusal(0, reply ? `The server's answer (HTTP ${reply.status}) cannot be read.` : "The server does not answer.");
  }
  if (reply.ok) return answer;
  throw new Refusal(reply.status, answer.error?.message ?? `HTTP ${reply.status}`, answer.error?.diagnostics);
}

async function ask(method, steps, query, options) {
  const path = [session.project.id, ...steps].map(encodeURIComponent).join("/");
  try {
    return await send(method, `api/${path}${query ? `?${new URLSearchParams(query)}` : ""}`, options);
  } catch (error) {
    if (error.status === 401) dispatchEvent(new Event("session-ended"));
    throw error;
  }
}

export const get = (steps, signal, query) => ask("GET", steps, query, { signal });
export const post = (step, body, signal) => ask("POST", [step], null, { body, signal });

/** Runs `work` repeatedly until `signal` aborts. `work` returns true while an operation runs, to be polled sooner. */
export async function poll(signal, work, onError) {
  while (!signal.aborted) {
    const began = performance.now();
    let isBusy = false;
    try {
      isBusy = await work();
      onError(null);
    } catch (error) {
      if (signal.aborted) return;
      onError(error);
    }
    // Poll less often when the server is slow.
    const pause = Math.max(isBusy ? 400 : 2500, Math.min(3 * (performance.now() - began), 10_000));
    do await new Promise((resolve) => setTimeout(resolve, pause));
    while (document.hidden && !signal.aborted);
  }
}
