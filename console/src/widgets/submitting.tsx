// Sending a request that changes a stack, and saying truthfully how it stands.

import { useEffect, useMemo, useState } from "preact/hooks";
import { submit } from "../api/project.ts";
import { Notice } from "./basics.tsx";

export interface Submission {
  phase: "idle" | "sent" | "lost";
  error: Error | null;
  /** Resolves to whether the request was accepted while the component was still shown. */
  send(steps: string[], body: object): Promise<boolean>;
  reset(): void;
}

export function useSubmission(): Submission {
  const [state, setState] = useState<Pick<Submission, "phase" | "error">>({ phase: "idle", error: null });
  const life = useMemo(() => new AbortController(), []);
  useEffect(() => () => life.abort(), []);
  const reset = () => setState({ phase: "idle", error: null });

  async function send(steps: string[], body: object): Promise<boolean> {
    if (state.phase !== "idle") return false;
    setState({ phase: "sent", error: null });
    try {
      await submit(steps, body, life.signal, () => setState({ phase: "lost", error: null }));
      reset();
      return true;
    } catch (error) {
      setState({ phase: "idle", error: error as Error });
      return false;
    }
  }

  return { ...state, send, reset };
}

export function LostReply({ of }: { of: Submission }) {
  if (of.phase !== "lost") return null;
  return (
    <Notice tone="warned">
      The reply was lost, so this may have begun. The page is asking the server, and nothing will be done twice.
    </Notice>
  );
}
